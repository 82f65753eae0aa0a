"""`kinetrace eval 3d`: a lifter, the whole product, or saved results, against a set's 3D truth."""

import math
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.own import OwnLifter
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.timeline import bridged
from kinetrace.evaluate.estimates3d import MATCHING, CrowdScore, Estimate, Placing, matched
from kinetrace.evaluate.joints import picked
from kinetrace.evaluate.noise import noisy
from kinetrace.evaluate.result import Evaluation
from kinetrace.evaluate.saved3d import SavedArrays
from kinetrace.evaluate.scoring3d import Scorer, root_of
from kinetrace.evaluate.sets3d import Protocol, Sequence3D, protocol_of, read_set
from kinetrace.lift.lifter import SHIPPED, Lifter
from kinetrace.pipeline.evaluating_captures import SavedCaptures, estimates_in, is_arrays
from kinetrace.pipeline.evaluating_options import UNKNOWN_HELP, Networks, described, named, refuse_with
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.single_view import run


def evaluate_3d(
    dataset: PathLike,
    results: PathLike | None = None,
    *,
    name: str | None = None,
    split: str = "test",
    lifter: PathLike | OwnLifter | None = None,
    detections: PathLike | None = None,
    noise: float = 0.0,
    flip: bool = True,
    videos: bool = False,
    vertices: PathLike | None = None,
    true_vertices: PathLike | None = None,
    progress: Progress = no_progress,
    **networks: Unpack[Networks],
) -> Evaluation:
    """Measures saved `results`, or else a lifter, or the whole product. See docs/evaluation.md.

    Args:
        dataset: the folder of a set in `kinetrace.evaluate.sets3d.SETS`.
        results: an .npz of arrays by sequence, or a folder of captures or motion files.
        name: which set it is, if its files do not tell.
        lifter: a file from `kinetrace train lifter`, or an `OwnLifter`, in place of the shipped one.
        detections: an .npz of 2D keypoints by sequence, to lift in place of the set's true ones.
        noise: pixels of seeded noise to add to the 2D, as a standard deviation along each axis.
        flip: whether the lifter's result is averaged with that of the mirror image.
        videos: run the whole product on the set's videos, with the `quality`, `model` and the like of
            `kinetrace.capture`. Any of those implies it, and so does a set with no 2D truth.
        vertices, true_vertices: .npz files of meshes by sequence, in the axes of `results`, for MPVE.

    Raises:
        InputError: the set, the results or an option cannot be used.
    """
    path, options = Path(dataset), Options.of(lifter=lifter, **networks)
    if not (math.isfinite(noise) and noise >= 0):
        raise InputError(f"--noise is in pixels, from 0; got {noise:g}.")
    if (vertices is None) != (true_vertices is None) or (vertices and not results):
        raise InputError("MPVE needs all of: results, for the pelvis; --vertices; and --true-vertices.")
    protocol, lifting = protocol_of(path, name), {"detections": detections, "noise": noise, "no-flip": not flip}
    if results is not None:
        refuse_with("saved results", {"lifter": lifter, "videos": videos, **lifting, **named(options)})
    elif videos := videos or bool(named(options)) or not (protocol.true_pixels or detections):
        refuse_with("the set's videos", lifting)

    sequences = read_set(path, split, name)
    source: _Source
    if results is not None:
        source = _Saved(protocol, sequences, Path(results))
    elif videos:
        source = _Filmed(protocol, sequences, options)
    else:
        saved = None if detections is None else SavedArrays(Path(detections), protocol, sequences)
        source = _Lifted(protocol, options.lifter, saved, noise, flip)
    meshes = [SavedArrays(Path(file), protocol, sequences) for file in (vertices, true_vertices) if file]
    return _scored(protocol, split, sequences, source, meshes, progress)


class _Source(ABC):
    """Gives an estimate of each labelled person of a shot, and keeps account of how it came by them."""

    def __init__(self, protocol: Protocol, measured: str) -> None:
        self.protocol, self.measured = protocol, measured
        self.ground_truth, self.notes, self.crowd = dict[str, None](), list[str](), CrowdScore()

    @abstractmethod
    def answers(self, people: list[Sequence3D]) -> list[Estimate | None]: ...

    def _chosen(self, people: list[Sequence3D], estimates: list[Estimate]) -> list[Estimate | None]:
        """Person 1, or in a crowd whoever fits each label."""
        if not self.protocol.crowds:
            return [estimates[0] if estimates else None]
        self.ground_truth[MATCHING] = None
        return matched(people, estimates)


