"""Benchmarks of several cameras: Shelf, simulated rigs, triangulation against its peers, and `fuse` end to end.

Times are CPU time, except in `fuse_demo`.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.accuracy import interpolate_angle, read_angle_table
from benchmarks.peers.environments import WORK
from benchmarks.speed import time_command
from benchmarks.support import reference_metrics, shelf_dataset
from benchmarks.support.cmu_clips import MAX_CLIP_FRAMES, short_test_clips, to_motion
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.fit import fit_motion
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS, both_sides
from kinetrace.evaluate import cmu
from kinetrace.evaluate.metrics import errors3d
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.formats import readers
from kinetrace.formats.calibration import write_calibration
from kinetrace.formats.capture.csv_writer import write_keypoints
from kinetrace.media.decode.video import Video
from kinetrace.media.encode.mp4 import write_mp4
from kinetrace.media.source import open_source
from kinetrace.pipeline.networks import load_lifter
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import read_view
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.calibration.self_calibration import self_calibrate
from kinetrace.rig.calibration.viewpoints import THUMBNAIL_SIZE, share_background
from kinetrace.rig.reconstruction import reconstruct
from kinetrace.rig.sync.clocks import apply_alignment, synchronise
from kinetrace.rig.triangulation import INLIER_THRESHOLD_STATURES, triangulate
from kinetrace.rig.view import CameraView

NOISE = virtual_cameras.KeypointNoise(outliers=0.05)
_PEER_ENVIRONMENT = WORK / "triangulators"
_PEER_REQUIREMENTS = ("aniposelib==0.8.0", "anytree", "c3d", "matplotlib", "rtoml")
_POSE2SIM_REQUIREMENT = "pose2sim==0.10.49"  # Installed without dependencies, which its triangulation does not need.
_DISTORTION = np.array([-0.1, 0.05, 0.001, 0.001, 0])
_LIMBS = BODY.indices(LIMB_JOINTS)
_TRIMS = ((0, 7, 19, 12), (15, 0, 4, 26))  # The frames cut from the start of each view.
_LEG_ANGLES = both_sides("hip_flexion", "knee_flexion", "ankle_dorsiflexion")
_ANGLES = [f"{side}_{name}_flexion" for side in ("left", "right") for name in ("hip", "knee", "elbow")]


def cpu_seconds(work: Callable[[], object]) -> float:
    """Returns the fastest of three runs, since the first may load compiled code."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return min(seconds)


def read_shelf_views(folder: Path) -> list[CameraView]:
    views = []
    for name, camera in shelf_dataset.read_cameras(folder).items():
        recording = readers.read(folder / "kps_opn" / name, shelf_dataset.RATE)
        views.append(CameraView(name, camera, recording.frames, recording.times, recording.keypoints))
    return views


def shelf(data: Path) -> Iterator[str]:
    folder = data / "multiview" / "shelf"
    views, truth = read_shelf_views(folder), shelf_dataset.read_truth(folder)
    reconstruction = reconstruct(views)
    motions = [seen_of(person, views).motion for person in reconstruction.people]
    for name, people in (
        ("fitted", [(motion.frames, shelf_dataset.to_shelf_joints(BODY, motion.positions)) for motion in motions]),
        (
            "triangulated",
            [
                (person.frames, shelf_dataset.to_shelf_joints(person.skeleton, person.points))
                for person in reconstruction.people
            ],
        ),
    ):
        pairs = shelf_dataset.match_actors(people, truth)
        errors = np.concatenate([errors3d.joint_errors(*pair)[:, :12] for pair in pairs.values()])
        scores = shelf_dataset.pcp(pairs)
        yield (
            f"{name:12}: PCP3D {scores.mean():.2f} (actors {', '.join(f'{score:.1f}' for score in scores)}); "
            f"limb joints off by {1000 * np.nanmean(errors):.0f} mm, {np.isnan(errors).mean():.1%} missing"
        )
    rate = len(views[0].frames) / cpu_seconds(lambda: reconstruct(views))
    summary = f"{len(reconstruction.people)} people, dropped {reconstruction.dropped}"
    yield f"associated and triangulated: {rate:.0f} frames/s; {summary}"


