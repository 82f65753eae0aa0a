"""`kinetrace app`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from kinetrace import web
from kinetrace.core import extras

Port = Annotated[int, typer.Option(metavar="N", show_default=False, help="On 127.0.0.1. Else any that is free.")]
Browser = Annotated[bool, typer.Option(help="Whether to open the page.")]


def app(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For uploads and results.")] = Path(
        "out/app"
    ),
    port: Port = 0,
    browser: Browser = True,
    max_upload: Annotated[float, typer.Option(metavar="GB", help="The largest file.")] = web.DEFAULT_UPLOAD_GB,
    shortcut: Annotated[bool, typer.Option("--shortcut", help="Only put a shortcut to it on the desktop.")] = False,
) -> None:
    """Do the same jobs from a web page on this computer."""
    extras.require("app", "`kinetrace app`")
    if shortcut:
        from platformdirs import user_desktop_path

        from kinetrace.web.shortcut import write_shortcut

        print(f"Double-click {write_shortcut(user_desktop_path(), output)} to start the app.")
        return
    from kinetrace.web.app import LAUNCH_FILE, AlreadyOpen, opened
    from kinetrace.web.server import open_in_browser

    try:
        with opened(output, port, max_upload) as running, suppress(KeyboardInterrupt):
            print(f"kinetrace is at {running.address}\nTakes are kept in {output}. Ctrl-C quits.", flush=True)
            if browser:
                open_in_browser(running.launch_file)
            while not running.quit.wait(0.5):  # Windows hears no Ctrl-C in an endless wait
                pass
    except AlreadyOpen:
        if not browser:
            raise
        print(f"The app is already running on {output}; its page is opened again.")
        open_in_browser(output / LAUNCH_FILE).join(5)
