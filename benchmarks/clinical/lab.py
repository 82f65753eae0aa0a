"""Checks angular velocities, each repetition's measures and the phases of gait against markers and force plates."""

import csv
import functools
from collections.abc import Iterator
from pathlib import Path

import ezc3d
import numpy as np

import kinetrace
from benchmarks.accuracy import read_angle_table
from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.kinematics.segments import compute_segments
from kinetrace.analysis.kinematics.velocities import compute_velocities
from kinetrace.analysis.measures.measure import measure
from kinetrace.core.capture import Person
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, SIDES, both_sides

_LAB_RATE = 60
_CONTACT_FORCE_N = 20.0
_MAX_HEEL_OFF_PLATE_M = 0.05  # The heel's marker stands behind the point on which the foot lands.
_SEGMENT_ANGLES = (
    "trunk_inclination",
    "hip_shoulder_separation",
    "thigh_inclination",
    "shank_inclination",
    "knee_valgus",
)


@functools.cache
def _lab_person(folder: Path) -> Person:
    return kinetrace.capture(next(folder.glob("video.*"))).people[0]


def _lab_trials(data: Path) -> list[Path]:
    return sorted((data / "mono3d" / "opencap_lab").glob("*/"))


def _true_motion(folder: Path) -> Motion:
    """The laboratory's joint centres."""
    with (folder / "truth.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    frames = np.array([int(row["frame"]) for row in rows])
    joints = {
        name: np.array([[float(row[f"{name}_{axis}_m"]) for axis in "xyz"] for row in rows]) for name in LIMB_JOINTS
    }
    return Motion.from_joints(joints, frames, frames / _LAB_RATE)


def _describe_errors(errors: np.ndarray, sd: np.ndarray, unit: str) -> str:
    known = np.isfinite(errors + sd)
    rms, within = np.sqrt(np.mean(errors[known] ** 2)), np.mean(np.abs(errors[known]) < 2 * sd[known])
    return f"RMS error {rms:.1f} {unit}, stated SD {np.mean(sd[known]):.1f}, {within:.0%} within two SDs"


def velocities(data: Path) -> Iterator[str]:
    """One phone against markers, with the default filter. A peak is the greatest magnitude where there is truth."""
    for folder in _lab_trials(data):
        person, (frames, truth) = _lab_person(folder), read_angle_table(folder / "truth.csv")
        kinematics, rows = derive_kinematics(person), np.searchsorted(person.motion.frames, frames)
        peaks, errors, sds = [], [], []
        for name in both_sides("knee_flexion"):
            ours, true = kinematics.velocities[f"{name}_deg_s"][rows], np.gradient(truth[name], frames / _LAB_RATE)
            peak, true_peak = np.nanmax(np.abs(ours)), np.abs(true).max()
            peaks.append(f"{name.partition('_')[0]} {peak:.0f}, true {true_peak:.0f} ({peak / true_peak - 1:+.0%})")
            errors.append(ours - true)
            sds.append(kinematics.velocities.sd[f"{name}_deg_s"][rows])
        yield f"{folder.name}, peak knee velocity in degrees/s: {'; '.join(peaks)}"
        yield f"  knee velocity: {_describe_errors(np.hstack(errors), np.hstack(sds), 'degrees/s')}"
        true_speeds, errors, sds = compute_velocities(_true_motion(folder), None, None, False), [], []
        for name in (f"{joint}_speed_m_s" for joint in LIMB_JOINTS):
            errors.append(100 * (kinematics.velocities[name][rows] - true_speeds[name]))
            sds.append(100 * kinematics.velocities.sd[name][rows])
        yield f"  speeds of 12 joints: {_describe_errors(np.hstack(errors), np.hstack(sds), 'cm/s')}"
        true_segments = compute_segments(_true_motion(folder), None)
        for angle in _SEGMENT_ANGLES:
            names = [name for name in kinematics.segments.sd if name.endswith(f"{angle}_deg")]
            errors = [kinematics.segments[name][rows] - true_segments[name] for name in names]
            sds = [kinematics.segments.sd[name][rows] for name in names]
            yield f"  {angle}: {_describe_errors(np.hstack(errors), np.hstack(sds), 'degrees')}"


def repetition_peaks(data: Path) -> Iterator[str]:
    folder = data / "mono3d" / "opencap_lab" / "squat"
    person, (_, truth), motion = _lab_person(folder), read_angle_table(folder / "truth.csv"), _true_motion(folder)
    hips = motion.positions[:, BODY.indices(both_sides("hip")), 2].mean(axis=1)
    lean, worst = compute_segments(motion, None)["trunk_inclination_deg"], 0.0
    for number, repetition in enumerate(measure(person).repetitions, start=1):
        rows, values = (repetition.start_s <= motion.times) & (motion.times <= repetition.end_s), repetition.values
        errors = [values[f"{side}_knee_flexion_max_deg"] - truth[f"{side}_knee_flexion"][rows].max() for side in SIDES]
        worst = max(worst, *np.abs(errors))
        yield (
            f"repetition {number}: peak knee flexion {errors[0]:+.1f}/{errors[1]:+.1f} degrees, depth "
            f"{100 * (values['depth_m'] - np.ptp(hips[rows])):+.1f} cm, trunk lean "
            f"{values['trunk_lean_deg'] - lean[rows].max():+.1f} degrees"
        )
    yield f"the worst peak knee flexion is off by {worst:.1f} degrees"


def foot_strikes(data: Path) -> Iterator[str]:
    """Markers against force plates. A heel that lands beside the plate loads it late, and so gives no truth."""
    for path in sorted((data / "formats" / "c3d").glob("*.c3d")):
        person = kinetrace.load(path).people[0]
        file = ezc3d.c3d(str(path), extract_forceplat_data=True)
        for plate in file["data"]["platform"]:
            force = plate["force"][2]
            loaded = np.flatnonzero(np.abs(force - np.median(force)) > _CONTACT_FORCE_N)
            on, off = loaded[[0, -1]] / file["header"]["analogs"]["frame_rate"]
            step = min(measure(person).gait.steps, key=lambda step: abs(step.strike_s - on))
            row = np.searchsorted(person.motion.times, step.strike_s)
            heel = person.motion.positions[row, BODY.index(f"{step.side}_heel"), :2]
            corners = plate["corners"][:2] / 1000
            outside = np.linalg.norm(heel - heel.clip(corners.min(axis=1), corners.max(axis=1)))
            stance = f"stance time {1000 * (step.contact_s - (off - on)):+.0f} ms"
            yield (
                f"{path.name}, {step.side} foot at {on:.3f} s: strike {1000 * (step.strike_s - on):+.0f} ms, "
                f"toe-off {1000 * (step.off_s - off):+.0f} ms, "
                + (
                    stance
                    if outside < _MAX_HEEL_OFF_PLATE_M
                    else f"but the heel lands {100 * outside:.0f} cm off the plate"
                )
            )
