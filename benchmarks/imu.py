"""Cameras with IMUs. Errors are of the 12 limb joints, on every frame."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.imu_fit import ImuFit
from kinetrace.body.ik.observations import Orientation
from kinetrace.core.geometry import rotation_from_quaternion, rotation_from_vector, vector_from_rotation
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.options import no_progress, usable_cores
from kinetrace.core.sensors import LIMBS, SEGMENTS, ImuCalibration, Sensor
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.imu_ablation import SEED, fit_from_cameras, limb_positions_at, scene_with_simulated_cameras
from kinetrace.evaluate.metrics import errors3d
from kinetrace.evaluate.sets3d import cmu, totalcapture
from kinetrace.evaluate.simulation import imu_scenes
from kinetrace.evaluate.simulation.imu_scenes import BLOCKED, CLEAN, OCCLUDED, ImuScene
from kinetrace.evaluate.simulation.virtual_imus import ImuNoise
from kinetrace.formats.imu import read_sensors
from kinetrace.pipeline.imu_fusion import model_heatmaps
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.view_set import track_views
from kinetrace.rig.imu.association import find_wearers
from kinetrace.rig.maps.frames import HeatmapFrameBuilder
from kinetrace.rig.maps.methods import HeatmapMethod, parallel_map

_LIMBS = BODY.indices(LIMB_JOINTS)
_NOISE_RAD = np.radians(5) / np.sqrt(2)  # about each axis
_SLIPPED = ImuNoise(slip=30.0)


def _fit_with_imus(seen: BodyFit, sensors: Sequence[Sensor]) -> tuple[Motion, list[ImuCalibration]]:
    """If the sensors are refused, the pictures' own result counts."""
    if not (wearer := find_wearers([seen], sensors).get(0)):
        return seen.motion, []
    fit, wearings = wearer.fit()
    return fit.finish([one.orientation for one in wearings]), [one.calibration for one in wearings]


def _errors(motion: Motion, scene: ImuScene) -> np.ndarray:
    """(T, 12) mm: in the world from several cameras, and after alignment from one."""
    measure = errors3d.joint_errors if len(scene.views) > 1 else errors3d.aligned_joint_errors
    return 1000 * measure(limb_positions_at(motion, scene.views[0].frames), scene.truth[:, _LIMBS])


def _format_comparison(
    name: str, scenes: list[ImuScene], seen: list[BodyFit], fits: list[tuple[Motion, list[ImuCalibration]]]
) -> str:
    alone = [_errors(one.motion, scene) for one, scene in zip(seen, scenes, strict=True)]
    sensed = [_errors(motion, scene) for (motion, _), scene in zip(fits, scenes, strict=True)]
    before, after = np.concatenate(alone).mean(), np.concatenate(sensed).mean()
    worst = max(ours.mean() / theirs.mean() for ours, theirs in zip(sensed, alone, strict=True))
    return (
        f"{len(scenes[0].views)} camera(s), {name}: {before:.1f} to {after:.1f} mm, {1 - after / before:.0%} lower; "
        f"worst of {len(scenes)} takes {worst - 1:+.0%}; {sum(not worn for _, worn in fits)} refused"
    )


def _format_calibration_errors(scenes: list[ImuScene], fits: list[tuple[Motion, list[ImuCalibration]]]) -> str:
    """No camera shows a forearm's twist, so its mounting is scored by its direction alone."""
    mountings, directions, headings, clocks = [], [], [], []
    for scene, (_, worn) in zip(scenes, fits, strict=True):
        truth, names = scene.sensor_truth, [sensor.name for sensor in scene.sensors]
        clocks += [abs(one.clock_offset - truth.clock_offset) * imu_scenes.RATE for one in worn[:1]]
        for one in worn:
            at = names.index(one.name)
            apart = rotation_from_quaternion(np.array(one.mounting)).T @ truth.mountings[at]
            directions.append(np.arccos(apart[2, 2]))
            mountings.append(directions[-1] if "forearm" in one.name else np.linalg.norm(vector_from_rotation(apart)))
            headings.append(abs(np.angle(np.exp(1j * (np.radians(one.heading_deg) - truth.headings[at].mean())))))
    sizes = (
        f"{np.degrees(np.mean(own)):.1f}° (median {np.degrees(np.median(own)):.1f})"
        for own in (mountings, directions, headings)
    )
    clock = f"clock {np.mean(clocks):.2f} frames, at most {max(clocks):.2f}"
    return (
        "  mounting {}, its direction {}, heading {}; ".format(*sizes)
        + f"{clock}, within 1 in {np.mean(np.less(clocks, 1)):.0%}"
    )


