"""The scenes on which camera-IMU fusion is evaluated. They are fixed, so that results stay comparable."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.sensors import LIMBS, Sensor
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.evaluate import cmu
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.evaluate.simulation.keypoint_noise import OcclusionConfig, add_occlusions
from kinetrace.evaluate.simulation.virtual_imus import ImuNoise, SimulatedImus, simulate_imus
from kinetrace.rig.view import CameraView

RATE = 30.0
OCCLUDED = OcclusionConfig()
_MIN_CLIP_FRAMES, _MAX_CLIP_FRAMES = 150, 450
_MAX_SENSOR_LEAD_FRAMES = 30  # The sensors start up to this much earlier than the cameras.
_DEFAULT_IMU_NOISE = ImuNoise()


@dataclass(frozen=True, eq=False)
class ImuScene:
    """One take, as cameras and IMUs observed it.

    Attributes:
        truth: (T, J, 3) metres of `BODY`, at the frames of the first view.
        sensor_truth: the true calibration of simulated sensors; None for real ones.
    """

    name: str
    truth: np.ndarray
    views: list[CameraView]
    sensors: list[Sensor]
    sensor_truth: SimulatedImus | None = None


def read_full_rate_clips(folder: Path, split: str) -> list[cmu.CmuClip]:
    """Reads the CMU clips that have segment orientations and last at least 5 s."""
    clips = cmu.read_clips(folder, split)
    clips = [clip for clip in clips if clip.orientations is not None and len(clip.positions) >= _MIN_CLIP_FRAMES]
    if not clips:
        raise InputError(
            f"{folder}: no clip of the split {split!r} has orientations and lasts 5 s. See docs/guides/imus.md."
        )
    return clips


def simulate_scene(
    clip: cmu.CmuClip,
    cameras: int,
    seed: int,
    occlusion: OcclusionConfig = OCCLUDED,
    sensor_segments: Sequence[str] = LIMBS,
    imu_noise: ImuNoise = _DEFAULT_IMU_NOISE,
) -> ImuScene:
    """Simulates the first 15 s of a clip. The sensors are shuffled, so any of them may be the one to slip."""
    rng = np.random.default_rng([seed, 0])
    lead_frames, segments = int(rng.integers(_MAX_SENSOR_LEAD_FRAMES)), segment_rotations(clip)
    truth = clip.positions[lead_frames:_MAX_CLIP_FRAMES].astype(float)
    times = np.arange(-lead_frames, len(truth)) / RATE
    rotations = {str(name): segments[name][:_MAX_CLIP_FRAMES] for name in rng.permutation(sensor_segments)}
    imus = simulate_imus(rotations, times, rng, imu_noise)
    return ImuScene(clip.name, truth, simulate_views(truth, RATE, cameras, seed, occlusion), imus.sensors, imus)


def simulate_views(
    truth: np.ndarray, rate: float, cameras: int, seed: int, occlusion: OcclusionConfig
) -> list[CameraView]:
    """Simulates the keypoints from cameras placed around (T, J, 3) metres of `BODY`."""
    rng, frames = np.random.default_rng([seed, 1]), np.arange(len(truth))
    stature, rig = estimate_stature(estimate_offsets(truth)), virtual_cameras.place_rig(truth, cameras, rng)
    tracks = [
        virtual_cameras.simulate_keypoints(truth, frames / rate, camera, stature, rng, virtual_cameras.KeypointNoise())
        for camera in rig
    ]
    return [
        CameraView(f"cam{n + 1}", camera, frames, frames / rate, (track,))
        for n, (camera, track) in enumerate(zip(rig, add_occlusions(tracks, occlusion, rng), strict=True))
    ]


def segment_rotations(clip: cmu.CmuClip) -> dict[str, np.ndarray]:
    """Returns each segment's (T, 3, 3) rotations to the world.

    Limbs use kinetrace's segment axes: Z points up the bone, and Y along the hinge of the knee or elbow.
    """
    assert clip.orientations is not None
    positions = dict(zip(BODY.joints, clip.positions.astype(float).swapaxes(0, 1), strict=True))
    segments = dict(zip(cmu.SEGMENTS, clip.orientations.astype(float).swapaxes(0, 1), strict=True))
    for side in SIDES:
        for parts, joints, sign in (
            (("upper_arm", "forearm"), ("shoulder", "elbow", "wrist"), -1),
            (("thigh", "shank"), ("hip", "knee", "ankle"), 1),
        ):
            ups = unit_vector(-np.diff([positions[f"{side}_{joint}"] for joint in joints], axis=0))
            hinge = sign * np.cross(*ups)
            for part, up in zip(parts, ups, strict=True):
                rotations = segments[f"{side}_{part}"]
                axes = frame_from_axes(*(np.einsum("tij,ti->j", rotations, axis) for axis in (hinge, up)))
                segments[f"{side}_{part}"] = rotations @ axes
    return segments
