"""An attempt against a reference, against target angles, or against a folder of references."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from kinetrace.analysis import score as analysis
from kinetrace.analysis.comparison import compare, pointing
from kinetrace.analysis.recognition import Recognition, rank
from kinetrace.analysis.target_angles import against_targets
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_QUALITY, Progress, Quality, Rubric, no_progress
from kinetrace.formats import capture_npz, exports, score_files, targets_toml
from kinetrace.pipeline.performers import Casting, Side, is_library, library
from kinetrace.report.performer import Performer

References = Mapping[str, Side] | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Score(analysis.Score):
    """See `kinetrace.analysis.score.Score` for the figures.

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
        return score_files.as_dict(self, self.attempt.name, reference, self.recognition)

    def export(self, folder: str | os.PathLike[str], progress: Progress = no_progress) -> list[str]:
        """Writes `score.html`, `score.json` and `score.csv`, or none of them. Returns notes on the page."""
        from kinetrace.report import score_page

        reference = None if isinstance(self.reference, str) else self.reference
        with exports.writing(Path(folder)) as stage:
            (stage / "score.json").write_text(json.dumps(self.as_dict(), indent=2) + "\n", encoding="ascii")
            score_files.write_csv(stage / "score.csv", self.as_dict())
            return score_page.write(self, self.attempt, reference, stage, progress)


def score(
    attempt: Side,
    reference: Side | References,
    *,
    rubric: Rubric = "dance",
    mirror: bool = False,
    person: int | None = None,
    reference_person: int | None = None,
    quality: Quality = DEFAULT_QUALITY,
    progress: Progress = no_progress,
) -> Score:
    """How well an attempt keeps to a reference.

    Args:
        attempt: a person, a capture, or the path of anything that `load` takes.
        reference: the same; or "splits", "upright" or a TOML file of target angles; or a folder or mapping of
            references, of which the likeliest is scored against.
        rubric: "dance", out of 100, or "gymnastics", out of 10.
        mirror: exchange the reference's left and right, as for a pupil who faces the teacher.
        person: the attempt's ID, if not the first.
        quality: for a side that is a video.

    Raises:
        InputError: a side cannot be read, or too little of it is seen.
    """
    require_rubric(rubric)
    ours = Casting("attempt", "--person", person, quality, progress)
    theirs = Casting("reference", "--reference-person", reference_person, quality, progress)
    path = Path(reference) if isinstance(reference, str | os.PathLike) else None
    if path and (file := targets_file(path)):
        targets, performer = targets_toml.read(file), replace(ours, fitted=True).performer(attempt)
        if mirror:
            raise InputError(f"{path}: --mirror needs a reference performer. Exchange left and right in the targets.")
        with _naming(performer.name):
            result = against_targets(performer.person, targets, rubric)
        return Score(**vars(result), attempt=performer, reference=targets.name)

    recognition = None
    notes: list[str] = []
    if path and not os.path.exists(path):  # noqa: PTH110 (found out before a video is worked on)
        raise InputError(
            f"{path}: there is no such file. Give a reference, or one of {', '.join(targets_toml.SHIPPED)}."
        )
    performer = ours.performer(attempt)
    if isinstance(reference, Mapping) or (path and is_library(path)):
        choices, notes = _performers(reference if isinstance(reference, Mapping) else str(path), theirs, attempt)
        recognition = _ranked(performer, choices)
        best = recognition.candidates[0]
        model, mirror = choices[best.name], best.mirrored
        sides = ", with left and right exchanged" * mirror
        notes += [f"It is {best.name}{sides}." if recognition.name else f"It is none of the {len(choices)} references."]
    else:
        model = theirs.performer(reference)
    progress("Scoring", 0, None)
    level = not any(len(one.person.views) == 1 and len(one.person.keypoints.frames) for one in (performer, model))
    with _naming(f"{performer.name} against {model.name}"):
        result = compare(performer.person.motion, model.person.motion, rubric, mirror, level)
    result = replace(result, notes=(*notes, *result.notes, *_crowd(performer, ours), *_crowd(model, theirs)))
    return Score(**vars(result), attempt=performer, reference=model, recognition=recognition)


def recognise(attempt: Side, references: References, *, progress: Progress = no_progress) -> Recognition:
    """Which of the references, a folder or a mapping by name, an attempt is. Its `name` is None for none of them."""
    performer = Casting("attempt", "--person", progress=progress).performer(attempt)
    return _ranked(
        performer, _performers(references, Casting("reference", "--reference-person", progress=progress), attempt)[0]
    )


def require_rubric(rubric: str) -> None:
    if rubric not in get_args(Rubric):
        raise InputError(f"--rubric is {' or '.join(get_args(Rubric))}; got {rubric!r}.")


def targets_file(path: Path) -> Path | None:
    if path.suffix.lower() == ".toml":
        return path
    return None if os.path.exists(path) else targets_toml.SHIPPED.get(str(path).lower())  # noqa: PTH110


def _performers(references: References, casting: Casting, attempt: Side) -> tuple[dict[str, Performer], list[str]]:
    """And notes. In a folder, the attempt itself and whatever shows nobody are passed over."""
    if isinstance(references, Mapping):
        if not references:
            raise InputError("there are no references to choose from. Give at least one.")
        return {name: replace(casting.performer(side), name=name) for name, side in references.items()}, []
    own = Path(attempt).resolve() if isinstance(attempt, str | os.PathLike) else None
    found, faults = {}, []
    for name, path in library(Path(references)).items():
        try:
            if own not in (path.resolve(), path.resolve() / capture_npz.NAME):
                performer = casting.performer(path)
                pointing(performer.person.motion, name)
                found[name] = replace(performer, name=name)
        except InputError as error:
            faults.append(f"Passed over: {error}")
    if not found:
        raise InputError(" ".join([f"{references}: nothing else in this folder can be a reference.", *faults]))
    return found, faults


def _ranked(attempt: Performer, references: dict[str, Performer]) -> Recognition:
    with _naming(attempt.name):
        return rank(attempt.person.motion, {name: one.person.motion for name, one in references.items()})


def _crowd(performer: Performer, casting: Casting) -> list[str]:
    count = len(performer.capture.people) if performer.capture else 1
    if count == 1 or casting.person is not None:
        return []
    return [
        f"{performer.name} has {count} people. Person {performer.person.id} is used; {casting.option} picks another."
    ]


@contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from error
