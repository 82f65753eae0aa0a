"""`kinetrace eval 3d`: evaluates a lifter, the full pipeline or saved results against 3D ground truth."""

import math
import time
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.options import Method, NetworkKeywords, PathLike, Progress, lifter_name, no_progress
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.evaluate.costs import with_costs
from kinetrace.evaluate.estimates3d import MATCHING_NOTE, PoseEstimate3D, ReferenceFrame, match_people
from kinetrace.evaluate.joints import select_joints
from kinetrace.evaluate.metrics.multi_person3d import VoxelPoseScorer
from kinetrace.evaluate.metrics.scoring3d import PoseScorer3D, root_position
from kinetrace.evaluate.result import Evaluation
from kinetrace.evaluate.runner_options import (
    SAVED_RESULTS_NOTE,
    changed_network_options,
    describe_configuration,
    reject_options,
)
from kinetrace.evaluate.saved_captures import SavedCaptures, capture_estimates, is_array_archive
from kinetrace.evaluate.saved_results3d import SavedArrays
from kinetrace.evaluate.sets3d import DatasetProtocol, Sequence3D, find_protocol, read_set
from kinetrace.evaluate.simulation.keypoint_noise import add_pixel_noise
from kinetrace.lift.lifter import DEFAULT_WEIGHTS, Lifter
from kinetrace.pipeline.networks import describe_method, load_lifter, load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import capture_view


def evaluate_3d(
    dataset: PathLike,
    results: PathLike | None = None,
    *,
    name: str | None = None,
    split: str = "test",
    method: Method | None = None,
    lifter: PathLike | OwnLifter | None = None,
    detections: PathLike | None = None,
    noise: float = 0.0,
    flip: bool = True,
    videos: bool = False,
    vertices: PathLike | None = None,
    true_vertices: PathLike | None = None,
    progress: Progress = no_progress,
    **networks: Unpack[NetworkKeywords],
) -> Evaluation:
    """Evaluates saved `results`, a lifter, or the full pipeline. See docs/reference/evaluation.md.

    Args:
        dataset: the folder of a dataset in `kinetrace.evaluate.sets3d.SETS`.
        results: an .npz with an array for each sequence, or a folder of captures or motion files.
        name: the dataset's name, if it cannot be recognised from its files.
        method: a published system. Its lifter is evaluated, or with `videos` all its stages.
        lifter: a name, a file from `kinetrace train lifter` or an `OwnLifter`, to use instead of the default lifter.
        detections: an .npz of 2D keypoints for each sequence, to lift instead of the ground-truth keypoints.
        noise: the standard deviation along each axis, in pixels, of seeded noise added to the 2D keypoints.
        flip: whether to average the lifter's output with that for the mirrored input.
        videos: run the full pipeline on the dataset's videos. It is implied by `quality`, `model` and the other network
            options of `kinetrace.capture`, and by a dataset with no 2D ground truth.
        vertices, true_vertices: .npz files with a mesh for each sequence, in the coordinates of `results`, for MPVE.

    Raises:
        InputError: the dataset, the results or an option cannot be used.
    """
    path, options = Path(dataset), CaptureOptions.from_keywords(method=method, lifter=lifter, **networks)
    if options.fusion != "auto":
        raise InputError(f'`method="{method}"` fuses several views and IMUs. Evaluate it with `kinetrace eval imu`.')
    given = changed_network_options(CaptureOptions.from_keywords(**networks))
    if not (math.isfinite(noise) and noise >= 0):
        raise InputError(f"`noise` is in pixels, and must be at least 0; got {noise:g}.")
    if (vertices is None) != (true_vertices is None) or (vertices and not results):
        raise InputError("MPVE needs `vertices`, `true_vertices`, and saved results for the pelvis. Give all three.")
    protocol = find_protocol(path, name)
    lifter_options = {"detections": detections, "noise": noise, "flip=False": not flip}
    if results is not None:
        reject_options(
            "saved results", {"method": method, "lifter": lifter, "videos": videos, **lifter_options, **given}
        )
    elif videos := videos or bool(given) or not (protocol.has_2d_truth or detections):
        reject_options("the dataset's videos", lifter_options)

    sequences = read_set(path, split, name)
    source: _EstimateSource
    if results is not None:
        source = _SavedSource(protocol, sequences, Path(results))
    elif videos:
        source = _VideoSource(protocol, sequences, options)
    else:
        saved = None if detections is None else SavedArrays(Path(detections), protocol, sequences)
        source = _LifterSource(protocol, options.lifter, saved, noise, flip)
    source.notes[:0] = describe_method(options, tracks=videos, lifts=True)
    meshes = [SavedArrays(Path(file), protocol, sequences) for file in (vertices, true_vertices) if file]
    return _score_source(protocol, split, sequences, source, meshes, progress)


class _EstimateSource(ABC):
    """Provides predictions for one video at a time, and records how the ground truth helped them."""

    def __init__(self, protocol: DatasetProtocol, measured: str) -> None:
        self.protocol, self.measured = protocol, measured
        self.ground_truth: dict[str, None] = {}  # An ordered set of sentences.
        self.notes: list[str] = []
        self.networks: list[object] = []  # that make the predictions
        self.frames = 0  # that they have run on
        self.voxelpose = VoxelPoseScorer()

    @abstractmethod
    def estimate(self, people: list[Sequence3D]) -> list[PoseEstimate3D | None]:
        """Returns a prediction, or None, for each labelled person of one video."""

    def _assign(self, people: list[Sequence3D], estimates: list[PoseEstimate3D]) -> list[PoseEstimate3D | None]:
        """Picks the first predicted person or, in a multi-person dataset, the best match for each label."""
        if not self.protocol.multi_person:
            return [estimates[0] if estimates else None]
        self.ground_truth[MATCHING_NOTE] = None
        return match_people(people, estimates)