def simulate_views(
    people: list[np.ndarray], cameras: int, seed: int, faults: virtual_cameras.KeypointNoise = NOISE
) -> list[CameraView]:
    """Simulates cameras that observe people, each given as (T, J, 3) metres at 30 frames/s."""
    rng, frames = np.random.default_rng(seed), np.arange(len(people[0]))
    times, statures = frames / 30, [estimate_stature(estimate_offsets(truth)) for truth in people]
    views = []
    for view, camera in enumerate(virtual_cameras.place_rig(np.concatenate(people), cameras, rng)):
        tracks = (
            virtual_cameras.simulate_keypoints(p, times, camera, s, rng, faults)
            for p, s in zip(people, statures, strict=True)
        )
        views.append(CameraView(str(view), camera, frames, times, tuple(tracks)))
    return views


def _flexion(motion: Motion, frames: np.ndarray) -> np.ndarray:
    """Returns the (T, 4, 1) flexion of both knees and both hips, in degrees."""
    angles = joint_angles(motion)
    columns = [angles.names.index(name) for name in both_sides("knee_flexion", "hip_flexion")]
    return errors3d.fill_gaps(angles.degrees[:, columns, None], motion.frames, frames)[0]


def rig_errors(clips: list[np.ndarray], faults: virtual_cameras.KeypointNoise = NOISE) -> Iterator[str]:
    """Reports errors with four cameras. The true angles come from the body fitted to the true joints."""
    positions, angles, covered, miscounted = [], [], [], 0
    for seed, truth in enumerate(clips):
        views = simulate_views([truth], 4, seed, faults)
        reconstruction, frames = reconstruct(views), views[0].frames
        motion = seen_of(reconstruction.people[0], views).motion
        predicted, complete = errors3d.fill_gaps(motion.positions, motion.frames, frames)
        true = to_motion(truth)
        angles.append(np.abs(_flexion(motion, frames) - _flexion(fit_motion(true), frames)))
        positions.append(predicted - truth)
        covered.append(complete)
        miscounted += len(reconstruction.people) != 1 or bool(reconstruction.dropped)
    offsets_mm, degrees, limbs = 1000 * np.concatenate(positions), np.concatenate(angles), BODY.indices(LIMB_JOINTS)
    for name, errors in (("in the world", offsets_mm), ("about the pelvis", offsets_mm - offsets_mm[:, :1])):
        lengths = np.linalg.norm(errors, axis=-1)
        yield f"MPJPE {name}: {lengths.mean():.1f} mm ({lengths[:, limbs].mean():.1f} on the 12 limb joints)"
    yield f"flexion off by {degrees[:, :2].mean():.2f} degrees at the knee, {degrees[:, 2:].mean():.2f} at the hip"
    yield (
        f"{len(clips)} clips; every joint known in {np.concatenate(covered).mean():.2%} of frames; "
        f"{miscounted} clips with a second person or a dropped camera"
    )


def simulated_rig(data: Path) -> Iterator[str]:
    clips = short_test_clips(data)
    yield from rig_errors(clips)
    yield "With exact keypoints, where only the skeleton and the inferred spine cause errors:"
    yield from rig_errors(clips[::4], virtual_cameras.KeypointNoise(white=0, drift=0, dropped=0))


def many_cameras(data: Path) -> Iterator[str]:
    clips = [clip for clip in short_test_clips(data) if len(clip) == MAX_CLIP_FRAMES]
    for count in (1, 3):
        people = [clip - clip[0, 0] * [1, 1, 0] + [1.5 * n, 0, 0] for n, clip in enumerate(clips[:count])]
        few, many = (simulate_views(people, cameras, seed=0) for cameras in (4, 16))
        for name, work in (
            ("association and triangulation", reconstruct),
            ("with the fit", lambda views: [seen_of(person, views).motion for person in reconstruct(views).people]),
        ):
            four, sixteen = (cpu_seconds(lambda: work(views)) for views in (few, many))  # noqa: B023
            yield f"{count} in view, {name}: 4 cameras {four:.2f} s, 16 {sixteen:.2f} s: {sixteen / four:.1f} times"


