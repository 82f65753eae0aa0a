"""`kinetrace train`."""

import typer

from kinetrace.cli import train_lifter

app = typer.Typer(help="Train a network.", no_args_is_help=True)
app.command()(train_lifter.lifter)