class _Lifted(_Source):
    def __init__(
        self,
        protocol: Protocol,
        lifter: Path | OwnLifter | None,
        detections: SavedArrays | None,
        noise: float,
        flip: bool,
    ) -> None:
        taken = "saved 2D detections" if detections else "true 2D"
        how = f"{f', with {noise:g} px of noise' if noise else ''}{'' if flip else ', with no flip'}"
        super().__init__(protocol, f"{lifter or 'the shipped lifter'}, from {taken}{how}")
        self._lifter, self._detections, self._noise, self._flip = Lifter(lifter or SHIPPED), detections, noise, flip
        self.ground_truth[f"The lifter is given the set's camera{'' if detections else ' and true 2D joints'}."] = None
        if lifter is None:
            self.notes.append("The shipped lifter's body has a standard size, which N-MPJPE and PA-MPJPE allow for.")

    def answers(self, people: list[Sequence3D]) -> list[Estimate | None]:
        return [self._lifted(person) for person in people]

    def _lifted(self, person: Sequence3D) -> Estimate | None:
        saved = self._detections
        skeleton, pixels = (Skeleton(saved.joints), saved.pixels(person)) if saved else (person.skeleton, person.pixels)
        if pixels is None or np.isnan(pixels).all():
            return None
        if np.isnan(pixels).any():
            pixels = bridged(pixels, person.times)
            pixels = np.where(np.isnan(pixels), np.nanmean(pixels, axis=1, keepdims=True), pixels)
        rng = np.random.default_rng(zlib.crc32(person.name.encode()))  # the same, whatever else is in the split
        pixels = noisy(pixels, person.rate, self._noise, rng)
        lifted, positions = self._lifter.on_sequence(skeleton, pixels, person.times, person.camera, flip=self._flip)
        placing = Placing.ABSOLUTE if lifted.joints == ("pelvis",) else Placing.TURNED
        return Estimate(lifted.joints, person.frames, positions, placing)


class _Filmed(_Source):
    def __init__(self, protocol: Protocol, sequences: list[Sequence3D], options: Options) -> None:
        super().__init__(protocol, described(options))
        self._options = options
        for sequence in sequences:
            if sequence.video is None or not sequence.video.exists():
                where = f" It should be {sequence.video}." if sequence.video else ""
                raise InputError(f"{protocol.title} has no video of {sequence.name} here.{where} Measure a lifter.")

    def answers(self, people: list[Sequence3D]) -> list[Estimate | None]:
        first = people[0]
        assert first.video is not None
        options = replace(self._options, fps=first.rate * first.step)
        return self._chosen(people, estimates_in(run(first.video, options, no_progress)))


class _Saved(_Source):
    def __init__(self, protocol: Protocol, sequences: list[Sequence3D], path: Path) -> None:
        super().__init__(protocol, str(path))
        self._saved = (SavedArrays if is_arrays(path) else SavedCaptures)(path, protocol, sequences)
        self._takes: set[str] = set()
        self.notes.append(UNKNOWN_HELP)

    def answers(self, people: list[Sequence3D]) -> list[Estimate | None]:
        first, answers = people[0], [self._saved.of_person(person) for person in people]
        if any(answers):
            return answers
        if (in_view := self._saved.of_shot(first)) is not None:
            return self._chosen(people, in_view)
        in_world = self._saved.of_take(first) or []
        if self.protocol.crowds and first.take not in self._takes:
            self._takes.add(first.take)
            self.crowd.add(people, in_world)
        return self._chosen(people, in_world) if in_world else answers


def _scored(
    protocol: Protocol,
    split: str,
    sequences: list[Sequence3D],
    source: _Source,
    meshes: list[SavedArrays],
    progress: Progress,
) -> Evaluation:
    shots, scorer = defaultdict(list), Scorer(protocol, sequences, source.measured)
    for sequence in sequences:
        shots[sequence.shot].append(sequence)
    for done, people in enumerate(shots.values()):
        progress("Measuring", done, len(shots))
        for person, estimate in zip(people, source.answers(people), strict=True):
            scorer.add(person, estimate, _vertex_errors(meshes, person, estimate) if meshes else None)
    helped = [*source.ground_truth, *["For 3DPCK, bones are given their true lengths."] * bool(protocol.true_bones)]
    return scorer.evaluation(split, helped, source.notes, source.crowd.figures(), CrowdScore.METHOD)


def _vertex_errors(meshes: list[SavedArrays], person: Sequence3D, estimate: Estimate | None) -> np.ndarray:
    joints = tuple(joint for joint in person.skeleton.joints if estimate is None or joint in estimate.joints)
    truth = picked(person.positions, person.skeleton.joints, joints)
    ours = np.nan * truth if estimate is None else picked(estimate.at(person.frames), estimate.joints, joints)
    return meshes[0].vertex_errors(meshes[1], person, root_of(ours, joints), root_of(truth, joints))
