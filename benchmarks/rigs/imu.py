"""Benchmarks of camera-IMU fusion. Errors are for the 12 limb joints, on every frame."""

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
from kinetrace.core.text import plural
from kinetrace.evaluate import cmu
from kinetrace.evaluate.imu_ablation import SEED, fit_from_cameras, limb_positions_at, scene_with_simulated_cameras
from kinetrace.evaluate.metrics import errors3d
from kinetrace.evaluate.sets3d import totalcapture
from kinetrace.evaluate.simulation import imu_scenes
from kinetrace.evaluate.simulation.imu_scenes import OCCLUDED, ImuScene
from kinetrace.evaluate.simulation.keypoint_noise import OcclusionConfig
from kinetrace.evaluate.simulation.virtual_imus import ImuNoise
from kinetrace.formats.imu import read_sensors
from kinetrace.pipeline.imu_fusion import model_heatmaps
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.view_set import track_views
from kinetrace.rig.imu.association import find_wearers
from kinetrace.rig.maps.frames import HeatmapFrameBuilder
from kinetrace.rig.maps.methods import HeatmapMethod, parallel_map

_LIMBS = BODY.indices(LIMB_JOINTS)
_NOISE_RAD = np.radians(5) / np.sqrt(2)  # About each axis.
_CLEAN, _BLOCKED = OcclusionConfig(0, 0), OcclusionConfig(blocked=0.1)
_SLIPPED = ImuNoise(slip=30.0)


def _fit_with_imus(fitted: BodyFit, sensors: Sequence[Sensor]) -> tuple[Motion, list[ImuCalibration]]:
    """Fits the body with IMUs. If they are rejected, returns the camera-only result."""
    if not (wearer := find_wearers([fitted], sensors).get(0)):
        return fitted.motion, []
    fit, sensor_fits = wearer.fit()
    motion = fit.finish([sensor.orientation for sensor in sensor_fits])
    return motion, [sensor.calibration for sensor in sensor_fits]


def _fit_scenes(camera_fits: list[BodyFit], scenes: list[ImuScene]) -> list[tuple[Motion, list[ImuCalibration]]]:
    return [_fit_with_imus(fit, scene.sensors) for fit, scene in zip(camera_fits, scenes, strict=True)]


def _errors(motion: Motion, scene: ImuScene) -> np.ndarray:
    """Returns (T, 12) errors in mm: absolute with several cameras, and after Procrustes alignment with one."""
    measure = errors3d.joint_errors if len(scene.views) > 1 else errors3d.aligned_joint_errors
    return 1000 * measure(limb_positions_at(motion, scene.views[0].frames), scene.truth[:, _LIMBS])


def _format_comparison(
    name: str, scenes: list[ImuScene], fitted: list[BodyFit], fits: list[tuple[Motion, list[ImuCalibration]]]
) -> str:
    camera_errors = [_errors(camera_fit.motion, scene) for camera_fit, scene in zip(fitted, scenes, strict=True)]
    fused_errors = [_errors(motion, scene) for (motion, _), scene in zip(fits, scenes, strict=True)]
    before, after = np.concatenate(camera_errors).mean(), np.concatenate(fused_errors).mean()
    worst = max(
        with_imus.mean() / without_imus.mean()
        for with_imus, without_imus in zip(fused_errors, camera_errors, strict=True)
    )
    rejected = sum(not calibrations for _, calibrations in fits)
    return (
        f"{plural(len(scenes[0].views), 'camera')}, {name}: {before:.1f} to {after:.1f} mm, "
        f"{1 - after / before:.0%} lower; worst of {len(scenes)} takes {worst - 1:+.0%}; {rejected} rejected"
    )


