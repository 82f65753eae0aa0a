"""`index.html`: the page of a batch, with a row for each clip and person."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

NAME = "index.html"
_ROWS_PER_PAGE = 500  # rows, as laying out ten thousand would take seconds
# Each column's heading, its name in a row, its decimals, and its unit.
_COLUMNS = (
    ("Length", "duration_s", 1, " s"),
    ("In view", "share_of_frames", 0, " %"),
    ("Measured", "share_measured", 0, " %"),
    ("Cameras", "cameras", 0, ""),
    ("Left out", "cameras_left_out", 0, ""),
    ("Error", "error_mm", 0, " mm"),
    ("Repetitions", "repetitions", 0, ""),
    ("Steps", "steps", 0, ""),
    ("Cadence", "cadence_per_min", 0, "/min"),
    ("Stride", "stride_length_m", 2, " m"),
    ("Step contact", "step_contact_s", 2, " s"),
    ("Speed", "speed_m_s", 2, " m/s"),
    ("Jumps", "jumps", 0, ""),
    ("Highest", "highest_jump_m", 2, " m"),
    ("Jump contact", "jump_contact_s", 2, " s"),
    ("Falls", "falls", 0, ""),
    ("Left knee", "left_knee_flexion_range_deg", 0, "°"),
    ("Right knee", "right_knee_flexion_range_deg", 0, "°"),
)


def write(clips: Sequence[Sequence[Mapping[str, Any]]], with_pages: Collection[str], title: str, path: Path) -> None:
    """`clips` are each one's rows of `summary.csv`, and `with_pages` the folders that hold a `report.html`."""
    from kinetrace.report.render import write_page  # every run imports this module, and few need jinja2

    rows = [row for own in clips for row in own]
    folders = {row["folder"] for row in rows if row["folder"]}
    write_page(
        path,
        {"page": _ROWS_PER_PAGE},
        title=title,
        frames=0,
        rows=rows,
        shown=_ROWS_PER_PAGE,
        columns=[column for column in _COLUMNS if any(row.get(column[1]) for row in rows)],
        links={folder: quote(os.fsencode(folder)) + "report.html" * (folder in with_pages) for folder in folders},
        statuses=Counter(own[0]["status"] for own in clips),
        duration=sum(own[0].get("duration_s") or 0 for own in clips),
    )
