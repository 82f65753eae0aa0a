"""Tunes a lifter to a user's own videos, which have no 3D labels.

The 2D tracks in a user's videos, and random stretches of them.
"""

import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import onnx
import torch

from kinetrace.batch import discovery
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S
from kinetrace.core.options import Device, PathLike, Progress, no_progress
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.sets3d import cmu
from kinetrace.evaluate.sets3d.cmu import FULL_RATE_MIN_FPS, CmuClip
from kinetrace.formats.capture import capture_npz
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.features import (
    FEATURE_COUNT,
    INPUT_SKELETON,
    LIFTER_FPS,
    encode,
    interleave_xy,
    mirror_points,
    resample_track,
)
from kinetrace.lift.lifter import DEFAULT_WEIGHTS
from kinetrace.lift.preprocessing import lifter_inputs
from kinetrace.pipeline import single_view
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.train.checkpoint import fingerprint_arrays
from kinetrace.train.history import TrainingHistory
from kinetrace.train.lifters.keypoint_simulator import KeypointSimulator, SimulatedBatchSampler
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.lifters.networks.base import fold_batch_norm, masked_mean, mpjpe_loss
from kinetrace.train.lifters.networks.temporal import TemporalLifter
from kinetrace.train.lifters.recipe import ADAPTATION_SCHEDULE, LifterRecipe
from kinetrace.train.lifters.tasks import SemiSupervisedSampler, mean_bone_lengths, split_batch
from kinetrace.train.lifters.training import write_lifter
from kinetrace.train.lifters.windows import window_rows
from kinetrace.train.onnx_export import require_output
from kinetrace.train.schedule import Schedule
from kinetrace.train.trainer import Batch, BatchSampler, fit, require_device, to_tensors

_BATCH_SIZE, _VALIDATION_BATCH_SIZE = 16, 32
_REPROJECTION_WEIGHT = (
    0.3  # a 2D model's errors are as large as the lifter's, so its word counts for less than a label's
)
_OUTLIER_SCALE_M = 0.04  # metres, past which a keypoint is more likely wrong than the lifter is
_INPUT_LIMB_JOINTS, _BODY_LIMB_JOINTS = INPUT_SKELETON.indices(LIMB_JOINTS), BODY.indices(LIMB_JOINTS)


def adapt_lifter(
    videos: Sequence[PathLike],
    output: PathLike,
    motion: PathLike | None = None,
    schedule: Schedule = ADAPTATION_SCHEDULE,
    *,
    progress: Progress = no_progress,
    **options: Unpack[CaptureKeywords],
) -> TrainingHistory:
    """Writes a copy of the shipped lifter, or of `lifter`, tuned so that its poses project onto these people.

    Args:
        videos: videos, keypoint files or captures, or folders of them. `options` are those of `kinetrace.capture`.
        motion: a motion set to go on learning from meanwhile. Without one, the videos' own motion is filmed from
            new directions, and the lifter is held to the answers that it gave for that before.

    Raises:
        InputError: a file cannot be used, or nobody is in view for long enough.
    """
    given, output = CaptureOptions.from_keywords(**options), Path(output)
    device: Device = given.device
    original = given.lifter or DEFAULT_WEIGHTS
    if not isinstance(original, Path):
        raise InputError(f"{original}: only a lifter's file can be adapted.")
    require_output(output)
    if output.resolve() == original.resolve():
        raise InputError(f"{output}: this is the lifter to adapt, which would be lost. Choose another -o.")
    require_device(device)
    start = OnnxLifterBackend(original)
    recipe, network = _load_network(original, start)
    tracks = read_tracks([Path(video) for video in videos], given, progress)
    clips = cmu.read_clips(Path(motion), "train") if motion else [track.lift_to_clip(start) for track in tracks]
    small = replace(recipe, batch=_BATCH_SIZE)
    footage = UnlabelledSampler(tracks, small)
    held = UnlabelledSampler(tracks, replace(recipe, batch=_VALIDATION_BATCH_SIZE))(np.random.default_rng(0))
    lesson = _AdaptationTask(
        network,
        SemiSupervisedSampler(SimulatedBatchSampler(MotionSampler(clips), KeypointSimulator(), small), footage),
        held,
        None if motion else copy.deepcopy(network).requires_grad_(False),
    )
    settings = {"lifter": start.sha256, "frames": len(footage), "clips": len(clips)}
    data = fingerprint_arrays([*(track.points for track in tracks), *(clip.positions for clip in clips if motion)])

    def write(history: TrainingHistory) -> None:
        about = {"adapted": json.dumps(settings | asdict(replace(schedule, steps=history.steps)))}
        write_lifter(network, start.spec, recipe, output, about | {"credit": start.metadata.get("credit", "")})

    return fit(lesson, schedule, output, {**settings, "data": data}, write, device, progress)


