"""`kinetrace models`."""

from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli.options import output_folder_option
from kinetrace.cli.progress import progress_bar

_NAMES_HELP = "Short names or Hugging Face names. By default, BlazePose and the sample clip."
_OUTPUT_HELP = "Also copy them here, with BlazePose and the sample, to use as KINETRACE_MODELS on an offline machine."

app = typer.Typer(help="List or download the models and the sample clip.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_models()


@app.command("list")
def list_models() -> None:
    """Show each model's purpose and licence, and where it is on disk."""
    from kinetrace.models import resolver

    for entry in resolver.SHORT_NAMES.values():
        print(f"{entry.name}: {entry.purpose}\n  {entry.credit}\n  {resolver.find_local(entry) or 'not fetched'}")


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=_NAMES_HELP)] = None,
    output: Annotated[Path | None, output_folder_option(_OUTPUT_HELP)] = None,
) -> None:
    """Download and verify models, so that later runs need no network."""
    from kinetrace.models.resolver import fetch_models

    with progress_bar("Models") as progress:
        paths = fetch_models(names or (), output, progress)
    print(*paths, sep="\n")
