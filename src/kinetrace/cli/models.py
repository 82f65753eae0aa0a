"""`kinetrace models`."""

from typing import Annotated

import typer

from kinetrace.cli.progress import progress_bar

_NAMES_HELP = "Short names or Hugging Face names; with none, BlazePose and the sample."

app = typer.Typer(help="List or fetch the weights and the sample.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_()


@app.command("list")
def list_() -> None:
    """Show what each is for, its licence, and whether it is here."""
    from kinetrace.models import naming

    for entry in naming.SHORT_NAMES.values():
        print(f"{entry.name}: {entry.purpose}\n  {entry.credit}\n  {naming.find(entry) or 'not fetched'}")


@app.command()
def fetch(names: Annotated[list[str] | None, typer.Argument(help=_NAMES_HELP)] = None) -> None:
    """Download and verify them, so that later runs need no network."""
    from kinetrace.models import naming, store
    from kinetrace.models.catalog import CATALOG

    with progress_bar("Models") as progress:
        paths = [naming.fetch(name, progress) for name in names or ()] or store.fetch(list(CATALOG.values()), progress)
    print(*paths, sep="\n")
