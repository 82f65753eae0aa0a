"""The class job: several pupils against one reference, by the same criteria."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from kinetrace.analysis.scoring.comparison import Criteria
from kinetrace.analysis.scoring.performers import Performer, rank_performers, select_for_targets, select_pair
from kinetrace.analysis.scoring.target_angles import TargetAngleSet
from kinetrace.core.api import tables
from kinetrace.core.api.arguments import public
from kinetrace.core.api.values import short_repr
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.options import Method, NetworkKeywords, PathLike, Progress, Rubric, no_progress
from kinetrace.formats import exports, output_folder
from kinetrace.formats.scoring import class_files
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.score import Score, default_rubric, make_criteria, read_targets, score_pair, score_targets
from kinetrace.pipeline.score_inputs import (
    PerformerLoader,
    ScoreInput,
    describe_failure,
    is_folder_of_recordings,
    list_recordings,
    load_reference,
    make_unique,
)

if TYPE_CHECKING:
    from pandas import DataFrame

Pupils = Mapping[str, ScoreInput] | Iterable[ScoreInput] | str | os.PathLike[str]
_CLASS_KIND = "class"
_MAX_FOLDER_NAME = 60


@dataclass(frozen=True, eq=False)
class ClassScores:
    """The result of `score_class`.

    Attributes:
        reference: the name of the reference.
        scores: by pupil's name, the highest first.
        failures: by pupil's name, why they could not be scored.
    """

    reference: str
    scores: dict[str, Score]
    failures: dict[str, str]

    def as_dict(self) -> dict[str, Any]:
        """Returns what `kinetrace score --json` prints for a class."""
        pupils = [{"pupil": name, **result.as_dict()} for name, result in self.scores.items()]
        failures = [{"pupil": name, "error": error} for name, error in self.failures.items()]
        return {"reference": self.reference, "pupils": pupils, "failures": failures}

    __repr__ = short_repr

    def to_dataframe(self) -> "DataFrame":
        """A row for each pupil, with the score of each body part, or the `error` for one who has no score."""
        rows: dict[str, dict[str, Any]] = {
            name: {"score": result.score, "deviation_deg": result.deviation_deg, "matches": result.matches}
            | {part.name: part.score for part in result.parts}
            for name, result in self.scores.items()
        }
        rows |= {name: {"error": error} for name, error in self.failures.items()}
        return tables.make_table(list(rows.values()), index=list(rows)).rename_axis("pupil")

    @public
    def export(self, folder: str | os.PathLike[str], progress: Progress = no_progress) -> list[str]:
        """Writes `class.html`, `class.json`, `class.csv`, and each pupil's score in `pupils/NAME`. Returns notes.

        A pupil's folder holds nothing of their classmates' scores, so it can be sent to them.
        """
        from kinetrace.pipeline import locks
        from kinetrace.report import class_page

        folder, table, notes = Path(folder), self.as_dict(), []
        subfolders = {
            name: f"pupils/{unique}" for name, unique in zip(self.scores, _folder_names(self.scores), strict=True)
        }
        text = json.dumps(table, indent=2) + "\n"
        result_id = output_folder.ResultId(_CLASS_KIND, hashlib.sha256(text.encode()).hexdigest())
        with (
            locks.hold_lock(folder / locks.RESULT_LOCK, progress),
            exports.translate_write_errors(folder),
            output_folder.replace_result(folder, result_id) as (staging, moves),
            tempfile.TemporaryDirectory(prefix=".videos-", dir=staging) as videos,
        ):
            for name, result in self.scores.items():
                notes += _with_video_cache(result, Path(videos)).export(staging / subfolders[name], progress)
            (staging / "class.json").write_text(text, encoding="ascii")
            class_files.write_csv(staging / "class.csv", table)
            links = {name: f"{path}/score.html" for name, path in subfolders.items()}
            class_page.write(table, *class_files.pupil_rows(table), links, staging)
        return list(dict.fromkeys([*notes, *moves]))


def score_class(
    pupils: Pupils,
    reference: ScoreInput,
    *,
    rubric: Rubric | None = None,
    parts: str | Iterable[str] | None = None,
    mirror: bool | None = None,
    everyone: bool = False,
    reference_person: int | None = None,
    method: Method | None = None,
    lifter: "PathLike | OwnLifter | None" = None,
    keep: PathLike | None = None,
    progress: Progress = no_progress,
    **networks: Unpack[NetworkKeywords],
) -> ClassScores:
    """Scores several pupils against the same person in one reference. The other arguments are those of `score`.

    Args:
        pupils: a folder of recordings, a list of attempts or folders, or a mapping from names to attempts.
        everyone: score everyone in the foreground of each recording, not only the one who performs the routine.

    Raises:
        InputError: the reference cannot be used, or no pupil can be scored. Otherwise `failures` names such pupils.
    """
    options = CaptureOptions.from_keywords(method=method, lifter=lifter, **networks)
    options = replace(options, people="all") if everyone else options  # a method may keep only the tallest
    criteria = make_criteria(rubric or default_rubric(method), mirror, parts)
    path = Path(reference) if isinstance(reference, str | os.PathLike) else None
    if path and is_folder_of_recordings(path):
        raise InputError(f"{path}: a class needs one reference, but this is a folder of recordings. Give one of them.")
    sources = _name_pupils(pupils, path)
    model = (path and read_targets(path, criteria, reference_person)) or load_reference(
        reference, PerformerLoader("reference", reference_person, options, progress, keep)
    )
    loader = PerformerLoader("attempt", None, options, progress, keep, needs_angles=isinstance(model, TargetAngleSet))
    scores, failures = {}, {}
    for name, source in sources.items():
        try:
            people = _select_pupils(loader.load(source), model, criteria, everyone)
        except InputError as error:
            failures[name], people = describe_failure(error, source), []
        for performer in people:
            label = f"{name}, person {performer.person.id}" if len(people) > 1 else name
            progress(f"Scoring {label}", 0, None)
            try:
                scores[label] = _score_pupil(replace(performer, name=label), model, criteria)
            except InputError as error:
                failures[label] = describe_failure(error, source)
    if not scores:
        raise InputError(" ".join(["no pupil could be scored.", *failures.values()]))
    return ClassScores(model.name, dict(sorted(scores.items(), key=lambda item: -item[1].score)), failures)


def _select_pupils(
    people: list[Performer], model: Performer | TargetAngleSet, criteria: Criteria, everyone: bool
) -> list[Performer]:
    if everyone:
        others = [pupil for pupil in people if isinstance(model, TargetAngleSet) or not _is_same(pupil, model)]
        return [replace(pupil, auto_selected=False) for pupil in rank_performers(others or people)]
    if isinstance(model, TargetAngleSet):
        return [select_for_targets(people, model)]
    return [select_pair(people, [model], criteria)[0]]


def _is_same(first: Performer, second: Performer) -> bool:
    """Whether both are one person in one recording, as is a teacher who is filmed with the class."""
    sources = [[view.source for view in side.capture.views] for side in (first, second) if side.capture]
    return len(sources) == 2 and sources[0] == sources[1] and first.person.id == second.person.id


def _score_pupil(pupil: Performer, model: Performer | TargetAngleSet, criteria: Criteria) -> Score:
    if isinstance(model, TargetAngleSet):
        return score_targets(model, [pupil], criteria)
    return score_pair(pupil, model, criteria)


def _name_pupils(pupils: Pupils, reference: Path | None) -> dict[str, ScoreInput]:
    """Gives each attempt a unique name. A folder stands for its recordings, apart from the reference."""
    if isinstance(pupils, Mapping):
        return dict(pupils)
    named: list[tuple[str, ScoreInput]] = []
    for number, source in enumerate(
        [pupils] if not isinstance(pupils, Iterable) or isinstance(pupils, str) else pupils, 1
    ):
        if not isinstance(source, str | os.PathLike):
            named.append((f"pupil {number}", source))
        elif is_folder_of_recordings(path := Path(source)):
            found = list_recordings(path, "a pupil").items()
            named += [(name, file) for name, file in found if not reference or file.resolve() != reference.resolve()]
        else:
            named.append((path.name, path))
    return dict(zip(make_unique(name for name, _ in named), (source for _, source in named), strict=True))


def _folder_names(names: Iterable[str]) -> Iterator[str]:
    return make_unique(re.sub(r"\W+", "-", name).strip("-")[:_MAX_FOLDER_NAME] or "pupil" for name in names)


def _with_video_cache(result: Score, cache: Path) -> Score:
    """Lets the pages share their videos, so that the reference's is encoded once."""
    reference = result.reference if isinstance(result.reference, str) else replace(result.reference, video_cache=cache)
    return replace(result, attempt=replace(result.attempt, video_cache=cache), reference=reference)
