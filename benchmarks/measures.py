"""Checks repetition counts against labels, gait, jumps and fall detection."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicHermiteSpline, CubicSpline

import kinetrace
from benchmarks.body import simulate_capture
from benchmarks.support.cmu_clips import clips_by_name, fit_person, read_descriptions, to_motion
from kinetrace.analysis.measures.falls import find_falls
from kinetrace.analysis.measures.intervals import split_into_intervals
from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import Jump, Measures
from kinetrace.body.model.shape import SOLE_HEIGHT_M, estimate_offsets, estimate_stature, standard_offsets
from kinetrace.core.capture import Person
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.evaluate.imu_ablation import fit_from_cameras
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.evaluate.simulation.imu_scenes import ImuScene
from kinetrace.rig.view import CameraView

# Model-labelled from plots of joint heights: each exercise's start and end in seconds, and its count.
_Counts = dict[str, dict[str, tuple[float, float, int]]]
_DEVELOPMENT_COUNTS: _Counts = {
    "13_29": {
        "jacks": (0, 4, 3),
        "twists": (4, 9.7, 3),
        "arm circles": (9.7, 15.9, 6),
        "toe touches": (15.9, 22.5, 3),
        "knee lifts": (23, 31.6, 6),
        "squats": (31.6, 38, 2),
    },
    "14_06": {"jacks": (0, 4, 3), "squats": (8.5, 13.2, 2), "knee lifts": (13.2, 19.3, 5)},
    "14_20": {"reach and bend": (14.5, 22.5, 3)},
    "22_14": {"squats": (0, 6, 2)},
    "49_02": {"jumps and hops": (0, 18, 22)},
    "79_93": {"presses": (0, 19, 3)},
    "86_02": {"squats": (8.5, 16, 3), "reaches": (26, 39.5, 4), "jumps": (49.5, 61, 4), "drinks": (61, 73, 2)},
}
# Labelled before any result was seen. A few rules were corrected afterwards, and the docs give both figures.
_LATER_COUNTS: _Counts = {
    "02_05": {"punches": (0, 16, 9)},
    "02_06": {"scoops": (0, 19, 6)},
    "13_31": {"knee lifts": (3.3, 8, 4), "toe touches": (8, 11.6, 2), "arm circles": (17.5, 22, 4)},
    "15_07": {"reaches": (0, 46, 18)},
    "22_16": {"jacks": (0, 4, 3)},
    "23_14": {"squats": (0, 6, 3)},
    "49_03": {"jumps and hops": (0, 13, 18)},
    "80_71": {"chops": (0, 18, 11)},
    "86_01": {"jumps": (4.5, 10, 2), "kicks": (27, 34, 3)},
    "86_03": {"jumps": (16, 21, 2), "kicks": (29, 38.8, 4), "hops": (38.8, 51.5, 8), "arm circles": (52, 59.5, 6)},
    "86_04": {"reaches": (9, 18, 2), "chops": (41.5, 49, 3), "drinks": (57, 67, 2)},
    "86_06": {"kicks": (26, 32.5, 3), "chops": (45.5, 51, 3), "knee kicks": (51.3, 58, 3), "reaches": (66.5, 75, 2)},
    "86_07": {
        "twists": (9, 16, 4),
        "arm circles": (16, 21.5, 4),
        "more twists": (21.5, 30.3, 6),
        "hops": (37, 42.8, 3),
    },
    "86_08": {"squats": (9, 15.3, 3), "arm circles": (22.5, 28, 4), "kicks": (33, 39.5, 3), "reaches": (53, 59.7, 2)},
    "132_23": {"hops": (0, 7, 3)},
    "143_18": {"sits": (0, 13, 2)},
    "143_23": {"punches": (0, 14, 8)},
}
_SQUAT_COUNT = 3  # Model-labelled from the frames. The clip ends during the third rise.
_FALLS = ("85_15", "90_12", "90_13", "90_16", "90_17", "90_18")
_NO_FALLS = re.compile(r"walk|\bsit|jump|cartwheel", re.IGNORECASE)
_PLAIN_WALK = re.compile(r"(slow |normal |fast )?walk(, .*(veer|turn).*)?", re.IGNORECASE)
_JUMP_CLIPS = [f"13_{n}" for n in (11, 13, 19, 32, 39, 40)] + [f"16_0{n}" for n in range(2, 8)]
_JUMP_NOISE = virtual_cameras.KeypointNoise(0.005, 0.005)
_GRAVITY_M_S2, _DROP_CONTACT_S = 9.81, 0.3


def _measure_motion_file(positions: np.ndarray) -> Measures:
    """Measures these joints as `kinetrace run` would from a motion file."""
    return measure(fit_person(positions.astype(float)))


def _measure_simulated_camera(positions: np.ndarray) -> Measures:
    return measure(simulate_capture(positions.astype(float), seed=0, intrinsics_known=False))


_SOURCES = {"motion file": _measure_motion_file, "simulated camera": _measure_simulated_camera}


def repetitions(data: Path) -> Iterator[str]:
    counted = measure(kinetrace.capture(data / "videos" / "squats.mp4").people[0]).repetitions
    yield f"squats.mp4: {len(counted)} of {_SQUAT_COUNT}"
    for source, measured in _SOURCES.items():
        for title, counts in (("developed on", _DEVELOPMENT_COUNTS), ("labelled later", _LATER_COUNTS)):
            errors, misses = [], []
            for clip, exercises in counts.items():
                turns = [repetition.turn_s for repetition in measured(clips_by_name(data)[clip]).repetitions]
                for exercise, (first, last, count) in exercises.items():
                    found = sum(first <= turn < last for turn in turns)
                    errors.append(abs(found - count))
                    misses += [f"{clip} {exercise} {found} of {count}"] * (errors[-1] > 1)
            yield (
                f"{source}, {len(counts)} clips {title}: of {len(errors)} sets, {errors.count(0)} exact and "
                f"{len(errors) - len(misses)} within one. Further off: {'; '.join(misses) or 'none'}"
            )


def gait(data: Path) -> Iterator[str]:
    """Compares gait measures from one simulated camera with those from the true motion."""
    walks = [clip for clip, descriptions in read_descriptions(data).items() if _PLAIN_WALK.fullmatch(descriptions)][::4]
    pairs = [[measured(clips_by_name(data)[clip][:300]) for measured in _SOURCES.values()] for clip in walks]
    for index, source in enumerate(_SOURCES):
        found = [pair[index] for pair in pairs]
        yield (
            f"{source}, {len(walks)} walks: gait in {sum(bool(m.gait) for m in found)}, "
            f"repetitions in {sum(bool(m.repetitions) for m in found)}, jumps in {sum(bool(m.jumps) for m in found)}"
        )
    gaits = [(true.gait, from_camera.gait) for true, from_camera in pairs if true.gait and from_camera.gait]
    for name in ("cadence_per_min", "step_length_m", "speed_m_s"):
        errors = [abs(getattr(from_camera, name) / getattr(true, name) - 1) for true, from_camera in gaits]
        yield f"camera against file, {name}: off by {np.median(errors):.1%} (median), {np.mean(errors):.1%} (mean)"


def short_walks(data: Path) -> Iterator[str]:
    """Real walks of two to four steps."""
    lab, phones = data / "mono3d" / "opencap_lab", data / "multiview" / "opencap_phones" / "walk"
    videos = [path for name in ("walk", "walk2") for path in (lab / name).iterdir() if path.suffix in (".mp4", ".avi")]
    for path in (*videos, phones / "opencap.trc", *sorted(phones.glob("*.mov"))):
        found = measure(kinetrace.capture(path).people[0])
        summary = "no gait"
        if gait := found.gait:
            strikes = ", ".join(f"{step.side} {step.strike_s:.2f} s" for step in gait.steps)
            summary = f"{strikes}; {gait.cadence_per_min:.0f} steps/min of {gait.step_length_m:.2f} m"
        yield f"{path.parent.name}/{path.name}: {summary}. {' '.join(found.notes)}"


def _film_rig(positions: np.ndarray, times: np.ndarray, cameras: int, seed: int) -> Measures:
    rng, frames = np.random.default_rng(seed), np.arange(len(times))
    stature = estimate_stature(estimate_offsets(positions))
    views = []
    for camera in virtual_cameras.place_rig(positions, cameras, rng):
        track = virtual_cameras.simulate_keypoints(positions, times, camera, stature, rng, _JUMP_NOISE)
        views.append(CameraView(str(len(views)), camera, frames, times, (track,)))
    return measure(Person(1, (), fit_from_cameras(ImuScene("jump", positions, views, []))[0].motion))


def _drop_jump(times: np.ndarray, standing: np.ndarray, height: float) -> tuple[np.ndarray, Jump]:
    """(T, J, 3) a drop from 0.3 m and a rebound to `height`, and that rebound. `standing` is a (J, 3) pose."""
    down, up = np.sqrt(2 * _GRAVITY_M_S2 * np.array([0.3, height]))
    events = 0.6 + np.cumsum([0, down / _GRAVITY_M_S2, _DROP_CONTACT_S, 2 * up / _GRAVITY_M_S2, 0.5])
    rise = CubicHermiteSpline(events, [0.3, 0, 0, 0, 0], [0, -down, up, -up, 0])(times.clip(*events[[0, -1]]))
    positions = standing + np.outer(rise, [0, 0, 1])[:, None]
    # In contact the feet stay on the floor, and the knees move forward so that the legs keep their length.
    positions[:, BODY.indices(both_sides("ankle", "heel", "toe")), 2] -= rise.clip(max=0)[:, None]
    hips, knees, ankles = (BODY.indices(both_sides(joint)) for joint in ("hip", "knee", "ankle"))
    leg, span = (np.linalg.norm(pose[..., hips, :] - pose[..., ankles, :], axis=-1) for pose in (standing, positions))
    positions[:, knees] = (positions[:, hips] + positions[:, ankles]) / 2
    positions[:, knees, 0] += np.sqrt(np.maximum(leg**2 - span**2, 0)) / 2
    return positions, Jump(events[2], events[3], height, _DROP_CONTACT_S)


def jumps(data: Path) -> Iterator[str]:
    """Simulated cameras at 60 frames/s. CMU jumps are compared with the same measure of their true joints."""
    times = np.arange(180) / 60
    standing = positions_from_bones(BODY, standard_offsets()[None])[0]
    standing[:, 2] += SOLE_HEIGHT_M - standing[:, 2].min()
    trials = {"formula drop jumps": [_drop_jump(times, standing, height) for height in np.linspace(0.15, 0.5, 8)]}
    trials["CMU jumps"] = []
    for name in _JUMP_CLIPS:
        clip = clips_by_name(data)[name].astype(float)
        (jump,) = measure(Person(1, (), to_motion(clip))).jumps
        start = max(jump.takeoff_s - 1.2, 0)
        positions = CubicSpline(np.arange(len(clip)) / 30, clip)((start + times).clip(max=(len(clip) - 1) / 30))
        trials["CMU jumps"].append((positions, Jump(jump.takeoff_s - start, jump.landing_s - start, jump.height_m)))
    for (title, cases), cameras, frames_after in product(trials.items(), (4, 1), (30, 5)):
        errors = []
        for seed, (positions, true) in enumerate(cases):
            end = int(true.landing_s * 60) + 1 + frames_after
            errors += [
                (
                    jump.flight_s - true.flight_s,
                    jump.height_m - true.height_m,
                    (jump.contact_s or np.nan) - _DROP_CONTACT_S,
                )
                for jump in _film_rig(positions[:end], times[:end], cameras, seed).jumps
                if abs(jump.takeoff_s - true.takeoff_s) < 0.15 and jump.height_m is not None
            ]
        columns = zip(("flight {} ms", "height {} mm", "contact {} ms"), 1000 * np.transpose(errors), strict=True)
        figures = [
            text.format(f"{np.nanmean(column):+.0f} (SD {np.nanstd(column):.0f})")
            for text, column in columns
            if np.isfinite(column).any()
        ]
        yield (
            f"{title}, {cameras} cameras, ending {frames_after} frames after landing: "
            f"{len(errors)} of {len(cases)} measured; {', '.join(figures)}"
        )


def falls(data: Path) -> Iterator[str]:
    clips = clips_by_name(data)
    for source, measured in _SOURCES.items():
        counts = {clip: len(measured(clips[clip]).falls) for clip in _FALLS}
        yield f"{source}: {sum(map(bool, counts.values()))} of {len(_FALLS)} found, {counts}"
    others = [clip for clip in clips if clip not in (*_FALLS, "88_04")]
    descriptions = read_descriptions(data)
    # This uses the raw joints, because fitting nine hours of motion takes too long.
    alarms = {
        clip: sum(len(find_falls(part)) for part in split_into_intervals(to_motion(clips[clip].astype(float))))
        for clip in others
    }
    chosen = [clip for clip in others if _NO_FALLS.search(descriptions[clip])]
    for title, names in (("walks, sits, jumps and cartwheels", chosen), ("every other clip too", others)):
        hours, count = sum(len(clips[clip]) for clip in names) / 30 / 3600, sum(alarms[clip] for clip in names)
        where = "; ".join(f"{clip} {descriptions[clip]}" for clip in names if alarms[clip]) or "none"
        yield f"{title}, {len(names)} clips, {hours:.2f} h: {count / hours:.2f} false alarms an hour ({where})"
