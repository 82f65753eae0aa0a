"""`kinetrace app`."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from kinetrace import web
from kinetrace.cli.options import BrowserOption, PortOption, output_folder_option
from kinetrace.core import extras


def app(
    output: Annotated[Path, output_folder_option("The folder for uploads and results.")] = Path("out/app"),
    port: PortOption = 0,
    browser: BrowserOption = True,
    max_upload: Annotated[
        float, typer.Option(metavar="GB", help="The largest file that can be uploaded.")
    ] = web.DEFAULT_UPLOAD_GB,
    shortcut: Annotated[
        bool, typer.Option("--shortcut", help="Put a shortcut to the app on the desktop, and exit.")
    ] = False,
) -> None:
    """Capture, score and export from a web page on this computer."""
    extras.require("app", "`kinetrace app`")
    if shortcut:
        from platformdirs import user_desktop_path

        from kinetrace.web.shortcut import write_shortcut

        print(f"Double-click {write_shortcut(user_desktop_path(), output)} to start the app.")
        return
    from kinetrace.pipeline.networks import preload_pose_networks
    from kinetrace.pipeline.options import CaptureOptions
    from kinetrace.web.app import LAUNCH_FILE, AlreadyOpen, opened
    from kinetrace.web.server import open_in_browser

    def announce_wait() -> None:
        print("Waiting for the previous app to close.", file=sys.stderr)

    try:
        with opened(output, port, max_upload, announce_wait) as running, suppress(KeyboardInterrupt):
            # Closing the terminal is like Ctrl-C, except under nohup. Windows has no such signal.
            if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
                signal.signal(signal.SIGHUP, _interrupt_once)
            print(
                f"kinetrace is at {running.address}\nUploads and results are in {output}. Press Ctrl-C to quit.",
                flush=True,
            )
            preload_pose_networks(CaptureOptions())  # while the user chooses a video
            if browser:
                open_in_browser(running.launch_file)
            while not running.quit.wait(0.5):  # on Windows, Ctrl-C does not interrupt a wait without a timeout
                pass
    except AlreadyOpen:
        if not browser:
            raise
        print(f"The app is already running on {output}. Opening its page again.")
        open_in_browser(output / LAUNCH_FILE).join(5)


def _interrupt_once(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # both the shell and the terminal may send it
    raise KeyboardInterrupt
