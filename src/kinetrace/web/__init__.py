"""The local web pages: the app, and the page of a live session. They need the `app` extra."""

import importlib.util

DEFAULT_UPLOAD_GB = 8.0
INSTALL = 'In kinetrace\'s folder run `pip install ".[app]"`'


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("fastapi", "uvicorn")))
