"""`--json`, for every command that has it."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of words, one object a line.")]
