"""`kinetrace train`."""

import typer

from kinetrace.cli import train_lifter, train_pose2d

app = typer.Typer(help="Train a network.", no_args_is_help=True)
app.command()(train_lifter.lifter)
app.command()(train_pose2d.pose2d)
