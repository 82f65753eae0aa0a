"""Writes `class.csv`, with a row for each pupil."""

from pathlib import Path
from typing import Any

from kinetrace.formats.scoring.score_files import write_table

_FIRST_COLUMNS = ("pupil", "person", "reference", "rubric", "score", "score_low", "score_high", "deviation_deg")
_LAST_COLUMNS = ("covered", "timing", "tempo", "repetitions", "mirrored", "matches", "advice", "error")


def pupil_rows(table: dict[str, Any]) -> tuple[list[str], list[dict[str, Any]]]:
    """Flattens `ClassScores.as_dict`. Returns the names of the parts or targets, and a row for each scored pupil."""
    rows = []
    for pupil in table["pupils"]:
        timing, moments = pupil["timing"] or {}, pupil["moments"]
        rows.append(
            pupil
            | {
                "parts": {part["name"]: part["score"] for part in pupil["parts"] or pupil["bones"]},
                "timing": timing.get("score"),
                "tempo": timing.get("tempo"),
                "repetitions": len(pupil["repetitions"]) or None,
                "advice": next(iter([*pupil.get("advice", ()), *(moment["note"] for moment in moments)]), None),
            }
        )
    return list(rows[0]["parts"]) if rows else [], rows


def write_csv(path: Path, table: dict[str, Any]) -> None:
    parts, rows = pupil_rows(table)
    cells = [row | {f"{name}_score": score for name, score in row["parts"].items()} for row in rows]
    columns = (*_FIRST_COLUMNS, *(f"{name}_score" for name in parts), *_LAST_COLUMNS)
    write_table(path, columns, [*cells, *table["failures"]])
