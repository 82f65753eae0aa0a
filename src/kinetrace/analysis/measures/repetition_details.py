"""What each repetition did: the extremes of every angle, depth, trunk lean, knee alignment and tempo."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.measures.estimates import angles_with_sd, known, relative_length_sd
from kinetrace.analysis.measures.repetitions import estimate_angles
from kinetrace.analysis.measures.results import Repetition, RepetitionStatus
from kinetrace.core.capture import Person
from kinetrace.core.motion import MAX_FILLED_GAP_S, Angles
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import frame_period, nearest_rows, true_runs

_MIN_SEEN_FRACTION = 0.7  # An extreme needs its angle in this fraction of the repetition's frames.
_MIN_DEPTH_M = 0.05  # If the hips drop by less, the deepest point is the movement's turning point.
_HOLD_SPEED_FRACTION = 0.1  # The movement is held while the main angle is slower than this fraction of its peak speed.
_PHASE_SD_S = 0.1  # A slow movement has no sharp start or end.
_EDGE_S = 0.15  # A repetition that starts or ends this close to a break in the recording may be cut off there.
_MAX_UNFINISHED_FRACTION = 0.15  # It is cut off if more of its range of motion than this is missing.
_HIPS, _KNEES, _ANKLES = (BODY.indices(both_sides(joint)) for joint in ("hip", "knee", "ankle"))

_Values = dict[str, tuple[float, float]]  # the value and its SD by column name; NaN if unknown


def describe_repetitions(person: Person, repetitions: tuple[Repetition, ...]) -> tuple[Repetition, ...]:
    """Fills in `status`, `deepest_s`, `values` and `sd`."""
    if not repetitions:
        return ()
    if person.angles is None:
        person = replace(person, angles=estimate_angles(person.motion))
    times, hip_height, angles = person.motion.times, _hip_height(person), angles_with_sd(person)
    assert angles is not None
    breaks = np.flatnonzero(np.diff(times) > MAX_FILLED_GAP_S)
    edges = times[np.sort([0, *breaks, *(breaks + 1), len(times) - 1])]
    described = []
    for members in (list(group) for _, group in groupby(repetitions, key=lambda repetition: repetition.set)):
        for repetition in members:
            start, turn, end = nearest_rows(np.array([repetition.start_s, repetition.turn_s, repetition.end_s]), times)
            rows = slice(start, end + 1)
            drop = np.fmax(hip_height[start], hip_height[end]) - hip_height[rows]
            deepest = start + int(np.nanargmax(drop)) if np.fmax.reduce(drop) > _MIN_DEPTH_M else turn
            values = {
                "depth_m": _depth(person, float(np.fmax.reduce(drop)), deepest),
                **_posture(person, rows, deepest),
                **_tempo(person, repetition, rows, turn),
                **_angle_extremes(angles, rows),
            }
            status: RepetitionStatus = "single" if len(members) == 1 else "complete"
            described.append(
                replace(
                    repetition,
                    status="cut_off" if _is_cut_off(person, repetition, rows, edges) else status,
                    deepest_s=float(times[deepest]),
                    values={name: known(value) for name, (value, _) in values.items()},
                    sd={name: known(sd) for name, (_, sd) in values.items()},
                )
            )
    return tuple(described)


def _hip_height(person: Person) -> np.ndarray:
    """(T,) metres above the floor, or above the lower ankle if the person's travel is unknown."""
    heights = person.motion.positions[..., 2]
    floor = 0 if person.motion.origin == "world" else np.fmin.reduce(heights[:, _ANKLES], axis=1)
    return heights[:, _HIPS].mean(axis=1) - floor


def _depth(person: Person, drop: float, deepest: int) -> tuple[float, float]:
    """The error comes from the scale, and from the thighs' inclination at the deepest point."""
    pose, segments = person.motion.positions[deepest], derive_kinematics(person).segments
    reach = np.linalg.norm((pose[_HIPS] - pose[_KNEES])[:, :2], axis=1).mean()
    thigh_sds = [segments.sd[name][deepest] for name in both_sides("thigh_inclination_deg")]
    from_thighs = np.nan_to_num(reach * np.radians(max(thigh_sds)))
    return drop, float(np.hypot(relative_length_sd(person) * drop, from_thighs))


def _posture(person: Person, rows: slice, deepest: int) -> _Values:
    segments = derive_kinematics(person).segments

    def at(name: str, row: int) -> tuple[float, float]:
        return segments[name][row], segments.sd[name][row]

    most_inclined = rows.start + int(np.nan_to_num(segments["trunk_inclination_deg"][rows]).argmax())
    valgus = {name: at(name, deepest) for name in both_sides("knee_valgus_deg")}
    return {"trunk_lean_deg": at("trunk_inclination_deg", most_inclined), **valgus}


def _tempo(person: Person, repetition: Repetition, rows: slice, turn: int) -> _Values:
    """The hold is the pause at the turning point. Half of it counts towards each of the two strokes."""
    velocities, name = derive_kinematics(person).velocities, f"{repetition.angle}_deg_s"
    speeds, times = np.abs(velocities[name][rows]), velocities.times[rows]
    fastest, time_sd = int(np.nan_to_num(speeds).argmax()), np.hypot(_PHASE_SD_S, frame_period(times) / 2)
    pauses = true_runs(speeds < _HOLD_SPEED_FRACTION * speeds[fastest])
    holds = [np.ptp(times[run]) for run in pauses if run.start - 1 <= turn - rows.start <= run.stop]
    return {
        "outward_s": (repetition.turn_s - repetition.start_s, time_sd),
        "hold_s": (max(holds, default=0.0), time_sd),
        "return_s": (repetition.end_s - repetition.turn_s, time_sd),
        "peak_velocity_deg_s": (speeds[fastest], velocities.sd[name][rows][fastest]),
    }


def _angle_extremes(angles: Angles, rows: slice) -> _Values:
    assert angles.sd is not None
    degrees, sd, columns = angles.degrees[rows], angles.sd[rows], np.arange(len(angles.names))
    seen = np.mean(~np.isnan(degrees), axis=0) >= _MIN_SEEN_FRACTION
    extremes = {}
    for kind, sign in (("min", -1), ("max", 1)):
        best = np.nan_to_num(sign * degrees, nan=-np.inf).argmax(axis=0)
        extremes[kind] = np.where(seen, [degrees[best, columns], sd[best, columns]], np.nan).T.tolist()
    return {
        f"{name}_{kind}_deg": tuple(extremes[kind][column])
        for column, name in enumerate(angles.names)
        for kind in extremes
    }


def _is_cut_off(person: Person, repetition: Repetition, rows: slice, edges: np.ndarray) -> bool:
    """Whether the recording starts or stops while the main angle is still well short of its resting value."""
    assert person.angles is not None
    degrees = person.angles[repetition.angle][rows]
    degrees = degrees[~np.isnan(degrees)]
    if not len(degrees):
        return False
    furthest = degrees[np.abs(degrees - (degrees[0] + degrees[-1]) / 2).argmax()]
    strokes = np.abs(furthest - degrees[[0, -1]])
    reach = max(_EDGE_S, 1.5 * frame_period(person.motion.times[rows]))
    at_edge = np.abs(edges[:, None] - [repetition.start_s, repetition.end_s]).min(axis=0) <= reach
    return bool((at_edge & (strokes < (1 - _MAX_UNFINISHED_FRACTION) * strokes.max())).any())