def _run_peer_triangulators(arrays: dict[str, np.ndarray]) -> dict[str, list[float]]:
    """Returns each peer's frames per second, and its mean error in metres."""
    python = _PEER_ENVIRONMENT / "bin" / "python"
    if not (_PEER_ENVIRONMENT / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", _PEER_ENVIRONMENT], check=True)
        for requirements in (_PEER_REQUIREMENTS, ("--no-deps", _POSE2SIM_REQUIREMENT)):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (_PEER_ENVIRONMENT / "installed").touch()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "views.npz", **arrays)
        output = subprocess.check_output(
            [python, Path(__file__).parents[1] / "peers" / "run_triangulators.py", path], text=True
        )
    return json.loads(output.splitlines()[-1])


def triangulation(data: Path) -> Iterator[str]:
    """Triangulates 33 moving points from 4 cameras with distortion, 3 px of noise and 5 % outliers."""
    rng = np.random.default_rng(0)
    body = np.concatenate([clip - clip[:, :1] for clip in short_test_clips(data)])[:3000]
    nearest = {"pinky": "hand", "index": "hand", "thumb": "hand"}
    names = ["_".join(nearest.get(word, word) for word in name.split("_")) for name in BLAZEPOSE.joints]
    truth = body[:, BODY.indices(name if name in BODY.joints else "head" for name in names)] + [0, 0, 1]
    cameras = [replace(camera, distortion=_DISTORTION) for camera in virtual_cameras.place_rig(truth, 4, rng)]
    pixels = np.stack([camera.project(truth) for camera in cameras], axis=2)
    is_outlier = rng.random((*pixels.shape[:3], 1)) < NOISE.outliers
    pixels += rng.normal(size=pixels.shape) * np.where(is_outlier, 120, 3)

    def run() -> np.ndarray:
        return triangulate(
            cameras, pixels, np.ones(pixels.shape[:3]), INLIER_THRESHOLD_STATURES * 1.7, BLAZEPOSE
        ).points

    rate, error = len(truth) / cpu_seconds(run), np.nanmean(errors3d.joint_errors(run(), truth))
    yield f"kinetrace : {rate:6.0f} frames/s, off by {1000 * error:.1f} mm"
    fields = {"K": "matrix", "D": "distortion", "R": "rotation", "T": "translation"}
    calibration = {key: np.array([getattr(camera, field) for camera in cameras]) for key, field in fields.items()}
    for name, (peer_rate, error) in _run_peer_triangulators({"pixels": pixels, "truth": truth, **calibration}).items():
        yield f"{name:10}: {peer_rate:6.0f} frames/s, off by {1000 * error:.1f} mm; kinetrace {rate / peer_rate:.1f}x"


def fuse_demo(data: Path) -> Iterator[str]:
    """Runs `fuse` on Pose2Sim's single-person demo, with and without its Qualisys calibration."""
    videos, calibration = pose2sim_demo()
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("kinetrace"), "fuse", *videos, "--export", "csv", "-o"]
        time_command([*command, folder])  # This fills the caches.
        captures = []
        for name, options in (("calibrated", ["--calibration", calibration]), ("uncalibrated", [])):
            seconds, peak, _ = time_command([*command, Path(folder, name), *options])
            captures.append(kinetrace.load(Path(folder, name)))
            errors = ", ".join(
                f"{view.quality['error_mm']:.0f}" if view.used else "dropped" for view in captures[-1].views
            )
            yield f"{name}: {seconds:.1f} s, {peak:.0f} MB; cameras off by {errors} mm"
        given, found = (capture.people[0].motion.positions[:, _LIMBS] for capture in captures)
        rotation_errors = reference_metrics.camera_rotation_errors(
            *([view.camera for view in capture.views] for capture in captures)
        )
        error_mm = 1000 * errors3d.aligned_joint_errors(found, given).mean()
        yield (
            f"between them: PA-MPJPE {error_mm:.1f} mm; "
            f"rotations {rotation_errors.mean():.1f} degrees, at most {rotation_errors.max():.1f}"
        )

        offset_errors = []
        for trims in _TRIMS:
            trimmed = [
                _trim_video(video, cut, Path(folder, video.name)) for video, cut in zip(videos, trims, strict=True)
            ]
            found = {view.source: view.clock_offset for view in kinetrace.fuse(trimmed).views}
            offsets = np.array([found[str(path)] for path in trimmed])
            offset_errors += np.abs(60 * offsets - trims + trims[0])[1:].tolist()
        yield f"trimmed by known offsets: off by {np.mean(offset_errors):.2f} frames, at most {max(offset_errors):.2f}"


