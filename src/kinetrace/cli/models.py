"""`kinetrace models`."""

from typing import Annotated

import typer

from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import InputError

app = typer.Typer(help="List or fetch the weights and the sample.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_()


@app.command("list")
def list_() -> None:
    """Show what each is for, its licence, and whether it is here."""
    from kinetrace.models import store
    from kinetrace.models.catalog import CATALOG

    for asset in CATALOG.values():
        print(f"{asset.name}: {asset.purpose}\n  {asset.credit}\n  {store.find(asset) or 'not fetched'}")


@app.command()
def fetch(names: Annotated[list[str] | None, typer.Argument(help="Which ones; all if none is named.")] = None) -> None:
    """Download and verify them, so that later runs need no network."""
    from kinetrace.models import store
    from kinetrace.models.catalog import CATALOG

    if unknown := [name for name in names or [] if name not in CATALOG]:
        raise InputError(f"{unknown[0]}: there is no such model. Choose from {', '.join(CATALOG)}.")
    with progress_bar("Models") as progress:
        paths = store.fetch([CATALOG[name] for name in names or CATALOG], progress)
    print(*paths, sep="\n")
