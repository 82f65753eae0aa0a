"""Known motion filmed by known cameras, as the keypoint files that `fuse` reads."""

import numpy as np

from kinetrace.core.skeleton import BODY
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.formats.capture.csv_writer import write_keypoints
from support.dances import dance

STATURE = 1.8
_FEET = BODY.indices(("left_heel", "right_heel", "left_toe", "right_toe"))


def wandering(times, seed=0):
    """(T, J, 3) metres of a dance that moves about a floor at Z = 0."""
    positions = dance(seed, times)
    positions = positions - positions[:, _FEET].mean(axis=1, keepdims=True) * [1, 1, 0]
    positions[..., 2] -= positions[:, _FEET, 2].min(axis=1, keepdims=True) - 0.02
    return positions + np.column_stack([np.sin(0.5 * times + seed), np.cos(0.7 * times), 0 * times])[:, None] * 0.6


def cameras_around(count, seed=0):
    return virtual_cameras.place_rig(wandering(np.arange(0, 10, 0.1)), count, np.random.default_rng(seed))


def write_view(path, camera, start=0.0, seconds=5.0, rate=30, motion=wandering, noise=0.004):
    """Writes a file like `keypoints2d.csv`, on a clock that reads 0 when the motion's time is `start`."""
    times = np.arange(round(seconds * rate)) / rate
    rng = np.random.default_rng(round(abs(1000 * camera.centre[0])))
    keypoints = virtual_cameras.simulate_keypoints(
        motion(times + start), times, camera, STATURE, rng, virtual_cameras.KeypointNoise(noise, noise)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_keypoints(path, {1: keypoints})
    return path