class _LifterSource(_EstimateSource):
    """Lifts ground-truth keypoints or saved detections to 3D."""

    def __init__(
        self,
        protocol: DatasetProtocol,
        lifter: Path | OwnLifter | None,
        detections: SavedArrays | None,
        noise: float,
        flip: bool,
    ) -> None:
        inputs = "saved 2D detections" if detections else "true 2D"
        variant = f"{f', with {noise:g} px of noise' if noise else ''}{'' if flip else ', with no flip'}"
        super().__init__(protocol, f"{lifter or 'the shipped lifter'}, from {inputs}{variant}")
        self._lifter = Lifter(lifter or DEFAULT_WEIGHTS)
        self.networks.append(self._lifter.network)
        self._detections = detections
        self._noise = noise
        self._flip = flip
        given = "camera" if detections else "camera and true 2D keypoints"
        self.ground_truth[f"The lifter is given the dataset's {given}."] = None
        if lifter is None or lifter_name(lifter):
            self.notes.append("The shipped lifter predicts a body of standard size; N-MPJPE and PA-MPJPE ignore scale.")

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
        rng = np.random.default_rng(zlib.crc32(person.name.encode()))  # Independent of the rest of the split.
        pixels = add_pixel_noise(pixels, person.rate, self._noise, rng)
        lifted, positions = self._lifter.lift_sequence(skeleton, pixels, person.times, person.camera, flip=self._flip)
        self.frames += len(person)
        reference = ReferenceFrame.ABSOLUTE if lifted.joints == ("pelvis",) else ReferenceFrame.ROOT_RELATIVE
        return PoseEstimate3D(lifted.joints, person.frames, positions, reference)


class _VideoSource(_EstimateSource):
    """Runs the single-view pipeline on the dataset's videos."""

    def __init__(self, protocol: DatasetProtocol, sequences: list[Sequence3D], options: CaptureOptions) -> None:
        super().__init__(protocol, describe_configuration(options))
        self._options = options
        for sequence in sequences:
            if sequence.video is None or not sequence.video.exists():
                where = f" It should be {sequence.video}." if sequence.video else ""
                raise InputError(
                    f"{protocol.title} has no video of {sequence.name} here.{where} Evaluate a lifter instead."
                )
        self.networks += [*load_pose_backend(options, no_progress).networks, load_lifter(options.lifter).network]

    def estimate(self, people: list[Sequence3D]) -> list[PoseEstimate3D | None]:
        first = people[0]
        assert first.video is not None
        options = replace(self._options, fps=first.rate * first.step)
        capture = capture_view(first.video, options, no_progress)
        self.frames += len(capture.views[0].frames)
        return self._assign(people, capture_estimates(capture))


class _SavedSource(_EstimateSource):
    """Looks up saved results by sequence, then by video, then by scene."""

    def __init__(self, protocol: DatasetProtocol, sequences: list[Sequence3D], path: Path) -> None:
        super().__init__(protocol, str(path))
        self._saved = (SavedArrays if is_array_archive(path) else SavedCaptures)(path, protocol, sequences)
        self._scored_scenes: set[str] = set()
        self.notes.append(SAVED_RESULTS_NOTE)

    def estimate(self, people: list[Sequence3D]) -> list[PoseEstimate3D | None]:
        first, estimates = people[0], [self._saved.person_estimate(person) for person in people]
        if any(estimates):
            return estimates
        if (in_view := self._saved.video_estimates(first)) is not None:
            return self._assign(people, in_view)
        in_world = self._saved.scene_estimates(first) or []
        if self.protocol.multi_person and first.take not in self._scored_scenes:
            self._scored_scenes.add(first.take)
            self.voxelpose.add(people, in_world)
        return self._assign(people, in_world) if in_world else estimates


def _score_source(
    protocol: DatasetProtocol,
    split: str,
    sequences: list[Sequence3D],
    source: _EstimateSource,
    meshes: list[SavedArrays],
    progress: Progress,
) -> Evaluation:
    videos, scorer = defaultdict(list), PoseScorer3D(protocol, sequences, source.measured)
    for sequence in sequences:
        videos[sequence.shot].append(sequence)
    seconds = 0.0
    for done, people in enumerate(videos.values()):
        progress("Evaluating", done, len(videos))
        started = time.perf_counter()
        estimates = source.estimate(people)
        seconds += time.perf_counter() - started
        for person, estimate in zip(people, estimates, strict=True):
            scorer.add(person, estimate, _vertex_errors(meshes, person, estimate) if meshes else None)
    ground_truth = list(source.ground_truth)
    if protocol.rescaled_bones:
        ground_truth.append("For 3DPCK, bones are given their true lengths.")
    result = scorer.evaluation(split, ground_truth, source.notes, source.voxelpose.metrics(), VoxelPoseScorer.METHOD)
    return with_costs(result, source.networks, source.frames, seconds) if source.networks else result


def _vertex_errors(meshes: list[SavedArrays], person: Sequence3D, estimate: PoseEstimate3D | None) -> np.ndarray:
    joints = tuple(joint for joint in person.skeleton.joints if estimate is None or joint in estimate.joints)
    truth = select_joints(person.positions, person.skeleton.joints, joints)
    predicted = (
        np.nan * truth if estimate is None else select_joints(estimate.at(person.frames), estimate.joints, joints)
    )
    return meshes[0].vertex_errors(meshes[1], person, root_position(predicted, joints), root_position(truth, joints))
