"""TEMPORARY: import this from `body.people`."""

from kinetrace.body.people import select_motions  # noqa: F401
