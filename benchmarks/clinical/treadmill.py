"""Slow treadmills, made from slow walks over the ground by taking their mean velocity away."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.support.cmu_clips import clips_by_name, to_motion
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, Recording
from kinetrace.core.keypoints import Keypoints
from kinetrace.evaluate import cmu
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.pipeline import networks, single_view
from kinetrace.pipeline.options import CaptureOptions

# CMU's slow, straight walks, and the seconds in which their speed is steady.
_WALKS = {"132_45": (2.5, 11), "132_46": (2, 10), "132_47": (2.5, 11.5), "132_48": (2, 12), "132_49": (2, 13)}
_WALKS |= {"132_50": (2, 16), "105_10": (3.5, 12), "104_35": (2, 7)}
_BEARINGS_DEG = {"the side": 90, "45° off the front": 45, "behind": 180}
_SLOWDOWNS = (2, 3, 5)


def slow_treadmill(data: Path) -> Iterator[str]:
    """The error in the gait's speed, which is the mean step length over the mean step time."""
    errors: dict[str, list[np.ndarray]] = {name: [] for name in ("the true joints", *_BEARINGS_DEG)}
    speeds = []
    for seed, (name, (start, end)) in enumerate(_WALKS.items()):
        walk = clips_by_name(data)[name][round(start * cmu.RATE) : round(end * cmu.RATE)].astype(float)
        times, rng = np.arange(len(walk)) / cmu.RATE, np.random.default_rng(seed)
        velocity = np.polyfit(times, walk[:, 0], 1)[0] * [1, 1, 0]
        on_belt, stature = walk - times[:, None, None] * velocity, estimate_stature(estimate_offsets(walk))
        speeds.append(np.linalg.norm(velocity))
        errors["the true joints"].append(_gait_errors(Person(1, (), to_motion(on_belt)), speeds[-1]))
        for view, degrees in _BEARINGS_DEG.items():
            bearing = np.arctan2(velocity[1], velocity[0]) + np.radians(degrees)
            camera, noise = virtual_cameras.place_camera(on_belt, rng, bearing), virtual_cameras.KeypointNoise()
            keypoints = virtual_cameras.simulate_keypoints(on_belt, times, camera, stature, rng, noise)
            errors[view].append(_gait_errors(_fit_person(keypoints, camera.size, stature), speeds[-1]))
    yield f"{len(speeds)} belts at {np.round(speeds, 2)} m/s"
    for view, rows in errors.items():
        yield f"from {view}: {_summarise(np.array(rows))}"
    yield from _real_walker(data)


def _real_walker(data: Path) -> Iterator[str]:
    """Real keypoints of a walk across the picture, held in place and slowed, against her walk over the ground."""
    capture = kinetrace.capture(data / "videos" / "outdoor_acrobatics.mp4")
    walker = next(person for person in capture.people if kinetrace.measure(person).gait)
    gait, size, keypoints = kinetrace.measure(walker).gait, capture.views[0].camera.size, walker.keypoints
    keypoints = keypoints.take((keypoints.times > gait.steps[0].strike_s) & (keypoints.times < gait.steps[-1].strike_s))
    times, points = keypoints.times - keypoints.times.mean(), keypoints.points
    drift, centre = np.polyfit(times, np.nanmean(points, axis=1), 1)
    growth = np.polyfit(times, np.log(np.nanstd(points[..., 1], axis=1)), 1)[0]  # She also comes a little nearer.
    times = times[:, None, None]
    points = centre + (points - centre - times * drift) * np.exp(-growth * times)
    for factor in _SLOWDOWNS:
        person = _fit_person(replace(keypoints, points=points, times=factor * keypoints.times), size)
        speed = gait.speed_m_s / factor
        yield f"a real walker at {speed:.2f} m/s: {_summarise(_gait_errors(person, speed)[None])}"


def _fit_person(keypoints: Keypoints, size: tuple[int, int], stature: float | None = None) -> Person:
    recording, options = Recording(keypoints.frames, keypoints.times, (keypoints,)), CaptureOptions(height=stature)
    lifter = networks.load_lifter(None)
    return single_view.people_from_keypoints(recording, Camera.assume(size), False, lifter, options)[0][0]


def _gait_errors(person: Person, speed: float) -> np.ndarray:
    """The speed's error in per cent, and the fraction of the time that the steps cover."""
    gait = kinetrace.measure(person).gait
    if gait is None or gait.speed_m_s is None:
        return np.array([np.nan, 0])
    covered = sum(step.duration_s or 0 for step in gait.steps) / np.ptp(person.motion.times)
    return np.array([100 * (gait.speed_m_s / speed - 1), covered])


def _summarise(errors: np.ndarray) -> str:
    speed, covered = errors.T
    found = speed[np.isfinite(speed)]
    summary = f"gait in {len(found)} of {len(speed)}, over {covered.mean():.0%} of the time"
    return f"{summary}; speed off by {np.abs(found).mean():.1f} %: {np.round(speed, 1)}" if len(found) else summary
