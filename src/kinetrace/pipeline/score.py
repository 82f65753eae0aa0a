"""An attempt against a reference, against target angles, or against a folder of references."""

import functools
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from kinetrace.analysis.scoring import performers, results
from kinetrace.analysis.scoring.comparison import compare
from kinetrace.analysis.scoring.matching import Recognition, rank_references
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.target_angles import TargetAngleSet, compare_with_targets
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_QUALITY, PathLike, Progress, Quality, Rubric, no_progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.scoring import score_files, targets_toml
from kinetrace.pipeline.score_inputs import PerformerLoader, ScoreInput, is_reference_folder, list_references

References = Mapping[str, ScoreInput] | str | os.PathLike[str]
_IRRELEVANT_NOTES = ("Metres", "Left and right", "The camera moves")  # how the notes on size, repairs and travel begin
_LoadedReferences = dict[str, tuple[Performer, Routine]]


@dataclass(frozen=True, eq=False)
class Score(results.ScoreMetrics):
    """See `kinetrace.analysis.scoring.results.ScoreMetrics` for the figures.

    Attributes:
        reference: a performer, or the name of the target angles.
        recognition: if the reference was chosen from several.
    """

    attempt: Performer
    reference: Performer | str
    recognition: Recognition | None = None

    def as_dict(self) -> dict[str, Any]:
        """What `kinetrace score --json` prints."""
        reference = self.reference if isinstance(self.reference, str) else self.reference.name
        theirs = None if isinstance(self.reference, str) else self.reference.person.id
        people = {"person": self.attempt.person.id, "reference_person": theirs, "inferred": round(self.inferred, 3)}
        return score_files.score_to_dict(self, self.attempt.name, reference, self.recognition) | people

    def export(self, folder: str | os.PathLike[str], progress: Progress = no_progress) -> list[str]:
        """Writes `score.html`, `score.json` and `score.csv`, or none of them. Returns notes on the page.

        The videos of an earlier score go, since the folder is sent on.
        """
        from kinetrace.pipeline import locks
        from kinetrace.report import score_page

        reference = None if isinstance(self.reference, str) else self.reference
        captures = [one.capture for one in (self.attempt, reference) if one and one.capture]
        sources, folder = {Path(view.source).resolve() for one in captures for view in one.views}, Path(folder)
        with locks.hold_lock(folder / locks.RESULT_LOCK, progress), exports.translate_write_errors(folder):
            exports.remove_staging_folders(folder)
            with exports.atomic_output(folder, exports.STAGING_PREFIX) as stage:
                (stage / "score.json").write_text(json.dumps(self.as_dict(), indent=2) + "\n", encoding="ascii")
                score_files.write_csv(stage / "score.csv", self.as_dict())
                notes = score_page.write(self, self.attempt, reference, stage, progress)
                stale = [path for path in score_page.list_videos(folder) if not (stage / path.name).exists()]
            for path in stale:
                if path.resolve() not in sources:
                    path.unlink()
        return notes


def score(
    attempt: ScoreInput,
    reference: ScoreInput | References,
    *,
    rubric: Rubric = "dance",
    mirror: bool | None = None,
    person: int | None = None,
    reference_person: int | None = None,
    quality: Quality = DEFAULT_QUALITY,
    keep: PathLike | None = None,
    progress: Progress = no_progress,
) -> Score:
    """How well an attempt keeps to a reference.

    Args:
        attempt: a person, a capture, or the path of anything that `load` takes.
        reference: the same; or "splits", "upright" or a TOML file of target angles; or a folder or mapping of
            references, of which the likeliest is scored against.
        rubric: "dance", out of 100, or "gymnastics", out of 10.
        mirror: exchange the reference's left and right, as for a pupil who faces the teacher; or do not.
            Else they are exchanged if the whole attempt is clearly the reference's mirror image.
        person, reference_person: IDs. Else they are the most prominent two who do the same thing.
        quality: for a side that is a video.
        keep: a folder for the captures of videos, which a later score uses in place of tracking them again.
            No footage goes there.

    Raises:
        InputError: a side cannot be read, or too little of it is seen.
    """
    require_rubric(rubric)
    kept = None if keep is None else Path(keep)
    ours = PerformerLoader("attempt", "--person", person, quality, progress, kept)
    theirs = PerformerLoader("reference", "--reference-person", reference_person, quality, progress, kept)
    path = Path(reference) if isinstance(reference, str | os.PathLike) else None
    if path and (file := find_targets_file(path)):
        if mirror or reference_person:
            option = "--mirror" if mirror else theirs.option
            raise InputError(f"{path}: {option} needs a reference performer, and these are target angles.")
        return score_targets(targets_toml.read(file), attempt, ours, rubric)
    if path and not os.path.exists(path):  # noqa: PTH110 (found out before a video is worked on)
        raise InputError(
            f"{path}: there is no such file. Give a reference, or one of {', '.join(targets_toml.BUILT_IN)}."
        )
    attempts = ours.load(attempt)
    if not isinstance(reference, Mapping) and not (path and is_reference_folder(path)):
        references = theirs.load(reference)
        progress("Scoring", 0, None)
        return score_pair(*performers.select_pair(attempts, references, mirror), rubric, mirror)

    choices, notes = _load_references(reference if isinstance(reference, Mapping) else str(path), theirs, attempt)
    progress("Scoring", 0, None)
    performer, recognition = _recognise_performer(attempts, choices)
    best = recognition.candidates[0]
    result = score_pair(performer, choices[best.name][0], rubric, best.mirrored if mirror is None else mirror)
    sides = ", with left and right exchanged" * best.mirrored
    notes += [f"It is {best.name}{sides}." if recognition.name else f"It is none of the {len(choices)} references."]
    return replace(result, notes=(*notes, *result.notes), recognition=recognition)


