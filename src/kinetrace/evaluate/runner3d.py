"""`kinetrace eval 3d`: a lifter, the whole product, or saved results, against a set's 3D truth."""

import math
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.evaluate.estimates3d import MATCHING_NOTE, PoseEstimate3D, ReferenceFrame, match_people
from kinetrace.evaluate.joints import select_joints
from kinetrace.evaluate.metrics.multi_person3d import VoxelPoseScorer
from kinetrace.evaluate.metrics.scoring3d import PoseScorer3D, root_position
from kinetrace.evaluate.result import Evaluation
from kinetrace.evaluate.runner_options import (
    SAVED_RESULTS_NOTE,
    EvaluatedNetworkOptions,
    changed_network_options,
    describe_configuration,
    reject_options,
)
from kinetrace.evaluate.saved_captures import SavedCaptures, capture_estimates, is_array_archive
from kinetrace.evaluate.saved_results3d import SavedArrays
from kinetrace.evaluate.sets3d import DatasetProtocol, Sequence3D, find_protocol, read_set
from kinetrace.evaluate.simulation.keypoint_noise import add_pixel_noise
from kinetrace.lift.lifter import DEFAULT_WEIGHTS, Lifter
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import capture_view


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
    **networks: Unpack[EvaluatedNetworkOptions],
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
    path, options = Path(dataset), CaptureOptions.from_keywords(lifter=lifter, **networks)
    if not (math.isfinite(noise) and noise >= 0):
        raise InputError(f"--noise is in pixels, from 0; got {noise:g}.")
    if (vertices is None) != (true_vertices is None) or (vertices and not results):
        raise InputError("MPVE needs all of: results, for the pelvis; --vertices; and --true-vertices.")
    protocol, lifting = find_protocol(path, name), {"detections": detections, "noise": noise, "no-flip": not flip}
    if results is not None:
        reject_options(
            "saved results", {"lifter": lifter, "videos": videos, **lifting, **changed_network_options(options)}
        )
    elif videos := videos or bool(changed_network_options(options)) or not (protocol.has_2d_truth or detections):
        reject_options("the set's videos", lifting)

    sequences = read_set(path, split, name)
    source: _EstimateSource
    if results is not None:
        source = _SavedSource(protocol, sequences, Path(results))
    elif videos:
        source = _VideoSource(protocol, sequences, options)
    else:
        saved = None if detections is None else SavedArrays(Path(detections), protocol, sequences)
        source = _LifterSource(protocol, options.lifter, saved, noise, flip)
    meshes = [SavedArrays(Path(file), protocol, sequences) for file in (vertices, true_vertices) if file]
    return _score_source(protocol, split, sequences, source, meshes, progress)


class _EstimateSource(ABC):
    """Gives an estimate of each labelled person of a shot, and keeps account of how it came by them."""

    def __init__(self, protocol: DatasetProtocol, measured: str) -> None:
        self.protocol, self.measured = protocol, measured
        self.ground_truth, self.notes, self.voxelpose = dict[str, None](), list[str](), VoxelPoseScorer()

    @abstractmethod
    def estimate(self, people: list[Sequence3D]) -> list[PoseEstimate3D | None]: ...

    def _assign(self, people: list[Sequence3D], estimates: list[PoseEstimate3D]) -> list[PoseEstimate3D | None]:
        """Person 1, or in a crowd whoever fits each label."""
        if not self.protocol.multi_person:
            return [estimates[0] if estimates else None]
        self.ground_truth[MATCHING_NOTE] = None
        return match_people(people, estimates)


