"""Checks repetition counts against labels, foot strikes against force plates, gait measures and fall detection."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import ezc3d
import numpy as np

import kinetrace
from benchmarks.body import simulate_capture
from benchmarks.support.cmu_clips import clips_by_name, fit_person, to_motion
from kinetrace.analysis.measures.falls import find_falls
from kinetrace.analysis.measures.intervals import split_into_intervals
from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import Measures
from kinetrace.core.skeleton import BODY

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
_CONTACT_FORCE_N = 20.0


def _read_descriptions(data: Path) -> dict[str, str]:
    with (data / "mocap" / "index.csv").open(encoding="utf-8-sig", newline="") as index:
        return {row["clip"]: row["description"] for row in csv.DictReader(index)}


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


def foot_strikes(data: Path) -> Iterator[str]:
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
            yield (
                f"{path.name}, {step.side} foot at {on:.3f} s: strike {1000 * (step.strike_s - on):+.0f} ms, "
                f"toe-off {1000 * (step.off_s - off):+.0f} ms; the heel lands {100 * outside:.0f} cm off the plate"
            )


def gait(data: Path) -> Iterator[str]:
    """Compares gait measures from one simulated camera with those from the true motion."""
    walks = [clip for clip, descriptions in _read_descriptions(data).items() if _PLAIN_WALK.fullmatch(descriptions)][
        ::4
    ]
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


def falls(data: Path) -> Iterator[str]:
    clips = clips_by_name(data)
    for source, measured in _SOURCES.items():
        counts = {clip: len(measured(clips[clip]).falls) for clip in _FALLS}
        yield f"{source}: {sum(map(bool, counts.values()))} of {len(_FALLS)} found, {counts}"
    others = [clip for clip in clips if clip not in (*_FALLS, "88_04")]
    descriptions = _read_descriptions(data)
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
