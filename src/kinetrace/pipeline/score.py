"""The scoring job: an attempt against a reference, against target angles, or against the best of several references."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, get_args

import numpy as np

from kinetrace.analysis.scoring.bones import PART_NAMES, select_parts
from kinetrace.analysis.scoring.comparison import Criteria, compare
from kinetrace.analysis.scoring.matching import Recognition
from kinetrace.analysis.scoring.movement.measurement import BoneMeasurement
from kinetrace.analysis.scoring.notes import lost_track_notes
from kinetrace.analysis.scoring.performers import Performer, select_and_recognise, select_for_targets, select_pair
from kinetrace.analysis.scoring.results import ScoreMetrics
from kinetrace.analysis.scoring.target_angles import TargetAngleSet, compare_with_targets
from kinetrace.core.api import plots, tables
from kinetrace.core.api.arguments import public
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_RUBRIC, Method, NetworkKeywords, PathLike, Progress, Rubric, no_progress
from kinetrace.formats import exports, output_folder
from kinetrace.formats.capture import capture_npz, identity
from kinetrace.formats.scoring import score_files, targets_toml
from kinetrace.pipeline.options import METHOD_NOTE_PREFIX, CaptureOptions
from kinetrace.pipeline.score_inputs import (
    PerformerLoader,
    References,
    ScoreInput,
    is_folder_of_recordings,
    load_references,
    prefix_errors,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

# How a capture's notes on body size, left/right swaps and camera movement begin. They do not affect a score.
_IRRELEVANT_NOTES = ("Metres", "Corrected", "Left and right", "The camera moves")


@dataclass(frozen=True, eq=False)
class Score(ScoreMetrics):
    """The result of `score`. `kinetrace.analysis.scoring.results.ScoreMetrics` describes the inherited values.

    Attributes:
        attempt: the performer who was scored.
        reference: the reference's performer, or the name of the target angles.
        recognition: the ranking of the references, if there were several.
    """

    attempt: Performer
    reference: Performer | str
    recognition: Recognition | None = None

    def as_dict(self) -> dict[str, Any]:
        """Returns what `kinetrace score --json` prints."""
        reference = self.reference
        name, person_id = (reference, None) if isinstance(reference, str) else (reference.name, reference.person.id)
        extra = {"person": self.attempt.person.id, "reference_person": person_id, "inferred": round(self.inferred, 3)}
        return score_files.score_to_dict(self, self.attempt.name, name, self.recognition) | extra

    def __repr__(self) -> str:
        return f"Score({self.score:.1f} of {self.full_marks:g}, rubric={self.rubric!r}, attempt={self.attempt.name!r})"

    def to_dataframe(self) -> "DataFrame":
        """Each bone's deviation as `<bone>_deg`, with a row for each frame that was compared."""
        frames, names = self.frames, [bone.name for bone in self.bones]
        times = {"time_s": frames.times, "reference_time_s": frames.reference_times}
        columns = {name: values for name, values in times.items() if values is not None}
        return tables.make_table(columns | tables.joint_columns(names, {"deg": frames.deviations}))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plots the mean and the largest of the bones' deviations against the attempt's time."""
        deviations = np.ma.masked_invalid(self.frames.deviations)
        curves = {"mean": deviations.mean(axis=1).filled(np.nan), "worst bone": deviations.max(axis=1).filled(np.nan)}
        return plots.plot_curves(self.frames.times, curves, "deviation (°)", ax)

    @public
    def export(self, folder: str | os.PathLike[str], progress: Progress = no_progress) -> list[str]:
        """Writes `score.html`, `score.json` and `score.csv`, either all or none. Returns notes about the page.

        Another score moves to `<folder>-earlier-N`, beside the folder, because this one may be sent to someone else.
        In the working directory or a capture's folder, it moves to `earlier-N` inside.
        """
        from kinetrace.pipeline import locks
        from kinetrace.report import score_page

        folder, reference = Path(folder), None if isinstance(self.reference, str) else self.reference
        captures = [performer.capture for performer in (self.attempt, reference) if performer and performer.capture]
        text = json.dumps(self.as_dict(), indent=2) + "\n"
        with locks.hold_lock(folder / locks.RESULT_LOCK, progress), exports.translate_write_errors(folder):
            recordings = [identity.identify_recording(capture) for capture in captures]
            key = hashlib.sha256(" ".join([text, *recordings]).encode()).hexdigest()
            with output_folder.replace_result(
                folder,
                output_folder.ResultId(identity.SCORE_KIND, key, recordings[0] if self.attempt.capture else ""),
                lambda name, owner: not owner and bool(identity.SCORE_FILENAME.fullmatch(name)),
                exports.resolve_sources(*captures),
                backup_beside=not (capture_npz.find(folder) or Path.cwd().is_relative_to(folder.resolve())),
            ) as (staging, moves):
                (staging / "score.json").write_text(text, encoding="ascii")
                score_files.write_csv(staging / "score.csv", self.as_dict())
                notes = score_page.write(self, self.attempt, reference, staging, progress)
        return [*notes, *moves]


def score(
    attempt: ScoreInput,
    reference: ScoreInput | References,
    *,
    rubric: Rubric | None = None,
    parts: str | Iterable[str] | None = None,
    mirror: bool | None = None,
    person: int | None = None,
    reference_person: int | None = None,
    method: Method | None = None,
    lifter: "PathLike | OwnLifter | None" = None,
    keep: PathLike | None = None,
    progress: Progress = no_progress,
    **networks: Unpack[NetworkKeywords],
) -> Score:
    """Scores how closely an attempt follows a reference.

    Args:
        attempt: a person, a capture, or the path of anything that `kinetrace.load` accepts.
        reference: the same; or "splits", "upright" or a TOML file of target angles; or a folder or mapping of
            references, of which the most similar is used.
        rubric: "movement", which grades out of 100; or the published "dance", out of 100, or "gymnastics", out of 10.
            The default is "movement", unless the `method` has its own.
        parts: the body parts that count, such as "legs,trunk" or ["left_arm"]. The default is the whole body.
        mirror: whether to swap the reference's left and right, as for a pupil who faces the teacher. By default they
            are swapped if the whole attempt is clearly the reference's mirror image.
        person, reference_person: the IDs to compare. The default is the most prominent pair with the same movement.
        method, lifter, networks: as for `capture`, for a side that is a video or a keypoint file.
        keep: a folder in which the captures of videos are cached for later scores. No footage is stored there.

    Raises:
        InputError: an input cannot be read, or too little of the body is visible.
    """
    options = CaptureOptions.from_keywords(method=method, lifter=lifter, **networks)
    criteria = make_criteria(rubric or default_rubric(method), mirror, parts)
    attempt_loader = PerformerLoader("attempt", person, options, progress, keep)
    reference_loader = PerformerLoader("reference", reference_person, options, progress, keep)
    path = Path(reference) if isinstance(reference, str | os.PathLike) else None
    if path and (targets := read_targets(path, criteria, reference_person)):
        return score_targets(targets, replace(attempt_loader, needs_angles=True).load(attempt), criteria)

    attempts = attempt_loader.load(attempt)
    if isinstance(reference, Mapping) or (path and is_folder_of_recordings(path)):
        references = reference if isinstance(reference, Mapping) else str(path)
        candidates, notes = load_references(references, reference_loader, attempt)
        progress("Scoring", 0, None)
        return _score_best_match(attempts, candidates, criteria, notes)

    reference_performers = reference_loader.load(reference)
    progress("Scoring", 0, None)
    return score_pair(*select_pair(attempts, reference_performers, criteria), criteria)


def recognise(attempt: ScoreInput, references: References, *, progress: Progress = no_progress) -> Recognition:
    """Finds which reference an attempt performs. `references` is a folder, or a mapping from names to references."""
    attempts = PerformerLoader("attempt", progress=progress).load(attempt)
    candidates, _ = load_references(references, PerformerLoader("reference", progress=progress), attempt)
    return _recognise_performer(attempts, candidates)[1]


def score_pair(attempt: Performer, reference: Performer, criteria: Criteria) -> Score:
    level = not (_is_monocular(attempt) or _is_monocular(reference))
    with prefix_errors(f"{attempt.name} against {reference.name}"):
        metrics = compare(BoneMeasurement.from_person(attempt.person), reference.routine, criteria, level)
    notes = (*_performer_notes(attempt, "--person"), *_performer_notes(reference, "--reference-person"), *metrics.notes)
    if criteria.rubric == "movement" and attempt.capture and attempt.capture.views:
        notes += lost_track_notes(metrics, attempt.person.motion.times, attempt.capture.views[0])
    return Score(**vars(replace(metrics, notes=notes)), attempt=attempt, reference=reference)


def score_targets(targets: TargetAngleSet, attempts: list[Performer], criteria: Criteria) -> Score:
    performer = select_for_targets(attempts, targets)
    with prefix_errors(performer.name):
        metrics = compare_with_targets(performer.person, targets, criteria.rubric)
    notes = (*_performer_notes(performer, "--person"), *metrics.notes)
    return Score(**vars(replace(metrics, notes=notes)), attempt=performer, reference=targets.name)


def _score_best_match(
    attempts: list[Performer], candidates: dict[str, Performer], criteria: Criteria, notes: list[str]
) -> Score:
    performer, recognition = _recognise_performer(attempts, candidates)
    best = recognition.candidates[0]
    criteria = replace(criteria, mirror=best.mirrored) if criteria.mirror is None else criteria
    result = score_pair(performer, candidates[best.name], criteria)
    if recognition.name:
        outcome = f"The attempt was recognised as {best.name}{', mirrored' if best.mirrored else ''}."
    else:
        outcome = f"The attempt matches no reference, and is scored against the most similar one, {best.name}."
    return replace(result, notes=(*notes, outcome, *result.notes), recognition=recognition)


def _recognise_performer(attempts: list[Performer], candidates: dict[str, Performer]) -> tuple[Performer, Recognition]:
    with prefix_errors(attempts[0].name):
        return select_and_recognise(attempts, {name: candidate.routine for name, candidate in candidates.items()})


def default_rubric(method: Method | None) -> Rubric:
    if method is None:
        return DEFAULT_RUBRIC
    from kinetrace.pose2d.presets import METHODS

    return METHODS[method].rubric


def make_criteria(rubric: Rubric, mirror: bool | None, parts: str | Iterable[str] | None) -> Criteria:
    """Raises InputError for an unknown rubric or body part."""
    if rubric not in get_args(Rubric):
        raise InputError(f"`rubric` must be {' or '.join(get_args(Rubric))}; got {rubric!r}.")
    return Criteria(rubric, mirror, select_parts(parts))


def find_targets_file(path: Path) -> Path | None:
    """The TOML file of target angles that a reference names, or None. An existing file overrides a built-in name."""
    if path.suffix.lower() == ".toml":
        return path
    return None if os.path.exists(path) else targets_toml.BUILT_IN.get(str(path).lower())  # noqa: PTH110


def read_targets(path: Path, criteria: Criteria, reference_person: int | None) -> TargetAngleSet | None:
    """Reads the target angles that `path` names, if any. A missing path is reported now, before any slow tracking."""
    if file := find_targets_file(path):
        given = {"mirror": criteria.mirror, "reference_person": reference_person, "parts": criteria.parts != PART_NAMES}
        if argument := next((name for name, value in given.items() if value), None):
            raise InputError(f"{path}: `{argument}` needs a reference performer, but these are target angles.")
        return targets_toml.read(file)
    if not os.path.exists(path):  # noqa: PTH110
        built_in = ", ".join(targets_toml.BUILT_IN)
        raise InputError(f"{path}: there is no such file. Use a reference file, or one of {built_in}.")
    return None


def _is_monocular(performer: Performer) -> bool:
    """Whether the motion was estimated from a single camera, whose vertical is uncertain by a few degrees."""
    return len(performer.person.views) == 1 and len(performer.person.keypoints.frames) > 0


def _performer_notes(performer: Performer, flag: str) -> list[str]:
    """Notes on who was selected, and on problems with their video, such as truncation."""
    capture, name, notes = performer.capture, performer.name, []
    if capture is None:
        return []
    if performer.auto_selected:
        notes.append(
            f"{name} shows {len(capture.people)} people. Person {performer.person.id} was selected; "
            f"use {flag} to select another."
        )
    has_video = any(view.kind == "video" for view in capture.views)
    relevant = (note for note in capture.notes if has_video or note.startswith(METHOD_NOTE_PREFIX))
    return notes + [f"{name}: {note}" for note in relevant if not note.startswith(_IRRELEVANT_NOTES)]