def _simulate_scenes(data: Path, cameras: int, *settings: object, **named: object) -> list[ImuScene]:
    clips = imu_scenes.read_full_rate_clips(data / "mocap", "test")
    return [imu_scenes.simulate_scene(clip, cameras, SEED + n, *settings, **named) for n, clip in enumerate(clips)]


def occluded(data: Path) -> Iterator[str]:
    """CMU's full-rate test clips, with eight virtual sensors on the limbs."""
    for cameras in (4, 2, 1):
        scenes = _simulate_scenes(data, cameras, OCCLUDED)
        seen = [fit_from_cameras(scene)[0] for scene in scenes]
        fits = [_fit_with_imus(one, scene.sensors) for one, scene in zip(seen, scenes, strict=True)]
        yield _format_comparison("occluded", scenes, seen, fits)
        yield _format_calibration_errors(scenes, fits)


def never_worse(data: Path) -> Iterator[str]:
    """Clean views, with sound sensors and with one that slips by 30°."""
    for cameras in (4, 2, 1):
        scenes = _simulate_scenes(data, cameras, CLEAN)
        seen = [fit_from_cameras(scene)[0] for scene in scenes]
        fits = [_fit_with_imus(one, scene.sensors) for one, scene in zip(seen, scenes, strict=True)]
        yield _format_comparison("clean", scenes, seen, fits)
        yield _format_calibration_errors(scenes, fits)
        scenes = _simulate_scenes(data, cameras, CLEAN, faults=_SLIPPED)
        fits = [_fit_with_imus(one, scene.sensors) for one, scene in zip(seen, scenes, strict=True)]
        yield _format_comparison("clean, one sensor slipped", scenes, seen, fits)
        named = [
            one.name == scene.sensors[0].name
            for scene, (_, worn) in zip(scenes, fits, strict=True)
            for one in worn
            if one.doubted
        ]
        yield f"  the slipped one is named in {sum(named)} takes; {len(named) - sum(named)} sound ones are"
        fits = [_fit_with_imus(one, scene.sensors[:1]) for one, scene in zip(seen, scenes, strict=True)]
        yield _format_comparison("clean, the slipped sensor alone", scenes, seen, fits)


def other_rigs(data: Path) -> Iterator[str]:
    """Two cameras: other sets of sensors, sensors with no names, and limbs that no camera sees."""
    scenes = _simulate_scenes(data, 2, OCCLUDED, cmu.SEGMENTS)
    seen = [fit_from_cameras(scene)[0] for scene in scenes]
    for name, kept, named in (
        ("13 sensors", cmu.SEGMENTS, True),
        ("the shanks'", LIMBS[6:], True),
        ("8 with no names", LIMBS, False),
    ):
        sets = [
            [one if named else replace(one, segment=None) for one in scene.sensors if one.name in kept]
            for scene in scenes
        ]
        fits = [_fit_with_imus(*pair) for pair in zip(seen, sets, strict=True)]
        right = sum(one.name == one.segment for _, worn in fits for one in worn) / sum(map(len, sets))
        yield f"{_format_comparison(name, scenes, seen, fits)}; {right:.0%} on the right segment"
    scenes = _simulate_scenes(data, 2, BLOCKED)
    seen = [fit_from_cameras(scene)[0] for scene in scenes]
    yield _format_comparison(
        "blocked too",
        scenes,
        seen,
        [_fit_with_imus(one, scene.sensors) for one, scene in zip(seen, scenes, strict=True)],
    )


def wrong_takes(data: Path) -> Iterator[str]:
    """Each occluded take with the sensors of the next and of the one before, most of which are the same dancer's."""
    for cameras in (2, 1):
        scenes = _simulate_scenes(data, cameras, OCCLUDED)
        pairs = [(fit_from_cameras(scene)[0], n) for n, scene in enumerate(scenes)]
        refused = [
            not find_wearers([seen], scenes[(n + step) % len(scenes)].sensors) for seen, n in pairs for step in (1, -1)
        ]
        yield f"{cameras} camera(s): another take's sensors are refused in {sum(refused)} of {len(refused)}"


def total_capture(data: Path) -> Iterator[str]:
    """Its real sensors, with two simulated cameras that are occluded, for three seeds."""
    (take,) = totalcapture.find_takes(data / "imu" / "totalcapture_s5_acting3")
    scenes = [scene_with_simulated_cameras(take, 2, SEED + n) for n in range(3)]
    seen = [fit_from_cameras(scene)[0] for scene in scenes]
    for name, sensors in (("8 real sensors", scenes[0].sensors), ("13 real sensors", read_sensors(take.sensors)[0])):
        yield _format_comparison(name, scenes, seen, [_fit_with_imus(one, sensors) for one in seen])