def score_pair(attempt: Performer, reference: Performer, rubric: Rubric, mirror: bool | None) -> Score:
    level = not any(len(one.person.views) == 1 and len(one.person.keypoints.frames) for one in (attempt, reference))
    with _prefix_errors(f"{attempt.name} against {reference.name}"):
        result = compare(attempt.person.motion, reference.person.motion, rubric, mirror, level)
    notes = (*_performer_notes(attempt, "--person"), *_performer_notes(reference, "--reference-person"), *result.notes)
    return Score(**vars(replace(result, notes=notes)), attempt=attempt, reference=reference)


def score_targets(targets: TargetAngleSet, attempt: ScoreInput, casting: PerformerLoader, rubric: Rubric) -> Score:
    performer = performers.select_for_targets(replace(casting, needs_angles=True).load(attempt), targets)
    with _prefix_errors(performer.name):
        result = compare_with_targets(performer.person, targets, rubric)
    notes = (*_performer_notes(performer, casting.option), *result.notes)
    return Score(**vars(replace(result, notes=notes)), attempt=performer, reference=targets.name)


def recognise(attempt: ScoreInput, references: References, *, progress: Progress = no_progress) -> Recognition:
    """Which of the references, a folder or a mapping by name, an attempt is. Its `name` is None for none of them."""
    attempts = PerformerLoader("attempt", "--person", progress=progress).load(attempt)
    choices, _ = _load_references(
        references, PerformerLoader("reference", "--reference-person", progress=progress), attempt
    )
    return _recognise_performer(attempts, choices)[1]


def require_rubric(rubric: str) -> None:
    if rubric not in get_args(Rubric):
        raise InputError(f"--rubric is {' or '.join(get_args(Rubric))}; got {rubric!r}.")


def find_targets_file(path: Path) -> Path | None:
    if path.suffix.lower() == ".toml":
        return path
    return None if os.path.exists(path) else targets_toml.BUILT_IN.get(str(path).lower())  # noqa: PTH110


def _load_references(
    references: References, casting: PerformerLoader, attempt: ScoreInput
) -> tuple[_LoadedReferences, list[str]]:
    """And notes. In a folder, the attempt itself, what is kept of videos and whatever shows nobody are passed over."""

    def choice(name: str, side: ScoreInput) -> tuple[Performer, Routine]:
        performer = performers.rank_performers(casting.load(side))[0]
        return replace(performer, name=name), Routine.from_motion(performer.person.motion, name)

    if isinstance(references, Mapping):
        if not references:
            raise InputError("there are no references to choose from. Give at least one.")
        return {name: choice(name, side) for name, side in references.items()}, []
    own = Path(attempt).resolve() if isinstance(attempt, str | os.PathLike) else None
    kept = casting.cache_folder and casting.cache_folder.resolve()
    found, faults = {}, []
    for name, path in list_references(Path(references)).items():
        try:
            if (
                own not in (path.resolve(), path.resolve() / capture_npz.FILENAME)
                and kept not in path.resolve().parents
            ):
                found[name] = choice(name, path)
        except InputError as error:
            faults.append(f"Passed over: {error}")
    if not found:
        raise InputError(" ".join([f"{references}: nothing else in this folder can be a reference.", *faults]))
    return found, faults


def _recognise_performer(attempts: list[Performer], choices: _LoadedReferences) -> tuple[Performer, Recognition]:
    routines = {name: routine for name, (_, routine) in choices.items()}
    ranked = functools.cache(lambda motion: rank_references(motion, routines))
    performer = (
        performers.select_first_match(attempts, lambda motion: ranked(motion).candidates[0].similarity) or attempts[0]
    )
    with _prefix_errors(performer.name):
        return performer, ranked(performer.person.motion)


def _performer_notes(performer: Performer, option: str) -> list[str]:
    """Who was picked, and what was wrong with their video, such as that it breaks off."""
    capture, name = performer.capture, performer.name
    if capture is None:
        return []
    crowd = f"{name} has {len(capture.people)} people. Person {performer.person.id} is used; {option} picks another."
    filmed = capture.notes if any(view.kind == "video" for view in capture.views) else ()
    return [crowd] * performer.picked + [f"{name}: {note}" for note in filmed if not note.startswith(_IRRELEVANT_NOTES)]


@contextmanager
def _prefix_errors(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from error
