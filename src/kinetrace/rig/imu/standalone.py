"""Motion from IMUs with no camera: checks that they can give it, finds the standing start, and calibrates them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.ik.observations import Orientation
from kinetrace.body.ik.orientation_pose import pose_from_orientations
from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import vector_from_rotation
from kinetrace.core.motion import State
from kinetrace.core.sensors import SEGMENTS, Sensor
from kinetrace.core.time_series import frame_period, true_runs
from kinetrace.rig.imu.standing_calibration import StandingCalibration, calibrate_standing, parent_segment

# The wearer stands still if, within the first seconds, no sensor turns by more than this angle in this time.
_STANDING_SEARCH_S, _STANDING_S, _MAX_STANDING_TURN_RAD = 5.0, 0.5, np.radians(8.0)
_MIN_HEADING_EVIDENCE, _MAX_COMPASS_EVIDENCE = 3.0, 0.35
_MAX_MISFIT_RAD = np.radians(18.0)


def reconstruct_from_sensors(sensors: Sequence[Sensor], start: float = 0.0, end: float = np.inf) -> Recording:
    """The motion of one wearer of standard proportions. Times count from when all the sensors are recording.

    Raises:
        InputError: the sensors are not named, synchronised or calibrated well enough. It names no file.
    """
    used, notes = _select_sensors(sensors)
    first, last = max(sensor.times[0] for sensor in used), min(sensor.times[-1] for sensor in used)
    period = max(frame_period(sensor.times) for sensor in used)
    frames = np.arange(np.ceil(start / period - 1e-6), (min(last - first, end) + 1e-6) // period + 1, dtype=int)
    times = frames * period
    if not len(times) or np.ptp(times) < 2 * _STANDING_S:
        raise InputError(f"the sensors record together for under {2 * _STANDING_S:g} s. Give a whole recording.")
    readings, valid = (
        np.stack(arrays, axis=1) for arrays in zip(*(s.rotations_at(first + times) for s in used), strict=True)
    )

    complete, segments = np.flatnonzero(valid.all(axis=1)), [str(sensor.segment) for sensor in used]
    standing = complete[_find_standing(readings[complete], times[complete], period)]
    later = complete[complete >= standing[0]]
    calibration = calibrate_standing(segments, readings[standing].mean(axis=0), readings[later], np.ptp(times[later]))
    _require_plausible(calibration, segments)

    rotations = calibration.segment_rotations(readings).swapaxes(0, 1)
    orientations = [
        Orientation(SEGMENTS[segment], turns, weights, weights)
        for segment, turns, weights in zip(segments, rotations, valid.T.astype(float), strict=True)
    ]
    motion = pose_from_orientations(orientations, frames, times, standard_offsets())
    motion = replace(motion, positions=np.where(motion.states[..., None] == State.UNSEEN, np.nan, motion.positions))
    arms = f", with the {calibration.pose}" if any("arm" in segment for segment in segments) else ""
    notes += [
        f"The sensors were calibrated on standing upright at {times[standing].mean():.1f} s{arms}. Any other "
        "posture then offsets the angles.",
        "IMUs alone give no travel or jump height. The body is shown on the spot, with standard proportions.",
    ]
    return Recording(frames, times, motions=(motion,), notes=tuple(notes))


def _select_sensors(sensors: Sequence[Sensor]) -> tuple[list[Sensor], list[str]]:
    """Those that other sensors connect to the trunk, and a note on the rest."""
    segments = {sensor.segment for sensor in sensors}

    def is_connected(segment: str) -> bool:
        if not (parent := parent_segment(segment)) or (parent in ("pelvis", "thorax") and "pelvis" not in segments):
            return True
        return parent in segments and is_connected(parent)

    used = [sensor for sensor in sensors if sensor.segment and is_connected(sensor.segment)]
    if not any(parent_segment(str(sensor.segment)) in segments for sensor in used):
        raise InputError(
            "with no camera, sensors must be named after neighbouring body segments, such as pelvis, left_thigh and "
            f"left_shank. These are named {', '.join(sensor.name for sensor in sensors)}."
        )
    if not all(sensor.rate_known for sensor in used):
        raise InputError("the sensors' files state no sample rate. Give it with `fps`.")
    if len({sensor.clock for sensor in used}) > 1:
        raise InputError("the sensors do not share a clock. Record them synchronised, or give a video too, with `imu`.")
    unused = ", ".join(sensor.name for sensor in sensors if sensor not in used)
    note = f"These sensors are not used, as they have no segment's name or no sensor links them to the trunk: {unused}."
    return used, [note] * bool(unused)


def _find_standing(readings: np.ndarray, times: np.ndarray, period: float) -> slice:
    """The stillest rows of the first still spell in (T, S, 3, 3) readings."""
    length, early = max(round(_STANDING_S / period), 2), readings[times < times[:1].sum() + _STANDING_SEARCH_S]
    lags, count = np.linspace(0, length, 4).astype(int)[1:], len(early) - length
    if count > 0:
        turns = [vector_from_rotation(early[lag : lag + count] @ early[:count].swapaxes(2, 3)) for lag in lags]
        largest = np.linalg.norm(turns, axis=-1).max(axis=(0, 2))
        if spells := true_runs(largest < _MAX_STANDING_TURN_RAD):
            first = spells[0].start + int(largest[spells[0]].argmin())
            return slice(first, first + length)
    raise InputError(
        f"the wearer does not stand still in the first {_STANDING_SEARCH_S:g} s, which calibrates the sensors. Give "
        "the time at which they do with `start`."
    )


def _require_plausible(calibration: StandingCalibration, segments: list[str]) -> None:
    if calibration.misfits.max() > _MAX_MISFIT_RAD or calibration.compass_evidence > _MAX_COMPASS_EVIDENCE:
        raise InputError(
            f"the {segments[calibration.misfits.argmax()].replace('_', ' ')} would move in a way that no joint allows. "
            "Check the sensors' names, that they all use a compass or had their headings reset together, and that the "
            "wearer starts standing upright, with the arms hanging or out to the sides."
        )
    if calibration.heading_evidence < _MIN_HEADING_EVIDENCE:
        raise InputError(
            "the movement does not show which way the wearer faces. Include some steps or knee bends in the recording."
        )