@dataclass(frozen=True)
class _AdaptationTask:
    network: TemporalLifter
    sampler: BatchSampler
    validation_batch: dict[str, np.ndarray]
    teacher: TemporalLifter | None

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        labelled, unlabelled, both = split_batch(batch)
        known, poses = self.network.predict(both).chunk(2)
        if self.teacher:
            labelled["truth"] = self.teacher.to(known.device).predict(labelled)
        lengths = mean_bone_lengths(BODY, known.detach(), labelled) - mean_bone_lengths(BODY, poses, unlabelled)
        reprojection = _REPROJECTION_WEIGHT * self._reprojection(poses, unlabelled)
        return {"mpjpe": mpjpe_loss(known, labelled), "reprojection": reprojection, "bones": lengths.abs().mean()}

    def validate(self) -> dict[str, float]:
        batch = to_tensors(self.validation_batch, self.network)
        return {"reprojection_mm": 1000 * self._reprojection(self.network.predict(batch), batch).item()}

    def _reprojection(self, poses: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Metres between the limbs' keypoints and the poses, at the best shift and scale: the lens is unknown."""
        trust = batch["confidence"][..., _INPUT_LIMB_JOINTS, None] ** 2
        trust = trust / trust.mean(dim=2, keepdim=True).clamp(min=1e-6)
        flat, seen = (
            points - (points * trust).mean(dim=2, keepdim=True)
            for points in (poses[:, :, _BODY_LIMB_JOINTS, :2], batch["points"][:, :, _INPUT_LIMB_JOINTS])
        )
        size, seen_size = ((trust * points**2).sum(dim=(2, 3), keepdim=True) + 1e-9 for points in (flat, seen))
        misses = (flat - seen * (size / seen_size).sqrt()).norm(dim=-1, keepdim=True)
        return masked_mean(_OUTLIER_SCALE_M * torch.tanh(misses / _OUTLIER_SCALE_M) * trust, batch)


def _load_network(path: Path, start: OnnxLifterBackend) -> tuple[LifterRecipe, TemporalLifter]:
    if start.spec.encoding != "body":
        raise InputError(f"{path}: only a lifter of the shipped kind can be adapted, and this has a paper's --arch.")
    try:
        recipe = LifterRecipe(**json.loads(start.metadata["recipe"]) | {"schedule": Schedule()})
        network = TemporalLifter(FEATURE_COUNT, len(BODY), recipe)
        stored = {t.name.removesuffix(".half"): t for t in onnx.load(path, load_external_data=False).graph.initializer}
        names = fold_batch_norm(network).state_dict()
        network.load_state_dict({name: torch.tensor(onnx.numpy_helper.to_array(stored[name])) for name in names})
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: its weights are not as `kinetrace train lifter` wrote them.") from error
    return recipe, network


_MIN_TRACK_S = 1.0
_CAMERA_TO_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)  # from a level camera's axes to Z up