def phones(data: Path) -> Iterator[str]:
    """Two real cameras: OpenCap's phones against its own result, and pairs of Pose2Sim's cameras against all four."""
    knees = both_sides("knee_flexion")
    for folder in sorted((data / "multiview" / "opencap_phones").glob("*/")):
        frames, reference = read_angle_table(folder / "opencap.csv")
        for label, calibration in (("calibrated", folder / "calibration.toml"), ("uncalibrated", None)):
            person = kinetrace.fuse(sorted(folder.glob("cam*.mov")), calibration=calibration).people[0]
            errors = np.array([interpolate_angle(person, name, frames) - reference[name] for name in knees])
            jump = max(np.nanmax(np.abs(np.diff(person.angles[name]))) for name in _LEG_ANGLES)
            yield (
                f"{folder.name}, {label}: knee {np.abs(errors).mean():.1f} degrees (bias {errors.mean():+.1f}); "
                f"the largest one-frame jump of a hip, knee or ankle is {jump:.0f}"
            )

    videos, calibration = pose2sim_demo()
    all_four = kinetrace.fuse(videos, calibration=calibration).people[0]
    frames = all_four.motion.frames

    def leg_error(person: Person) -> float:
        ours, reference = ([interpolate_angle(p, name, frames) for name in _LEG_ANGLES] for p in (person, all_four))
        return float(np.abs(np.subtract(ours, reference)).mean())

    alone = [leg_error(kinetrace.capture(video, calibration=calibration).people[0]) for video in videos]
    for a, b in itertools.combinations(range(len(videos)), 2):
        error = leg_error(kinetrace.fuse([videos[a], videos[b]], calibration=calibration).people[0])
        yield f"demo, cameras {a + 1}+{b + 1}: legs {error:.1f} degrees; alone {alone[a]:.1f} and {alone[b]:.1f}"


def _trim_video(video: Path, cut: int, path: Path) -> Path:
    frames = (frame for frame in open_source(video).frames() if frame.index >= cut)
    write_mp4(path, (((frame.index - cut) / 60, frame.rgb()) for frame in frames))
    return path


def different_takes(data: Path) -> Iterator[str]:
    """Fuses pairs without a calibration. The parkour clips are different takes from one spot, and must be refused."""
    lifter = load_lifter(None)

    def track(path: Path, **options: float) -> CameraView:
        view = read_view(path, CaptureOptions(**options), no_progress, only_view=False)
        recording = view.recording
        return CameraView(path.stem, view.camera, recording.frames, recording.times, recording.keypoints)

    def mirror(view: CameraView) -> CameraView:
        tracks = []
        for keypoints in view.tracks:
            points, confidence = (a[:, keypoints.skeleton.mirror] for a in (keypoints.points, keypoints.confidence))
            tracks.append(replace(keypoints, points=points * [-1, 1] + [view.camera.size[0], 0], confidence=confidence))
        return replace(view, tracks=tuple(tracks))

    def fuse_keypoints(views: Sequence[CameraView]) -> str:
        try:
            alignment = self_calibrate(synchronise(views, [None, None], lifter, posed=False), [None, None])
        except InputError:
            return "refused"
        if not reconstruct(list(apply_alignment(alignment).views.values())).is_consistent:
            return "refused"
        return "fused with a warning" if any("same trial" in note for note in alignment.notes) else "fused"

    def count(outcomes: Iterable[str]) -> str:
        return ", ".join(f"{number} {outcome}" for outcome, number in sorted(Counter(outcomes).items()))

    def compare_backgrounds(pair: Sequence[Path]) -> str:
        same = share_background([next(Video(path).frames()).rgb(THUMBNAIL_SIZE) for path in pair])
        return "refused" if same else "passed"

    parkour = sorted((data / "mono3d" / "parkour" / "videos").glob("*.mp4"))
    groups = {f"{name} takes": [[p for p in parkour if p.name.startswith(name)]] for name in ("kv", "mu", "pu", "sv")}
    phones = [sorted((data / "multiview" / "opencap_phones" / name).glob("*.mov")) for name in ("walk", "squats")]
    groups |= {"true pairs of phones": phones, "true pairs of the Pose2Sim demo": [pose2sim_demo()[0]]}
    for title, trials in groups.items():
        takes = title.endswith("takes")
        views = {path: track(path, **({"fps": 25} if takes else {})) for paths in trials for path in paths}
        pairs = [pair for paths in trials for pair in combinations(paths, 2)]
        yield f"{title}: by background, {count(map(compare_backgrounds, pairs))}"
        yield f"  from keypoints alone, {count(fuse_keypoints([views[a], views[b]]) for a, b in pairs)}"
        if takes:
            yield f"  with one take mirrored, {count(fuse_keypoints([views[a], mirror(views[b])]) for a, b in pairs)}"


