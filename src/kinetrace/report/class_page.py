"""Writes `class.html`, the table of several pupils against one reference."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kinetrace.report.render import write_page

NAME = "class.html"


def write(
    table: dict[str, Any], parts: list[str], rows: list[dict[str, Any]], links: Mapping[str, str], folder: Path
) -> None:
    """`table` is from `ClassScores.as_dict`, and `parts` and `rows` are its `class_files.pupil_rows`.

    `links` holds the relative path of each pupil's page.
    """
    write_page(
        folder / NAME,
        {},
        title="Class scores",
        frames=0,
        reference=table["reference"],
        parts=parts,
        rows=rows,
        failures=table["failures"],
        links={name: quote(link) for name, link in links.items()},
    )
