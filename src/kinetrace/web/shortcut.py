"""Creates a desktop shortcut to the app, for people who do not use a terminal."""

import re
import shlex
import sys
from pathlib import Path

from kinetrace.core.errors import InputError


def write_shortcut(desktop: Path, app_folder: Path, platform: str = sys.platform) -> Path:
    """Writes a shortcut that starts the app on `app_folder` with the current Python. Returns its path."""
    arguments = [sys.executable, "-m", "kinetrace", "app", "--output", str(app_folder.absolute())]
    if platform == "win32":
        line = " ".join(f'"{argument}"' for argument in arguments).replace("%", "%%")
        path, text = desktop / "kinetrace.cmd", f"@echo off\nchcp 65001 >nul\n{line} || pause\n"  # 65001 is UTF-8.
    elif platform == "darwin":
        path, text = desktop / "kinetrace.command", f"#!/bin/sh\nexec {shlex.join(arguments)}\n"
    else:
        # A desktop entry's arguments are quoted, and then the whole value is escaped.
        quoted = (re.sub(r'["`$\\]', r"\\\g<0>", argument) for argument in arguments)
        line = (
            " ".join(f'"{argument}"' for argument in quoted)
            .replace("\\", "\\\\")
            .replace("%", "%%")
            .replace("\n", "\\n")
        )
        icon = Path(__file__).parent / "pages" / "logo.svg"
        path = desktop / "kinetrace.desktop"
        text = f"[Desktop Entry]\nType=Application\nName=kinetrace\nIcon={icon}\nExec={line}\n"
    try:
        path.write_text(text, encoding="utf-8")
        path.chmod(0o755)
    except OSError as error:
        raise InputError(f"{path}: the shortcut cannot be written ({error.strerror}).") from error
    return path
