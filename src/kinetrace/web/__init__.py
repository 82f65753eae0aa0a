"""The local web pages: the app, and the page of a live session. They need the `app` extra."""

DEFAULT_UPLOAD_GB = 8.0
