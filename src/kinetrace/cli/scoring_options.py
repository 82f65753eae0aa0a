"""The options that `score` and `live` share."""

from typing import Annotated

import typer

from kinetrace.core import options as core

Rubric = Annotated[core.Rubric, typer.Option(case_sensitive=False, help="Out of 100, or out of 10.")]
Mirror = Annotated[
    bool | None, typer.Option(help="Whether to exchange the reference's left and right. Else as the attempt has them.")
]
Person = Annotated[int | None, typer.Option(metavar="ID", help="Who in the attempt. Else whoever does the routine.")]
ReferencePerson = Annotated[int | None, typer.Option(metavar="ID", help="Who in the reference.")]
