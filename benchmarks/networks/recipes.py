"""The two published pipelines in `examples/`, at their small sizes. Their networks are trained once and cached."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.networks.training2d import MODELS, best_device
from benchmarks.support.pose2sim_samples import pose2sim_demo
from examples import imu_fusion, video_scoring
from kinetrace.analysis.scoring.results import deviation_to_score
from kinetrace.core.geometry import align_similarity
from kinetrace.core.options import NetworkOptions, usable_cores
from kinetrace.core.skeleton import BODY, COCO_JOINTS, LIMB_JOINTS, skeleton_from_joints
from kinetrace.evaluate.joints import select_joints
from kinetrace.evaluate.metrics import errors3d
from kinetrace.evaluate.sets3d import Sequence3D, read_set
from kinetrace.media.source import open_source
from kinetrace.pose2d.families.table import open_model
from kinetrace.pose2d.roi import BoxRoi

_LIMBS = BODY.indices(LIMB_JOINTS)


def video_to_score(data: Path) -> Iterator[str]:
    """Evaluates on parkour. Gaps are interpolated; if nobody is detected, every joint is put at the centre."""
    networks = video_scoring.networks(MODELS, data / "images2d" / "lsp", data / "mocap", device=best_device())
    clips = read_set(data / "mono3d" / "parkour", "test")
    for name, detector in (("tallest person's crop", data / "models" / "yolox_nano.onnx"), ("whole image", "none")):
        errors = [
            _clip_errors(clip, video_scoring.tallest(clip.video, detector, *networks, clip.rate)) for clip in clips
        ]
        pixels, metres, degrees, covered = map(np.concatenate, zip(*errors, strict=True))
        dance, gymnastics = (deviation_to_score(degrees, rubric).mean() for rubric in ("dance", "gymnastics"))
        yield (
            f"{name}: 2D {pixels.mean():.1f} px (median {np.median(pixels):.1f}), "
            f"PA-MPJPE {1000 * metres.mean():.0f} mm, limbs {degrees.mean():.1f} degrees, "
            f"dance {dance:.1f}, gymnastics {gymnastics:.2f}, coverage {covered.mean():.1%}"
        )
    yield _uncropped_errors(clips, networks[0])


def _uncropped_errors(clips: list[Sequence3D], model: Path) -> str:
    """Scores the raw network output, since a run drops low-confidence keypoints and the paper does not."""
    network, errors = open_model(model, NetworkOptions()), []
    for clip in clips:
        truth = dict(zip(clip.frames[::10].tolist(), clip.pixels[::10], strict=True))
        for frame in open_source(clip.video).frames():
            if frame.index in truth:
                (pose,) = network.estimate([BoxRoi(frame, np.array([0, 0, *frame.size, 1.0]))])
                errors.append(
                    np.linalg.norm(pose.points[pose.skeleton.indices(LIMB_JOINTS)] - truth[frame.index], axis=-1)
                )
    return f"whole image, every tenth frame, unfiltered: 2D {np.mean(errors):.1f} px (median {np.median(errors):.1f})"


def _clip_errors(clip: Sequence3D, capture: kinetrace.Capture) -> tuple[np.ndarray, ...]:
    """Returns (T, 12) errors in pixels and metres, (T,) mean limb errors in degrees, and (T,) coverage."""
    truth, size = clip.world, np.array(clip.placed.size)
    points, positions, covered = np.full((*truth.shape[:2], 2), np.nan), np.full(truth.shape, np.nan), 0 * clip.frames
    if capture.people:
        keypoints, motion = capture.people[0].keypoints, capture.people[0].motion
        limb_pixels = (
            select_joints(keypoints.points, keypoints.skeleton.joints, LIMB_JOINTS)
            * size
            / capture.views[0].camera.size
        )
        points, _ = errors3d.fill_gaps(limb_pixels, keypoints.frames, clip.frames)
        positions, covered = errors3d.fill_gaps(motion.positions[:, _LIMBS], motion.frames, clip.frames)
    pixels = np.linalg.norm(np.where(np.isnan(points), size / 2, points) - clip.pixels, axis=-1)
    if np.isnan(positions).any():
        metres = errors3d.joint_errors(truth.mean(axis=1, keepdims=True), truth)
        return pixels, metres, np.full(len(truth), 90.0), covered
    aligned, bones = align_similarity(positions, truth), np.array([*map(clip.skeleton.indices, clip.skeleton.bones)])
    degrees = errors3d.bone_angle_errors(aligned, truth, bones).mean(axis=1)
    return pixels, errors3d.joint_errors(aligned, truth), degrees, covered


def published_speed(data: Path) -> Iterator[str]:
    """Times the first pipeline with HRNet-W48 at 384 x 288, with random weights and full confidence."""
    _, lifter = video_scoring.networks(MODELS, data / "images2d" / "lsp", data / "mocap", device=best_device())
    if not (model := MODELS / "untrained-w48.onnx").exists():
        from kinetrace.train.pose2d.model import PoseNetwork

        network = PoseNetwork(
            skeleton_from_joints(COCO_JOINTS), replace(video_scoring.hrnet(True, "cpu"), weights=None)
        )
        network.get_parameter("stages.head.bias").data.fill_(1)
        network.eval().write(model)
    clips = sorted(read_set(data / "mono3d" / "parkour", "test"), key=len)
    options = {"model": model, "detector": data / "models" / "yolox_nano.onnx", "lifter": lifter, "people": "tallest"}
    kinetrace.capture(clips[0].video, end=0.1, **options)  # This compiles the networks.
    wall, cpu = time.perf_counter(), time.process_time()
    capture = kinetrace.capture(clips[0].video, fps=clips[0].rate, **options)
    frames, wall, cpu = len(capture.views[0].frames), time.perf_counter() - wall, time.process_time() - cpu
    yield f"{frames / wall:.2f} frames/s on {usable_cores()} cores; {cpu / frames:.2f} s of CPU a frame, of {frames}"


def views_and_imus(data: Path) -> Iterator[str]:
    """Runs on Pose2Sim's demo. Limb directions come from the reference, so this does not measure accuracy."""
    views, calibration = pose2sim_demo()
    model = imu_fusion.network(MODELS, data / "images2d" / "lsp", device=best_device())
    reference = kinetrace.fuse(views, calibration=calibration, people=1)
    with tempfile.TemporaryDirectory() as folder:
        imu = imu_fusion.write_virtual_sensors(reference, Path(folder, "directions.csv"))
        captures = {
            "triangulated": kinetrace.fuse(views, calibration=calibration, model=model, people=1),
            "ORN+ and ORPSM+, directions from the reference": imu_fusion.fused(views, calibration, model, imu),
        }
    reference_motion = reference.people[0].motion
    for name, capture in captures.items():
        motion = capture.people[0].motion
        positions, covered = errors3d.fill_gaps(motion.positions[:, _LIMBS], motion.frames, reference_motion.frames)
        distance_mm = 1000 * np.nanmean(errors3d.joint_errors(positions, reference_motion.positions[:, _LIMBS]))
        sensors = len(capture.people[0].sensors)
        yield f"{name}: {distance_mm:.0f} mm from the reference, coverage {covered.mean():.0%}, {sensors} sensors used"
