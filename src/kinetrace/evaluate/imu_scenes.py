"""The scenes on which cameras with IMUs are measured. They are fixed, so that figures stay comparable."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.body.shape import measured_offsets, stature_of
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import frame_from_axes, unit
from kinetrace.core.sensors import LIMBS, Sensor
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.evaluate import cmu, simulator
from kinetrace.evaluate.occlusion import Occlusion, occluded
from kinetrace.evaluate.virtual_imus import SensorFaults, Strapped, strap_on
from kinetrace.rig.sight import Sight

RATE = 30.0
CLEAN, OCCLUDED, BLOCKED = Occlusion(0, 0), Occlusion(), Occlusion(blocked=0.1)
_SHORTEST, _LONGEST = 150, 450  # frames of a clip
_HEAD_START = 30  # frames, at most, for which the sensors run before the cameras
_SOUND = SensorFaults()


@dataclass(frozen=True, eq=False)
class Scene:
    """`truth` is (T, J, 3) metres of `BODY` at the first sight's frames. `strapped` is None for real sensors."""

    name: str
    truth: np.ndarray
    sights: list[Sight]
    sensors: list[Sensor]
    strapped: Strapped | None = None


def full_rate_clips(folder: Path, split: str) -> list[cmu.Clip]:
    """Those of 5 s or more that have orientations."""
    clips = [c for c in cmu.read_clips(folder, split) if c.orientations is not None and len(c.positions) >= _SHORTEST]
    if not clips:
        raise InputError(f"{folder}: no clip of the split `{split}` has orientations and lasts 5 s. See docs/imu.md.")
    return clips


def simulated(
    clip: cmu.Clip,
    cameras: int,
    seed: int,
    occlusion: Occlusion = OCCLUDED,
    worn: Sequence[str] = LIMBS,
    faults: SensorFaults = _SOUND,
) -> Scene:
    """The clip's first 15 s. The sensors are in a random order, so that any of them may be the one that slips."""
    rng = np.random.default_rng([seed, 0])
    cut, segments = int(rng.integers(_HEAD_START)), _segments(clip)
    truth = clip.positions[cut:_LONGEST].astype(float)
    times = np.arange(-cut, len(truth)) / RATE
    strapped = strap_on({str(name): segments[name][:_LONGEST] for name in rng.permutation(worn)}, times, rng, faults)
    return Scene(clip.name, truth, filmed(truth, RATE, cameras, seed, occlusion), strapped.sensors, strapped)


def filmed(truth: np.ndarray, rate: float, cameras: int, seed: int, occlusion: Occlusion) -> list[Sight]:
    """What cameras round (T, J, 3) metres of `BODY` would report."""
    rng, frames = np.random.default_rng([seed, 1]), np.arange(len(truth))
    stature, rig = stature_of(measured_offsets(truth)), simulator.place_rig(truth, cameras, rng)
    tracks = [simulator.film(truth, frames / rate, camera, stature, rng, simulator.Faults()) for camera in rig]
    return [
        Sight(f"cam{n + 1}", camera, frames, frames / rate, (track,))
        for n, (camera, track) in enumerate(zip(rig, occluded(tracks, occlusion, rng), strict=True))
    ]


def _segments(clip: cmu.Clip) -> dict[str, np.ndarray]:
    """(T, 3, 3) rotations by name. A limb's are in our axes: Z up the bone, and Y along the knee's or elbow's hinge."""
    assert clip.orientations is not None
    at = dict(zip(BODY.joints, clip.positions.astype(float).swapaxes(0, 1), strict=True))
    segments = dict(zip(cmu.SEGMENTS, clip.orientations.astype(float).swapaxes(0, 1), strict=True))
    for side in SIDES:
        for parts, joints, sign in (
            (("upper_arm", "forearm"), ("shoulder", "elbow", "wrist"), -1),
            (("thigh", "shank"), ("hip", "knee", "ankle"), 1),
        ):
            ups = unit(-np.diff([at[f"{side}_{joint}"] for joint in joints], axis=0))
            hinge = sign * np.cross(*ups)
            for part, up in zip(parts, ups, strict=True):
                own = segments[f"{side}_{part}"]
                axes = frame_from_axes(*(np.einsum("tij,ti->j", own, axis) for axis in (hinge, up)))
                segments[f"{side}_{part}"] = own @ axes
    return segments
