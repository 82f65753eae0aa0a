"""IMUs with no camera, on real sensors. Errors are for the 12 limb joints, on every frame."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinetrace
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.imu_ablation import SEED, fit_from_cameras, scene_with_simulated_cameras
from kinetrace.evaluate.sets3d import totalcapture
from kinetrace.formats.imu import read_sensors
from kinetrace.rig.imu.fusion import fuse_sensors
from kinetrace.rig.maps.methods import HeatmapMethod

_LIMBS = BODY.indices(LIMB_JOINTS)
_HIDDEN_SPANS_S = ((8, 13), (20, 25), (32, 37), (44, 47))


def _about_pelvis(positions: np.ndarray) -> np.ndarray:
    return positions[:, _LIMBS] - positions[:, :1]


def _mean_mm(estimate: np.ndarray, truth: np.ndarray) -> float:
    return 1000 * float(np.linalg.norm(estimate - truth, axis=-1).mean())


def _find_take(data: Path) -> totalcapture.TotalCaptureTake:
    return totalcapture.find_takes(data / "imu" / "totalcapture_s5_acting3")[0]


def standing_start(data: Path) -> Iterator[str]:
    """The sensors cannot know the laboratory's axes, so one rotation about the vertical aligns the whole take."""
    take = _find_take(data)
    truth = totalcapture.read_truth(take.truth)
    for height in (None, round(estimate_stature(estimate_offsets(truth)), 2)):
        motion = kinetrace.capture(take.sensors, height=height).people[0].motion
        ours, theirs = _about_pelvis(motion.positions), _about_pelvis(truth[motion.frames])
        heading = np.angle((theirs @ [1, 1j, 0] * (ours @ [1, -1j, 0])).sum())
        error = _mean_mm(ours @ rotation_from_vector(np.array([0, 0, heading])).T, theirs)
        yield f"TotalCapture, {len(motion.frames)} of {len(truth)} frames, height {height}: {error:.1f} mm"


def out_of_view(data: Path) -> Iterator[str]:
    """TotalCapture's sensors, with two simulated cameras that both lose the person four times."""
    take = _find_take(data)
    scene = scene_with_simulated_cameras(take, 2, SEED)
    frames, times = scene.views[0].frames, scene.views[0].times
    hidden = np.any([(times >= start) & (times < end) for start, end in _HIDDEN_SPANS_S], axis=0)
    views = [
        replace(view, tracks=tuple(track.take(~hidden[track.frames]) for track in view.tracks)) for view in scene.views
    ]
    fits, sensors = {1: fit_from_cameras(replace(scene, views=views))[0]}, read_sensors(take.sensors)[0]
    fused = fuse_sensors(fits, sensors, HeatmapMethod(), {}, (frames, times), no_progress)
    assert fused is not None
    motion = fused.motions[1]
    ours, truth = motion.positions[hidden[motion.frames]], scene.truth[hidden]
    yield f"{len(ours)} hidden frames: {_mean_mm(_about_pelvis(ours), _about_pelvis(truth)):.1f} mm about the pelvis"
    straight = np.column_stack([np.interp(times[hidden], times[~hidden], x) for x in scene.truth[~hidden, 0].T])
    path_errors = (_mean_mm(path, truth[:, 0]) for path in (ours[:, 0], straight))
    yield "the pelvis's place: {:.0f} mm; a straight line between the true ends: {:.0f} mm".format(*path_errors)