class _LifterSource(_EstimateSource):
    def __init__(
        self,
        protocol: DatasetProtocol,
        lifter: Path | OwnLifter | None,
        detections: SavedArrays | None,
        noise: float,
        flip: bool,
    ) -> None:
        taken = "saved 2D detections" if detections else "true 2D"
        how = f"{f', with {noise:g} px of noise' if noise else ''}{'' if flip else ', with no flip'}"
        super().__init__(protocol, f"{lifter or 'the shipped lifter'}, from {taken}{how}")
        self._lifter, self._detections, self._noise, self._flip = (
            Lifter(lifter or DEFAULT_WEIGHTS),
            detections,
            noise,
            flip,
        )
        self.ground_truth[f"The lifter is given the set's camera{'' if detections else ' and true 2D joints'}."] = None
        if lifter is None:
            self.notes.append("The shipped lifter's body has a standard size, which N-MPJPE and PA-MPJPE allow for.")

    def estimate(self, people: list[Sequence3D]) -> list[PoseEstimate3D | None]:
        return [self._lift(person) for person in people]

    def _lift(self, person: Sequence3D) -> PoseEstimate3D | None:
        saved = self._detections
        skeleton, pixels = (Skeleton(saved.joints), saved.pixels(person)) if saved else (person.skeleton, person.pixels)
        if pixels is None or np.isnan(pixels).all():
            return None
        if np.isnan(pixels).any():
            pixels = interpolate_gaps(pixels, person.times)
            pixels = np.where(np.isnan(pixels), np.nanmean(pixels, axis=1, keepdims=True), pixels)
        rng = np.random.default_rng(zlib.crc32(person.name.encode()))  # the same, whatever else is in the split
        pixels = add_pixel_noise(pixels, person.rate, self._noise, rng)
        lifted, positions = self._lifter.lift_sequence(skeleton, pixels, person.times, person.camera, flip=self._flip)
        placing = ReferenceFrame.ABSOLUTE if lifted.joints == ("pelvis",) else ReferenceFrame.ROOT_RELATIVE
        return PoseEstimate3D(lifted.joints, person.frames, positions, placing)


class _VideoSource(_EstimateSource):
    def __init__(self, protocol: DatasetProtocol, sequences: list[Sequence3D], options: CaptureOptions) -> None:
        super().__init__(protocol, describe_configuration(options))
        self._options = options
        for sequence in sequences:
            if sequence.video is None or not sequence.video.exists():
                where = f" It should be {sequence.video}." if sequence.video else ""
                raise InputError(f"{protocol.title} has no video of {sequence.name} here.{where} Measure a lifter.")

    def estimate(self, people: list[Sequence3D]) -> list[PoseEstimate3D | None]:
        first = people[0]
        assert first.video is not None
        options = replace(self._options, fps=first.rate * first.step)
        return self._assign(people, capture_estimates(capture_view(first.video, options, no_progress)))


class _SavedSource(_EstimateSource):
    def __init__(self, protocol: DatasetProtocol, sequences: list[Sequence3D], path: Path) -> None:
        super().__init__(protocol, str(path))
        self._saved = (SavedArrays if is_array_archive(path) else SavedCaptures)(path, protocol, sequences)
        self._takes: set[str] = set()
        self.notes.append(SAVED_RESULTS_NOTE)

    def estimate(self, people: list[Sequence3D]) -> list[PoseEstimate3D | None]:
        first, answers = people[0], [self._saved.person_estimate(person) for person in people]
        if any(answers):
            return answers
        if (in_view := self._saved.video_estimates(first)) is not None:
            return self._assign(people, in_view)
        in_world = self._saved.scene_estimates(first) or []
        if self.protocol.multi_person and first.take not in self._takes:
            self._takes.add(first.take)
            self.voxelpose.add(people, in_world)
        return self._assign(people, in_world) if in_world else answers


def _score_source(
    protocol: DatasetProtocol,
    split: str,
    sequences: list[Sequence3D],
    source: _EstimateSource,
    meshes: list[SavedArrays],
    progress: Progress,
) -> Evaluation:
    shots, scorer = defaultdict(list), PoseScorer3D(protocol, sequences, source.measured)
    for sequence in sequences:
        shots[sequence.shot].append(sequence)
    for done, people in enumerate(shots.values()):
        progress("Measuring", done, len(shots))
        for person, estimate in zip(people, source.estimate(people), strict=True):
            scorer.add(person, estimate, _vertex_errors(meshes, person, estimate) if meshes else None)
    helped = [*source.ground_truth, *["For 3DPCK, bones are given their true lengths."] * bool(protocol.rescaled_bones)]
    return scorer.evaluation(split, helped, source.notes, source.voxelpose.metrics(), VoxelPoseScorer.METHOD)


def _vertex_errors(meshes: list[SavedArrays], person: Sequence3D, estimate: PoseEstimate3D | None) -> np.ndarray:
    joints = tuple(joint for joint in person.skeleton.joints if estimate is None or joint in estimate.joints)
    truth = select_joints(person.positions, person.skeleton.joints, joints)
    ours = np.nan * truth if estimate is None else select_joints(estimate.at(person.frames), estimate.joints, joints)
    return meshes[0].vertex_errors(meshes[1], person, root_position(ours, joints), root_position(truth, joints))