def self_calibrated(data: Path) -> Iterator[str]:
    """Uses every third CMU test clip of at least 3 s, from four cameras that start up to a second apart."""
    clips = [clip.positions[:330] * 1.0 for clip in cmu.read_clips(data / "mocap", "test") if len(clip.positions) >= 90]
    rotation_errors, angles, offset_errors, rejected = [], [], [], 0
    for seed, truth in enumerate(clips[::3]):
        rng, times = np.random.default_rng(seed), np.arange(len(truth)) / 30
        cameras, stature = virtual_cameras.place_rig(truth, 4, rng), estimate_stature(estimate_offsets(truth))
        cuts = np.array([0, *rng.integers(0, min(30, len(truth) // 4), 3)])
        with tempfile.TemporaryDirectory() as folder:
            views = []
            for n, (camera, cut) in enumerate(zip(cameras, cuts, strict=True)):
                keypoints = virtual_cameras.simulate_keypoints(
                    truth[cut:],
                    times[: len(truth) - cut],
                    camera,
                    stature,
                    rng,
                    virtual_cameras.KeypointNoise(outliers=0.05),
                )
                views.append(Path(folder, f"cam{n}.csv"))
                write_keypoints(views[-1], {1: keypoints})
            write_calibration(
                Path(folder, "rig.toml"), {f"cam{n}": camera for n, camera in enumerate(cameras)}, [0.0] * 4
            )
            try:
                calibrated, estimated = (
                    kinetrace.fuse(views, calibration=file, height=stature) for file in (Path(folder, "rig.toml"), None)
                )
            except kinetrace.InputError:
                rejected += 1
                continue
        used = [views.index(Path(view.source)) for view in estimated.views if view.used]
        used_views = [view for view in estimated.views if view.used]
        rotation_errors.append(
            reference_metrics.camera_rotation_errors(
                [view.camera for view in used_views], [cameras[n] for n in used]
            ).mean()
        )
        offset_errors.append(
            np.ptp([30 * view.clock_offset - cuts[n] for view, n in zip(used_views, used, strict=True)])
        )
        angles.append(_mean_angle_difference(calibrated.people[0], estimated.people[0], (cuts[used[0]]) / 30))
    yield (
        f"{len(rotation_errors)} clips, {rejected} rejected: "
        f"rotations {np.mean(rotation_errors):.2f}° (median {np.median(rotation_errors):.2f})"
    )
    yield f"hip, knee and elbow flexion against the calibrated run: {np.mean(angles):.2f} degrees"
    within_frame = np.mean(np.less(offset_errors, 1))
    yield f"offsets within a frame in {within_frame:.0%}; median {np.median(offset_errors):.2f} frames"


def _mean_angle_difference(calibrated: Person, estimated: Person, shift: float) -> float:
    resampled = (
        np.interp(calibrated.motion.times, estimated.motion.times + shift, estimated.angles[name], np.nan, np.nan)
        for name in _ANGLES
    )
    return float(
        np.nanmean(
            [np.abs(degrees - calibrated.angles[name]) for degrees, name in zip(resampled, _ANGLES, strict=True)]
        )
    )
