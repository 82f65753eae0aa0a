"""Writes `index.html`, the page for a batch, with a row for each clip and person."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

NAME = "index.html"
_ROWS_PER_PAGE = 500  # Laying out ten thousand rows at once would take seconds.
# Each column's heading, name in `summary.csv`, decimals and unit.
_COLUMNS = (
    ("Duration", "duration_s", 1, " s"),
    ("In view", "share_of_frames", 0, " %"),
    ("Knee SD", "knee_flexion_sd_deg", 0, "°"),
    ("Hip SD", "hip_flexion_sd_deg", 0, "°"),
    ("Cameras", "cameras", 0, ""),
    ("Excluded cameras", "cameras_left_out", 0, ""),
    ("Repetitions", "repetitions", 0, ""),
    ("Steps", "steps", 0, ""),
    ("Cadence", "cadence_per_min", 0, "/min"),
    ("Stride length", "stride_length_m", 2, " m"),
    ("Step contact", "step_contact_s", 2, " s"),
    ("Speed", "speed_m_s", 2, " m/s"),
    ("Jumps", "jumps", 0, ""),
    ("Highest jump", "highest_jump_m", 2, " m"),
    ("Jump contact", "jump_contact_s", 2, " s"),
    ("Falls", "falls", 0, ""),
    ("Left knee", "left_knee_flexion_range_deg", 0, "°"),
    ("Right knee", "right_knee_flexion_range_deg", 0, "°"),
)


def write(clips: Sequence[Sequence[Mapping[str, Any]]], with_reports: Collection[str], title: str, path: Path) -> None:
    """`clips` holds each clip's rows of `summary.csv`, and `with_reports` the folders that contain a `report.html`."""
    from kinetrace.report.render import write_page  # Every run imports this module, but few need jinja2.

    rows = [row for clip_rows in clips for row in clip_rows]
    folders = {row["folder"] for row in rows if row["folder"]}
    write_page(
        path,
        {"rowsPerPage": _ROWS_PER_PAGE},
        title=title,
        frames=0,
        rows=rows,
        rows_per_page=_ROWS_PER_PAGE,
        columns=[column for column in _COLUMNS if any(row.get(column[1]) for row in rows)],
        links={folder: quote(os.fsencode(folder)) + "report.html" * (folder in with_reports) for folder in folders},
        with_reports=with_reports,
        statuses=Counter(clip_rows[0]["status"] for clip_rows in clips),
        duration=sum(clip_rows[0].get("duration_s") or 0 for clip_rows in clips),
    )
