"""Fine-tunes a lifter on a user's own videos, by reprojection and without 3D labels."""

import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import torch

from kinetrace.batch import discovery
from kinetrace.core.camera import Camera
from kinetrace.core.capture import CaptureData, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S
from kinetrace.core.options import Device, PathLike, Progress, no_progress
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton
from kinetrace.evaluate import cmu
from kinetrace.evaluate.cmu import FULL_RATE_MIN_FPS, CmuClip
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.output_folder import is_in_backup
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.features import (
    INPUT_SKELETON,
    LIFTER_FPS,
    TrackContext,
    encode,
    interleave_xy,
    mirror_points,
    resample_track,
)
from kinetrace.lift.keypoint_offsets import has_offset_model, remove_offsets
from kinetrace.lift.lifter import DEFAULT_WEIGHTS, find_weights, to_virtual_camera
from kinetrace.lift.preprocessing import lifter_inputs, to_body_joints
from kinetrace.pipeline import single_view
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.train.checkpoint import fingerprint_arrays
from kinetrace.train.history import TrainingHistory
from kinetrace.train.lifters.keypoint_simulator import KeypointSimulator, SimulatedBatchSampler
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.lifters.networks.base import masked_mean, mpjpe_loss
from kinetrace.train.lifters.networks.temporal import TemporalLifter
from kinetrace.train.lifters.recipe import ADAPTATION_SCHEDULE, LifterRecipe
from kinetrace.train.lifters.static_calibration import calibrate_subjects
from kinetrace.train.lifters.tasks import SemiSupervisedSampler, mean_bone_lengths, split_batch
from kinetrace.train.lifters.training import load_body_lifter, write_lifter
from kinetrace.train.lifters.windows import window_rows
from kinetrace.train.onnx_export import require_output
from kinetrace.train.schedule import Schedule
from kinetrace.train.trainer import Batch, BatchSampler, fit, require_device, to_tensors

_BATCH_SIZE, _VALIDATION_BATCH_SIZE = 16, 32
_REPROJECTION_WEIGHT = 0.3  # a 2D model's errors are as large as the lifter's, so keypoints count for less than labels
_OUTLIER_SCALE_M = 0.04  # beyond this error, the keypoint is more likely to be wrong than the lifter
_INPUT_LIMB_JOINTS, _BODY_LIMB_JOINTS = INPUT_SKELETON.indices(LIMB_JOINTS), BODY.indices(LIMB_JOINTS)
_LIMBS = Skeleton(LIMB_JOINTS)
_MIN_TRACK_S = 1.0
_CAMERA_TO_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)  # for a level camera


def adapt_lifter(
    videos: Sequence[PathLike],
    output: PathLike,
    motion: PathLike | None = None,
    schedule: Schedule = ADAPTATION_SCHEDULE,
    *,
    progress: Progress = no_progress,
    **options: Unpack[CaptureKeywords],
) -> TrainingHistory:
    """Writes a copy of the shipped lifter, or of `lifter`, fine-tuned so that its poses reproject onto these people.

    Args:
        videos: videos, keypoint files or captures, or folders of them. `options` are those of `kinetrace.capture`.
        motion: a motion dataset to keep training on at the same time. Without one, the motion lifted from the videos is
            projected into new views, and the original lifter's outputs on those serve as labels.

    Raises:
        InputError: a file cannot be used, or nobody is in view for long enough.
    """
    config, output = CaptureOptions.from_keywords(**options), Path(output)
    device: Device = config.device
    original = config.lifter or DEFAULT_WEIGHTS
    if not isinstance(original, Path):
        raise InputError(f"{original}: only a lifter that is stored in an ONNX file can be adapted.")
    original = find_weights(original)
    require_output(output)
    if output.resolve() == original.resolve():
        raise InputError(f"{output}: this is the lifter to adapt, which would be lost. Choose another `output`.")
    require_device(device)
    pretrained = OnnxLifterBackend(original)
    recipe, network = load_body_lifter(original, pretrained)
    tracks = read_tracks([Path(video) for video in videos], config, progress, recipe.context)
    if recipe.context:
        tracks = [track.without_offsets(pretrained) for track in tracks]
    clips = cmu.read_clips(Path(motion), "train") if motion else [track.lift_to_clip(pretrained) for track in tracks]
    if motion and recipe.context:  # as in the lifter's own training
        clips = calibrate_subjects(clips)
    batch_recipe = replace(recipe, batch=_BATCH_SIZE)
    unlabelled = UnlabelledSampler(tracks, batch_recipe)
    labelled = SimulatedBatchSampler(MotionSampler(clips), KeypointSimulator(), batch_recipe)
    validation = UnlabelledSampler(tracks, replace(recipe, batch=_VALIDATION_BATCH_SIZE))(np.random.default_rng(0))
    teacher = None if motion else copy.deepcopy(network).requires_grad_(False)
    task = _AdaptationTask(network, SemiSupervisedSampler(labelled, unlabelled), validation, teacher)
    settings = {"lifter": pretrained.sha256, "frames": len(unlabelled), "clips": len(clips)}
    data = fingerprint_arrays([*(track.points for track in tracks), *(clip.positions for clip in clips if motion)])

    def write(history: TrainingHistory) -> None:
        metadata = {"adapted": json.dumps(settings | asdict(replace(schedule, steps=history.steps)))}
        metadata["credit"] = pretrained.metadata.get("credit", "")
        write_lifter(network, pretrained.spec, recipe, output, metadata)

    return fit(task, schedule, output, {**settings, "data": data}, write, device, progress)


