"""`kinetrace models`."""

from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli.progress import progress_bar

_NAMES_HELP = "Short names or Hugging Face names; with none, BlazePose and the sample."
_OUTPUT_HELP = "Gather them here, with BlazePose and the sample, for KINETRACE_MODELS on a machine with no network."

app = typer.Typer(help="List or fetch the weights and the sample.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_()


@app.command("list")
def list_() -> None:
    """Show what each is for, its licence, and whether it is here."""
    from kinetrace.models import resolver

    for entry in resolver.SHORT_NAMES.values():
        print(f"{entry.name}: {entry.purpose}\n  {entry.credit}\n  {resolver.find_local(entry) or 'not fetched'}")


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=_NAMES_HELP)] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help=_OUTPUT_HELP)] = None,
) -> None:
    """Download and verify them, so that later runs need no network."""
    from kinetrace.models.resolver import fetch_models

    with progress_bar("Models") as progress:
        paths = fetch_models(names or (), output, progress)
    print(*paths, sep="\n")
