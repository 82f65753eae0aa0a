"""The app's class table, made from the stored scores of the recordings that share a reference."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.formats.scoring import class_files
from kinetrace.report import class_page

_NOT_SCORED = "It is still being processed, or its page says why it failed."
_OTHER_SCALE = "Its “Rubric”, “Body parts” or person in the reference differ from the others'. Set them alike."


def write_class_table(reference: str, pupils: list[tuple[str, Path | None]], folder: Path, progress: Progress) -> None:
    """`pupils` holds each one's name, and the folder of their score if it exists. Only one scale is listed."""
    progress("Writing the table", 0, None)
    scores = [
        json.loads((path / "score.json").read_bytes()) | {"pupil": name, "attempt": name, "reference": reference}
        for name, path in pupils
        if path
    ]
    if not scores:
        raise InputError("No recording has a score against this one yet.")
    ((scale, _),) = Counter(map(_scale_of, scores)).most_common(1)
    listed = sorted((score for score in scores if _scale_of(score) == scale), key=lambda score: -score["score"])
    failures = [{"pupil": score["pupil"], "error": _OTHER_SCALE} for score in scores if _scale_of(score) != scale]
    failures += [{"pupil": name, "error": _NOT_SCORED} for name, path in pupils if path is None]
    table = {"reference": reference, "pupils": listed, "failures": failures}
    class_files.write_csv(folder / "class.csv", table)
    class_page.write(table, *class_files.pupil_rows(table), {}, folder)


def _scale_of(score: dict[str, Any]) -> tuple[object, ...]:
    return score["rubric"], score.get("reference_person"), *(part["name"] for part in score["parts"])