@dataclass(frozen=True)
class _AdaptationTask:
    """Supervised and reprojection losses. If there is a `teacher`, its outputs replace the labels."""

    network: TemporalLifter
    sampler: BatchSampler
    validation_batch: dict[str, np.ndarray]
    teacher: TemporalLifter | None

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        labelled, unlabelled, combined = split_batch(batch)
        labelled_poses, poses = self.network.predict(combined).chunk(2)
        if self.teacher:
            labelled["truth"] = self.teacher.to(labelled_poses.device).predict(labelled)
        labelled_lengths = mean_bone_lengths(BODY, labelled_poses.detach(), labelled)
        length_errors = labelled_lengths - mean_bone_lengths(BODY, poses, unlabelled)
        reprojection = _REPROJECTION_WEIGHT * self._reprojection(poses, unlabelled)
        return {
            "mpjpe": mpjpe_loss(labelled_poses, labelled),
            "reprojection": reprojection,
            "bones": length_errors.abs().mean(),
        }

    def validate(self) -> dict[str, float]:
        batch = to_tensors(self.validation_batch, self.network)
        return {"reprojection_mm": 1000 * self._reprojection(self.network.predict(batch), batch).item()}

    def _reprojection(self, poses: torch.Tensor, batch: Batch) -> torch.Tensor:
        """The robust reprojection error of the limb joints in metres, after aligning position and scale.

        The alignment stands in for the unknown intrinsics.
        """
        weights = batch["confidence"][..., None] ** 2
        weights = weights / weights.mean(dim=2, keepdim=True).clamp(min=1e-6)
        projected, observed = (
            points - (points * weights).mean(dim=2, keepdim=True)
            for points in (poses[:, :, _BODY_LIMB_JOINTS, :2], batch["points"])
        )
        size, observed_size = (
            (weights * points**2).sum(dim=(2, 3), keepdim=True) + 1e-9 for points in (projected, observed)
        )
        errors = (projected - observed * (size / observed_size).sqrt()).norm(dim=-1, keepdim=True)
        return masked_mean(_OUTLIER_SCALE_M * torch.tanh(errors / _OUTLIER_SCALE_M) * weights, batch)


@dataclass(frozen=True, eq=False)
class UnlabelledTrack:
    """One person's 2D track at `LIFTER_FPS`. Points are complex pixels (x + iy).

    Attributes:
        points, confidence: (T, J) keypoints of `INPUT_SKELETON`, which are the lifter's input.
        targets: (T, L) points onto which the lifted `LIMB_JOINTS` should reproject.
    """

    points: np.ndarray
    confidence: np.ndarray
    targets: np.ndarray
    context: TrackContext

    def without_offsets(self, network: OnnxLifterBackend) -> "UnlabelledTrack":
        """Moves BlazePose's targets onto the joint centres. Otherwise adaptation would undo the lifter's correction."""
        if not self.context.blazepose:
            return self
        pixels, confidence = to_body_joints(interleave_xy(self.points[..., None]), self.confidence)
        centres = remove_offsets(pixels, confidence, self._lift(network))
        return replace(self, targets=centres[:, _BODY_LIMB_JOINTS] @ [1, 1j])

    def lift_to_clip(self, network: OnnxLifterBackend) -> CmuClip:
        """Lifts the track to 3D, as a clip that can stand in for motion capture."""
        return CmuClip("", (self._lift(network) @ _CAMERA_TO_Z_UP).astype(np.float32), FULL_RATE_MIN_FPS)

    def _lift(self, network: OnnxLifterBackend) -> np.ndarray:
        times = np.arange(len(self.points)) / LIFTER_FPS
        return network.predict_track(self.points, self.confidence, times, True, self.context)


