"""Launches the installed Chromium, so that Playwright need not download one."""

import shutil

_NAMES = ("chromium", "chromium-browser", "google-chrome")


def launch(playwright):
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        raise RuntimeError(f"None of {', '.join(_NAMES)} is on PATH. Install Chromium.")
    return playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-webgl"])
