"""Continues a wearer's motion from their calibrated sensors alone, through frames in which no camera sees them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.ik.fit import fit_body
from kinetrace.body.ik.foot_contacts import detect_foot_contacts, travel_from_steps
from kinetrace.body.ik.observations import Orientation, Points3D
from kinetrace.body.ik.orientation_pose import pose_from_orientations
from kinetrace.core.motion import Motion, State
from kinetrace.core.time_series import interpolate_gaps, true_runs
from kinetrace.rig.imu.wearer import WornSensor

_POSITION_SIGMA_M, _ORIENTATION_SIGMA_RAD = 0.01, np.radians(5.0)
_MIN_SENSOR_WEIGHT = 0.25  # a sensor that mostly disagrees with the cameras is not trusted without them


def fill_out_of_view(
    motion: Motion, sensors: Sequence[WornSensor], frames: np.ndarray, times: np.ndarray, allowed: np.ndarray
) -> Motion:
    """Adds a row for each of the `allowed` frames that the motion lacks, if a sensor was recording.

    The path comes from the steps, and is corrected to meet the cameras' at both ends.
    """
    assert motion.offsets is not None
    trusted = [worn for worn in sensors if worn.calibration.weight >= _MIN_SENSOR_WEIGHT]
    recording = np.any([worn.rotations_at(times)[1] for worn in trusted], axis=0)
    parts, with_pelvis = [motion], np.flatnonzero(~np.isnan(motion.positions[:, 0]).any(axis=1))
    pelvis_times = motion.times[with_pelvis]
    is_seen = np.isin(frames, motion.frames)
    for run in true_runs(allowed & recording & ~is_seen):
        rows = slice(max(run.start - 1, 0), run.stop + 1)  # with the cameras' row on each side
        orientations = [_orientation_at(worn, times[rows]) for worn in trusted]
        posed = pose_from_orientations(orientations, frames[rows], times[rows], motion.offsets)
        first, last = np.searchsorted(pelvis_times, times[rows][[0, -1]]).tolist()
        path = _path(posed, motion.take(with_pelvis[max(first - 1, 0) : last + 1]), frames[rows][is_seen[rows]])
        posed = replace(posed, positions=posed.positions + path[:, None], origin=motion.origin)
        points = Points3D(posed.positions, np.full(posed.states.shape, _POSITION_SIGMA_M**-2), robust=False)
        fitted = fit_body(posed, motion.offsets, [points, *orientations])
        if motion.contacts is not None:
            contacts = detect_foot_contacts(posed.positions, posed.times, posed.states != State.UNSEEN)
            fitted = replace(fitted, contacts=contacts.per_foot)
        parts.append(fitted.take(np.isin(fitted.frames, frames[run])))
    return Motion.join(parts)


def _orientation_at(worn: WornSensor, times: np.ndarray) -> Orientation:
    rotations, valid = worn.rotations_at(times)
    weights = valid / _ORIENTATION_SIGMA_RAD**2
    return Orientation(worn.orientation.joint, rotations, weights, weights * worn.orientation.twist_weights.any())


def _path(posed: Motion, seen: Motion, seen_frames: np.ndarray) -> np.ndarray:
    """(T, 3) metres to add to a span, so that its pelvis is where the cameras saw it before and afterwards.

    `seen` holds the cameras' nearest rows with a pelvis, and `seen_frames` are the span's frames that the cameras saw.
    """
    travel = travel_from_steps(posed.positions, posed.times, posed.states != State.UNSEEN) * (seen.origin == "world")
    ends = np.isin(posed.frames, seen_frames)
    anchors = np.flatnonzero(ends) if ends.any() else np.zeros(1, int)
    pelvis = interpolate_gaps(seen.positions[:, :1], seen.times, posed.times[anchors])[:, 0]
    misses = np.nan_to_num(pelvis - posed.positions[anchors, 0] - travel[anchors])
    return travel + np.column_stack([np.interp(posed.times, posed.times[anchors], miss) for miss in misses.T])
