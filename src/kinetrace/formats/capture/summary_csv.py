"""Writes `summary.csv`, which has a row for each clip and person of a batch."""

import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from kinetrace.analysis.measures.results import MAIN_ANGLES

FILENAME = "summary.csv"
COLUMNS = (
    *("clip", "person", "status", "duration_s", "frames", "people"),
    *("share_of_frames", "share_measured", "share_filled", "share_unseen", "confidence", "error_mm"),
    *("cameras", "cameras_left_out", "sync_confidence", "stature_m"),
    *("repetitions", "repetition_s", "steps", "cadence_per_min", "step_length_m", "stride_length_m"),
    *("step_contact_s", "speed_m_s", "jumps", "highest_jump_m", "jump_contact_s", "falls"),
    *(f"{name}_range_deg" for name in MAIN_ANGLES),
    *("knee_flexion_sd_deg", "hip_flexion_sd_deg"),
    *("version", "folder", "notes"),
)
_PATH_COLUMNS = ("clip", "folder")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "'", '"')
_NUMBER_OR_DATE = re.compile(r"[\d\W]*\d[\d\We]*(?<!/)", re.IGNORECASE)


def write(rows: Iterable[Mapping[str, float | str | None]], path: Path) -> None:
    # Without the byte-order mark, Excel decodes names in the system's legacy code page.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        table.writerows([_format_cell(column, row.get(column)) for column in COLUMNS] for row in rows)


def _format_cell(column: str, value: float | str | None) -> str:
    """Formats a cell so that a spreadsheet does not reinterpret it.

    A spreadsheet would evaluate `=1+1.mp4` as a formula, and convert the folder `3-4` to a number or a date. Paths are
    escaped with `./`, which keeps them valid.
    """
    if not isinstance(value, str):
        return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    formula = value.startswith(_FORMULA_PREFIXES) or value[:1].isspace()
    if column in _PATH_COLUMNS:
        return f"./{value}" if formula or _NUMBER_OR_DATE.fullmatch(value) else value
    return f"'{value}" if formula else value
