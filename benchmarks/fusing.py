"""`fuse` as a whole: its speed, and what it finds of clocks and cameras that it is not told."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.samples import pose2sim_demo
from benchmarks.speed import timed
from kinetrace.body.shape import measured_offsets, stature_of
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate import cmu, metrics3d, simulator
from kinetrace.formats.calibration import write_calibration
from kinetrace.formats.csv_tables import write_keypoints
from kinetrace.media.mp4 import write_mp4
from kinetrace.media.source import open_source

_LIMBS = BODY.indices(LIMB_JOINTS)
_TRIMS = ((0, 7, 19, 12), (15, 0, 4, 26))  # frames cut from the start of each view
_ANGLES = [f"{side}_{name}_flexion" for side in ("left", "right") for name in ("hip", "knee", "elbow")]


def demo(data: Path) -> Iterator[str]:
    """Pose2Sim's single-person demo, with its Qualisys calibration and with none."""
    videos, calibration = pose2sim_demo()
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("kinetrace"), "fuse", *videos, "--export", "csv", "-o"]
        timed([*command, folder])  # fills the caches
        captures = []
        for name, options in (("calibrated", ["--calibration", calibration]), ("uncalibrated", [])):
            seconds, peak, _ = timed([*command, Path(folder, name), *options])
            captures.append(kinetrace.load(Path(folder, name)))
            errors = ", ".join(
                f"{view.quality['error_mm']:.0f}" if view.used else "dropped" for view in captures[-1].views
            )
            yield f"{name}: {seconds:.1f} s, {peak:.0f} MB; cameras off by {errors} mm"
        given, found = (capture.people[0].motion.positions[:, _LIMBS] for capture in captures)
        turns = metrics3d.camera_turn_errors(*([view.camera for view in capture.views] for capture in captures))
        apart = 1000 * metrics3d.aligned_joint_errors(found, given).mean()
        yield f"between them: PA-MPJPE {apart:.1f} mm; rotations {turns.mean():.1f} degrees, at most {turns.max():.1f}"

        misses = []
        for trims in _TRIMS:
            trimmed = [_trimmed(video, cut, Path(folder, video.name)) for video, cut in zip(videos, trims, strict=True)]
            found = {view.source: view.clock_offset for view in kinetrace.fuse(trimmed).views}
            offsets = np.array([found[str(path)] for path in trimmed])
            misses += np.abs(60 * offsets - trims + trims[0])[1:].tolist()
        yield f"trimmed by known offsets: off by {np.mean(misses):.2f} frames, at most {max(misses):.2f}"


def _trimmed(video: Path, cut: int, path: Path) -> Path:
    frames = (frame for frame in open_source(video).frames() if frame.index >= cut)
    write_mp4(path, (((frame.index - cut) / 60, frame.rgb()) for frame in frames))
    return path


def self_calibrated(data: Path) -> Iterator[str]:
    """Every third CMU test clip of 3 s or more, from four cameras that start up to a second apart."""
    clips = [clip.positions[:330] * 1.0 for clip in cmu.read_clips(data / "mocap", "test") if len(clip.positions) >= 90]
    turns, angles, misses, refused = [], [], [], 0
    for seed, truth in enumerate(clips[::3]):
        rng, times = np.random.default_rng(seed), np.arange(len(truth)) / 30
        cameras, stature = simulator.place_rig(truth, 4, rng), stature_of(measured_offsets(truth))
        cuts = np.array([0, *rng.integers(0, min(30, len(truth) // 4), 3)])
        with tempfile.TemporaryDirectory() as folder:
            views = []
            for n, (camera, cut) in enumerate(zip(cameras, cuts, strict=True)):
                seen = simulator.film(
                    truth[cut:], times[: len(truth) - cut], camera, stature, rng, simulator.Faults(outliers=0.05)
                )
                views.append(Path(folder, f"cam{n}.csv"))
                write_keypoints(views[-1], {1: seen})
            write_calibration(Path(folder, "rig.toml"), {f"cam{n}": one for n, one in enumerate(cameras)}, [0.0] * 4)
            try:
                given, found = (
                    kinetrace.fuse(views, calibration=file, height=stature) for file in (Path(folder, "rig.toml"), None)
                )
            except kinetrace.InputError:
                refused += 1
                continue
        used = [views.index(Path(view.source)) for view in found.views if view.used]
        ours = [view for view in found.views if view.used]
        turns.append(metrics3d.camera_turn_errors([view.camera for view in ours], [cameras[n] for n in used]).mean())
        misses.append(np.ptp([30 * view.clock_offset - cuts[n] for view, n in zip(ours, used, strict=True)]))
        angles.append(_angles_apart(given.people[0], found.people[0], (cuts[used[0]]) / 30))
    yield f"{len(turns)} clips, {refused} refused: rotations {np.mean(turns):.2f}° (median {np.median(turns):.2f})"
    yield f"hip, knee and elbow flexion against the calibrated run: {np.mean(angles):.2f} degrees"
    yield f"offsets within a frame in {np.mean(np.less(misses, 1)):.0%}; median {np.median(misses):.2f} frames"


def _angles_apart(given: Person, found: Person, shift: float) -> float:
    ours = (
        np.interp(given.motion.times, found.motion.times + shift, found.angles[name], np.nan, np.nan)
        for name in _ANGLES
    )
    return float(
        np.nanmean([np.abs(degrees - given.angles[name]) for degrees, name in zip(ours, _ANGLES, strict=True)])
    )
