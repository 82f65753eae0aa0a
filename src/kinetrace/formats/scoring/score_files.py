"""Writes a score as one JSON object, and as `score.csv`."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kinetrace.analysis.scoring.matching import Recognition
from kinetrace.analysis.scoring.results import ScoreMetrics

_SCALAR_FIELDS = (
    "rubric",
    "score",
    "full_marks",
    "deviation_deg",
    "matches",
    "similarity",
    "mirrored",
    "seen",
    "covered",
)
_COLUMNS = ("attempt", "reference", "kind", "name", "start_s", "end_s", "score", "deviation_deg", "note")
_COLUMNS_OF_MARKS = ("score_low", "score_high", "tolerance_deg", "range_ratio")


def score_to_dict(score: ScoreMetrics, attempt: str, reference: str, recognition: Recognition | None) -> dict[str, Any]:
    """Converts a score to JSON-compatible values, without NaN."""
    times = score.frames.times
    result: dict[str, Any] = {"attempt": attempt, "reference": reference}
    result |= {name: getattr(score, name) for name in _SCALAR_FIELDS}
    result |= dict(zip(("score_low", "score_high"), score.interval or (None, None), strict=True))
    result |= {"start_s": float(times[0]), "end_s": float(times[-1]), "timing": score.timing and asdict(score.timing)}
    for name in ("parts", "bones", "repetitions", "moments"):
        result[name] = [asdict(item) for item in getattr(score, name)]
    if recognition:
        result |= {
            "recognised": recognition.name,
            "candidates": [asdict(candidate) for candidate in recognition.candidates],
        }
    return round_floats(result | {"advice": score.advice, "notes": score.notes}, 3)


def write_csv(path: Path, score: dict[str, Any]) -> None:
    """Writes the result of `score_to_dict`: an overall row, and one for each part, bone, repetition and moment."""
    rows = [score | {"kind": "shape", "note": " ".join(score["notes"])}]
    rows += [{"kind": "timing", "score": score["timing"]["score"]}] if score["timing"] else []
    for kind in ("part", "bone", "repetition", "moment"):
        rows += [{"kind": kind, "name": item.get("number"), **item} for item in score[f"{kind}s"]]
    names = {"attempt": score["attempt"], "reference": score["reference"]}
    write_table(path, _COLUMNS + _COLUMNS_OF_MARKS * (score["score_low"] is not None), (row | names for row in rows))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """Writes these columns of each row, for a spreadsheet. A value that a row lacks is an empty cell."""
    # The byte-order mark tells a spreadsheet that names and degree signs are UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_escape_formula, columns))
        writer.writerows([_escape_formula(row.get(column)) for column in columns] for row in rows)


def _escape_formula(cell: object) -> object:
    """Prefixes an apostrophe to text that a spreadsheet would otherwise evaluate as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def round_floats(value: Any, decimals: int) -> Any:
    """Rounds every float in nested dictionaries and sequences."""
    if isinstance(value, dict):
        return {key: round_floats(item, decimals) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [round_floats(item, decimals) for item in value]
    return round(value, decimals) if isinstance(value, float) else value