def _format_calibration_errors(scenes: list[ImuScene], fits: list[tuple[Motion, list[ImuCalibration]]]) -> str:
    """Summarises calibration errors. Cameras miss forearm twist, so only direction counts there."""
    mountings, directions, headings, clocks = [], [], [], []
    for scene, (_, calibrations) in zip(scenes, fits, strict=True):
        truth, names = scene.sensor_truth, [sensor.name for sensor in scene.sensors]
        clocks += [
            abs(calibration.clock_offset - truth.clock_offset) * imu_scenes.RATE for calibration in calibrations[:1]
        ]
        for calibration in calibrations:
            index = names.index(calibration.name)
            difference = rotation_from_quaternion(np.array(calibration.mounting)).T @ truth.mountings[index]
            directions.append(np.arccos(difference[2, 2]))
            mountings.append(
                directions[-1] if "forearm" in calibration.name else np.linalg.norm(vector_from_rotation(difference))
            )
            headings.append(
                abs(np.angle(np.exp(1j * (np.radians(calibration.heading_deg) - truth.headings[index].mean()))))
            )
    sizes = (
        f"{np.degrees(np.mean(errors)):.1f}° (median {np.degrees(np.median(errors)):.1f})"
        for errors in (mountings, directions, headings)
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
    """Uses the full-rate CMU test clips, with eight virtual IMUs on the limbs."""
    for cameras in (4, 2, 1):
        scenes = _simulate_scenes(data, cameras, OCCLUDED)
        fitted = [fit_from_cameras(scene)[0] for scene in scenes]
        fits = _fit_scenes(fitted, scenes)
        yield _format_comparison("occluded", scenes, fitted, fits)
        yield _format_calibration_errors(scenes, fits)


def never_worse(data: Path) -> Iterator[str]:
    """Uses unoccluded views, first with good sensors and then with one that slips by 30°."""
    for cameras in (4, 2, 1):
        scenes = _simulate_scenes(data, cameras, _CLEAN)
        fitted = [fit_from_cameras(scene)[0] for scene in scenes]
        fits = _fit_scenes(fitted, scenes)
        yield _format_comparison("clean", scenes, fitted, fits)
        yield _format_calibration_errors(scenes, fits)
        scenes = _simulate_scenes(data, cameras, _CLEAN, imu_noise=_SLIPPED)
        fits = _fit_scenes(fitted, scenes)
        yield _format_comparison("clean, one sensor slipped", scenes, fitted, fits)
        flagged = [
            sensor.name == scene.sensors[0].name
            for scene, (_, calibrations) in zip(scenes, fits, strict=True)
            for sensor in calibrations
            if sensor.doubted
        ]
        yield f"  the slipped sensor is flagged in {sum(flagged)} takes; {len(flagged) - sum(flagged)} good ones are"
        fits = [_fit_with_imus(fit, scene.sensors[:1]) for fit, scene in zip(fitted, scenes, strict=True)]
        yield _format_comparison("clean, the slipped sensor alone", scenes, fitted, fits)


def other_rigs(data: Path) -> Iterator[str]:
    """Uses two cameras with other sensor sets, unlabelled sensors, and limbs that no camera sees."""
    scenes = _simulate_scenes(data, 2, OCCLUDED, cmu.SEGMENTS)
    fitted = [fit_from_cameras(scene)[0] for scene in scenes]
    for name, segments, named in (
        ("13 sensors", cmu.SEGMENTS, True),
        ("the shanks'", LIMBS[6:], True),
        ("8 with no names", LIMBS, False),
    ):
        sets = [
            [sensor if named else replace(sensor, segment=None) for sensor in scene.sensors if sensor.name in segments]
            for scene in scenes
        ]
        fits = [_fit_with_imus(*pair) for pair in zip(fitted, sets, strict=True)]
        right = sum(sensor.name == sensor.segment for _, calibrations in fits for sensor in calibrations)
        right /= sum(map(len, sets))
        yield f"{_format_comparison(name, scenes, fitted, fits)}; {right:.0%} on the right segment"
    scenes = _simulate_scenes(data, 2, _BLOCKED)
    fitted = [fit_from_cameras(scene)[0] for scene in scenes]
    yield _format_comparison("blocked too", scenes, fitted, _fit_scenes(fitted, scenes))


def wrong_takes(data: Path) -> Iterator[str]:
    """Pairs each occluded take with the IMUs of the next and previous takes, mostly of the same dancer."""
    for cameras in (2, 1):
        scenes = _simulate_scenes(data, cameras, OCCLUDED)
        pairs = [(fit_from_cameras(scene)[0], n) for n, scene in enumerate(scenes)]
        rejected = [
            not find_wearers([fitted], scenes[(n + step) % len(scenes)].sensors)
            for fitted, n in pairs
            for step in (1, -1)
        ]
        yield f"{plural(cameras, 'camera')}: another take's sensors are rejected in {sum(rejected)} of {len(rejected)}"


def total_capture(data: Path) -> Iterator[str]:
    """Combines TotalCapture's real IMUs with two simulated, occluded cameras, for three seeds."""
    (take,) = totalcapture.find_takes(data / "imu" / "totalcapture_s5_acting3")
    scenes = [scene_with_simulated_cameras(take, 2, SEED + n) for n in range(3)]
    fitted = [fit_from_cameras(scene)[0] for scene in scenes]
    for name, sensors in (("8 real sensors", scenes[0].sensors), ("13 real sensors", read_sensors(take.sensors)[0])):
        yield _format_comparison(name, scenes, fitted, [_fit_with_imus(camera_fit, sensors) for camera_fit in fitted])


def speed(data: Path) -> Iterator[str]:
    """Times the default method, and ORPSM+ with 4 views, 64 x 64 maps, 200 depths, a 16^3 grid and 10 refinements."""
    scene = imu_scenes.simulate_scene(imu_scenes.read_full_rate_clips(data / "mocap", "test")[1], 4, SEED, _CLEAN)
    fitted, method = fit_from_cameras(scene)[0], HeatmapMethod.from_name("orn+,orpsm+")
    start = time.process_time()
    fit, sensor_fits = find_wearers([fitted], scene.sensors)[0].fit()
    fit.finish(orientations := [sensor.orientation for sensor in sensor_fits])
    yield f"the default: {len(scene.truth) / (time.process_time() - start):.0f} frames a CPU second"
    frames = list(map(HeatmapFrameBuilder(fitted, orientations).build, range(0, len(scene.truth), 2)))
    method(frames[0])
    wall, cpu = time.perf_counter(), time.process_time()
    count = len(list(parallel_map(method, frames)))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    yield f"ORN+, ORPSM+: {count / wall:.0f} frames/s on {usable_cores()} cores; {1000 * cpu / count:.0f} ms CPU each"


def real_heatmaps(data: Path) -> Iterator[str]:
    """Uses each pair of views of Pose2Sim's demo. Directions come from the four-view result, with 5° noise."""
    errors: dict[str, list[float]] = {}
    for fitted, orientations, maps, truth in _demo_pairs():
        motions = {"images alone": fitted.motion, "our default": ImuFit(fitted, orientations).finish(orientations)}
        for name in ("psm", "orn+,orpsm+", "orn+"):
            motions[name] = HeatmapMethod.from_name(name).fit(fitted, orientations, lambda views: maps)  # noqa: B023
        for name, motion in motions.items():
            distances = errors3d.joint_errors(limb_positions_at(motion, fitted.motion.frames), truth)
            errors.setdefault(name, []).append(1000 * np.nanmean(distances))
    yield "Directions come from the reference, which is the result of all four views. Each method ends in the body fit."
    for name, pair_errors in errors.items():
        yield f"{name:12}: {np.mean(pair_errors):.1f} mm; by pair {', '.join(f'{error:.0f}' for error in pair_errors)}"


def _demo_pairs() -> Iterator[tuple[BodyFit, list[Orientation], list, np.ndarray]]:
    """Yields each pair's fit, the noisy orientations, the heatmaps, and the (T, 12, 3) reference limb joints."""
    videos, calibration = pose2sim_demo()
    options, capture = CaptureOptions(calibration=calibration), kinetrace.fuse(videos, calibration=calibration)
    reference, rng = capture.people[0].motion, np.random.default_rng(SEED)
    noise = rotation_from_vector(rng.normal(0, _NOISE_RAD, (*reference.states.shape, 3)))
    rotations = rotation_from_quaternion(reference.rotations) @ noise
    view_set = track_views(videos, options, no_progress)
    camera_views, maps = [], []
    for camera_view, view_data, view, known in zip(
        view_set.views, view_set.data, capture.views, capture.people[0].views, strict=True
    ):
        track = _matching_track(camera_view.tracks, known)  # This view's own track, unaffected by the others.
        camera_views.append(replace(camera_view, camera=view.camera, offset=view.clock_offset, tracks=(track,)))
        source = model_heatmaps([(view_data.video, track, view.clock_offset)], reference.times, options)
        maps.append([heatmaps for (heatmaps,) in source([0])])
    for pair in itertools.combinations(range(len(camera_views)), 2):
        fitted = fit_from_cameras(ImuScene("demo", reference.positions, [camera_views[n] for n in pair], []))[0]
        rows = np.searchsorted(reference.frames, fitted.motion.frames)
        weights, joints = np.full(len(rows), _NOISE_RAD**-2), [SEGMENTS[limb] for limb in LIMBS]
        orientations = [
            Orientation(joint, rotations[rows, BODY.index(joint)], weights, 0 * weights) for joint in joints
        ]
        yield fitted, orientations, [[maps[n][row] for n in pair] for row in rows], reference.positions[rows][:, _LIMBS]


def _matching_track(tracks: Sequence[Keypoints], known: Keypoints) -> Keypoints:
    """Returns the track with the most keypoints within 20 px of the known track's."""

    def close_keypoints(track: Keypoints) -> float:
        _, rows, known_rows = np.intersect1d(track.frames, known.frames, return_indices=True)
        return float((np.linalg.norm(track.points[rows] - known.points[known_rows], axis=-1) < 20).sum())

    return max(tracks, key=close_keypoints)