def speed(data: Path) -> Iterator[str]:
    """4 views, 64 x 64 maps, 200 depths, a 16^3 grid and 10 refinements; and the default's cost."""
    scene = imu_scenes.simulate_scene(imu_scenes.read_full_rate_clips(data / "mocap", "test")[1], 4, SEED, CLEAN)
    seen, method = fit_from_cameras(scene)[0], HeatmapMethod.from_name("orn+,orpsm+")
    start = time.process_time()
    fit, wearings = find_wearers([seen], scene.sensors)[0].fit()
    fit.finish(turned := [one.orientation for one in wearings])
    yield f"the default: {len(scene.truth) / (time.process_time() - start):.0f} frames a CPU second"
    instants = list(map(HeatmapFrameBuilder(seen, turned).build, range(0, len(scene.truth), 2)))
    method(instants[0])
    wall, cpu = time.perf_counter(), time.process_time()
    count = len(list(parallel_map(method, instants)))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    yield f"ORN+, ORPSM+: {count / wall:.0f} frames/s on {usable_cores()} cores; {1000 * cpu / count:.0f} ms CPU each"


def real_heatmaps(data: Path) -> Iterator[str]:
    """Pose2Sim's demo, from each pair of views. Uses the reference: directions are all four views', with 5° noise."""
    errors: dict[str, list[float]] = {}
    for seen, turned, maps, truth in _demo_pairs():
        motions = {"images alone": seen.motion, "our default": ImuFit(seen, turned).finish(turned)}
        for name in ("psm", "orn+,orpsm+", "orn+"):
            motions[name] = HeatmapMethod.from_name(name).fit(seen, turned, lambda views: maps)  # noqa: B023
        for name, motion in motions.items():
            misses = errors3d.joint_errors(limb_positions_at(motion, seen.motion.frames), truth)
            errors.setdefault(name, []).append(1000 * np.nanmean(misses))
    yield "Directions come from the reference, which is the result of all four views. Each method ends in the body fit."
    for name, own in errors.items():
        yield f"{name:12}: {np.mean(own):.1f} mm; by pair {', '.join(f'{error:.0f}' for error in own)}"


def _demo_pairs() -> Iterator[tuple[BodyFit, list[Orientation], list, np.ndarray]]:
    """What two views saw, the noisy directions, the 2D model's maps, and the reference's (T, 12, 3) limb joints."""
    videos, calibration = pose2sim_demo()
    options, whole = CaptureOptions(calibration=calibration), kinetrace.fuse(videos, calibration=calibration)
    reference, rng = whole.people[0].motion, np.random.default_rng(SEED)
    noise = rotation_from_vector(rng.normal(0, _NOISE_RAD, (*reference.states.shape, 3)))
    rotations, viewing = (
        rotation_from_quaternion(reference.rotations) @ noise,
        track_views(videos, options, no_progress),
    )
    sights, maps = [], []
    for sight, reading, view, known in zip(
        viewing.views, viewing.readings, whole.views, whole.people[0].views, strict=True
    ):
        track = _matching_track(sight.tracks, known)  # the view's own, untouched by the others
        sights.append(replace(sight, camera=view.camera, offset=view.clock_offset, tracks=(track,)))
        maps.append(
            [
                own
                for (own,) in model_heatmaps([(reading.video, track, view.clock_offset)], reference.times, options)([0])
            ]
        )
    for pair in itertools.combinations(range(len(sights)), 2):
        seen = fit_from_cameras(ImuScene("demo", reference.positions, [sights[n] for n in pair], []))[0]
        rows = np.searchsorted(reference.frames, seen.motion.frames)
        weights, joints = np.full(len(rows), _NOISE_RAD**-2), [SEGMENTS[limb] for limb in LIMBS]
        turned = [Orientation(joint, rotations[rows, BODY.index(joint)], weights, 0 * weights) for joint in joints]
        yield seen, turned, [[maps[n][row] for n in pair] for row in rows], reference.positions[rows][:, _LIMBS]


def _matching_track(tracks: Sequence[Keypoints], known: Keypoints) -> Keypoints:
    """The track that most often lies on the known one."""

    def nearness(track: Keypoints) -> float:
        _, ours, theirs = np.intersect1d(track.frames, known.frames, return_indices=True)
        return float((np.linalg.norm(track.points[ours] - known.points[theirs], axis=-1) < 20).sum())

    return max(tracks, key=nearness)