@dataclass(frozen=True, eq=False)
class UnlabelledTrack:
    """(T, J) complex pixels of `INPUT_SKELETON` at the lifter's rate, and their confidence."""

    points: np.ndarray
    confidence: np.ndarray

    def lift_to_clip(self, network: OnnxLifterBackend) -> CmuClip:
        """What the network makes of it, as if that had been recorded."""
        poses = network.predict_track(self.points, self.confidence, np.arange(len(self.points)) / LIFTER_FPS, flip=True)
        return CmuClip("", (poses @ _CAMERA_TO_Z_UP).astype(np.float32), FULL_RATE_MIN_FPS)


def read_tracks(sources: Sequence[Path], options: CaptureOptions, progress: Progress) -> list[UnlabelledTrack]:
    tracks = [
        track for keypoints in _read_keypoints(sources, options, progress) for track in _continuous_tracks(keypoints)
    ]
    if not tracks:
        names = ", ".join(map(str, sources)) or "--adapt"
        raise InputError(
            f"{names}: nobody is in view here for {_MIN_TRACK_S:g} s, so there is nothing to adapt to. "
            "Give videos, or their keypoints or captures; photos and 3D motion files have no 2D track."
        )
    return tracks


def _read_keypoints(sources: Sequence[Path], options: CaptureOptions, progress: Progress) -> Iterator[Keypoints]:
    for source in sources:
        for capture in _read_captures(source, options, progress):
            yield from (view for person in capture.people for view in person.views)


def _read_captures(source: Path, options: CaptureOptions, progress: Progress) -> Iterator[CaptureData]:
    """A folder's captures at any depth, and those of its recordings that none of them was made from."""
    known: set[Path] = set()
    stored = sorted(source.rglob(capture_npz.FILENAME)) or list(filter(None, [capture_npz.find(source)]))
    for capture in map(capture_npz.read, stored):
        known |= {Path(view.source).resolve() for view in capture.views}
        yield capture
    photo_sequences = options.fps is not None
    if stored and not (source.is_dir() and any(discovery.find_recordings(source, photo_sequences))):
        return
    for job in discovery.find_inputs([source], Path(), photo_sequences):
        if job.source.resolve() not in known:
            yield single_view.capture_view(job.source, options, progress)


def _continuous_tracks(keypoints: Keypoints) -> Iterator[UnlabelledTrack]:
    breaks = np.flatnonzero(np.diff(keypoints.times) > MAX_FILLED_GAP_S) + 1
    for spell in map(keypoints.take, np.split(np.arange(len(keypoints.times)), breaks)):
        if len(spell.times) and np.ptp(spell.times) >= _MIN_TRACK_S:
            points, confidence = lifter_inputs(spell, spell.frames)
            grid = np.arange(spell.times[0], spell.times[-1], 1 / LIFTER_FPS)
            if confidence.any(axis=1).mean() > 0.5:
                yield UnlabelledTrack(*resample_track(points @ [1, 1j], confidence, spell.times, grid))


class UnlabelledSampler:
    """Called with a generator, gives `features`, and the targets' (N, K, J, 2) `points`, `confidence` and `weights`."""

    def __init__(self, tracks: Sequence[UnlabelledTrack], recipe: LifterRecipe) -> None:
        self._recipe, self._ends = recipe, np.cumsum([0, *(len(track.points) for track in tracks)])
        self._points = np.concatenate([track.points for track in tracks]).astype(np.complex64)
        self._confidence = np.concatenate([track.confidence for track in tracks]).astype(np.float32)

    def __len__(self) -> int:
        return len(self._points)

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        recipe = self._recipe
        _, rows, inside = window_rows(rng.integers(len(self), size=recipe.batch), self._ends, recipe)
        points, confidence = self._points[rows], self._confidence[rows] * inside[..., None]
        points[::2], confidence[::2] = (
            mirror_points(points[::2], INPUT_SKELETON),
            confidence[::2, :, INPUT_SKELETON.mirror],
        )
        targets = recipe.target_frames
        return {
            "features": encode(points, confidence, recipe.causal),
            "points": interleave_xy(points[:, targets, :, None]),
            "confidence": confidence[:, targets].copy(),
            "weights": confidence[:, targets].any(axis=2).astype(np.float32),
        }