def read_tracks(
    sources: Sequence[Path], options: CaptureOptions, progress: Progress, use_cameras: bool = True
) -> list[UnlabelledTrack]:
    """With `use_cameras`, the points allow for perspective, as `Lifter.lift` does for a lifter that has context."""
    tracks = [
        track
        for keypoints, camera in _read_keypoints(sources, options, progress)
        for track in _continuous_tracks(keypoints, camera if use_cameras else None)
    ]
    if not tracks:
        names = ", ".join(map(str, sources)) or "the input"
        raise InputError(
            f"{names}: nobody is in view here for {_MIN_TRACK_S:g} s, so there is nothing to adapt to. "
            "Give videos, or their keypoints or captures; photos and 3D motion files have no 2D track."
        )
    return tracks


def _read_keypoints(
    sources: Sequence[Path], options: CaptureOptions, progress: Progress
) -> Iterator[tuple[Keypoints, Camera | None]]:
    """Yields each person's keypoints in each view, with that view's camera."""
    for source in sources:
        for capture in _read_captures(source, options, progress):
            for person in capture.people:
                yield from zip(person.views, map(_usable_camera, capture.views), strict=True)


def _usable_camera(view: View) -> Camera | None:
    """A keypoint file's assumed camera says nothing of the perspective."""
    return None if view.camera is None or (view.kind == "keypoints" and view.camera.assumed) else view.camera


def _read_captures(source: Path, options: CaptureOptions, progress: Progress) -> Iterator[CaptureData]:
    """Yields the captures in a folder at any depth, and then processes the recordings that have no capture."""
    captured: set[Path] = set()
    current = (path for path in source.rglob(capture_npz.FILENAME) if not is_in_backup(path, source))
    stored = sorted(current) or list(filter(None, [capture_npz.find(source)]))
    for capture in map(capture_npz.read, stored):
        captured |= {Path(view.source).resolve() for view in capture.views}
        yield capture
    photo_sequences = options.fps is not None
    if stored and not (source.is_dir() and any(discovery.find_recordings(source, photo_sequences))):
        return
    for job in discovery.find_inputs([source], Path(), photo_sequences):
        if job.source.resolve() not in captured:
            yield single_view.capture_view(job.source, options, progress)


def _continuous_tracks(keypoints: Keypoints, camera: Camera | None) -> Iterator[UnlabelledTrack]:
    context = TrackContext(has_offset_model(keypoints.skeleton), camera.matrix[0, 0] if camera else np.inf)
    breaks = np.flatnonzero(np.diff(keypoints.times) > MAX_FILLED_GAP_S) + 1
    for segment in map(keypoints.take, np.split(np.arange(len(keypoints.times)), breaks)):
        if len(segment.times) and np.ptp(segment.times) >= _MIN_TRACK_S:
            points, confidence = lifter_inputs(segment, segment.frames)
            if camera:
                detected = confidence[..., None] > 0
                centres = (points * detected).sum(axis=1) / np.maximum(detected.sum(axis=1), 1)
                points = to_virtual_camera(points, centres, camera)
            grid = np.arange(segment.times[0], segment.times[-1], 1 / LIFTER_FPS)
            if confidence.any(axis=1).mean() > 0.5:
                points, confidence = resample_track(points @ [1, 1j], confidence, segment.times, grid)
                yield UnlabelledTrack(points, confidence, points[:, _INPUT_LIMB_JOINTS], context)


class UnlabelledSampler:
    """Samples random windows of the tracks, half of them mirrored.

    A batch has `features`, and for the target frames the limb joints' (N, K, L, 2) `points`, `confidence` and
    `weights`.
    """

    def __init__(self, tracks: Sequence[UnlabelledTrack], recipe: LifterRecipe) -> None:
        self._recipe, self._ends = recipe, np.cumsum([0, *(len(track.points) for track in tracks)])
        self._points = np.concatenate([track.points for track in tracks]).astype(np.complex64)
        self._confidence = np.concatenate([track.confidence for track in tracks]).astype(np.float32)
        self._targets = np.concatenate([track.targets for track in tracks]).astype(np.complex64)
        self._contexts = [np.array(values) for values in zip(*(track.context for track in tracks), strict=True)]

    def __len__(self) -> int:
        return len(self._points)

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        recipe = self._recipe
        tracks, rows, inside = window_rows(rng.integers(len(self), size=recipe.batch), self._ends, recipe)
        points, confidence = self._points[rows], self._confidence[rows] * inside[..., None]
        points[::2] = mirror_points(points[::2], INPUT_SKELETON)
        confidence[::2] = confidence[::2, :, INPUT_SKELETON.mirror]
        targets = self._targets[rows[:, recipe.target_frames]]
        targets[::2] = mirror_points(targets[::2], _LIMBS)
        context = TrackContext(*(values[tracks] for values in self._contexts)) if recipe.context else None
        return {
            "features": encode(points, confidence, recipe.causal, context),
            "points": interleave_xy(targets[..., None]),
            "confidence": confidence[:, recipe.target_frames, _INPUT_LIMB_JOINTS],
            "weights": confidence[:, recipe.target_frames].any(axis=2).astype(np.float32),
        }
