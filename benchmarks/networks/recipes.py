"""`--method yolov5-hr-tcm` with an HRNet: a small one that is trained once and cached, and the paper's for speed."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.networks.training2d import MODELS, best_device
from kinetrace import train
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
from kinetrace.train.pose2d import recipe as pose2d

_LIMBS, _METHOD = BODY.indices(LIMB_JOINTS), "yolov5-hr-tcm"


def _small_hrnet(data: Path) -> Path:
    if not (model := MODELS / "hrnet.onnx").exists():
        recipe = pose2d.named("hrnet-w18", device=(device := best_device()))
        recipe = replace(recipe, schedule=replace(recipe.schedule, steps=950))
        recipe = replace(recipe, size=(160, 192), batch=64) if device == "cuda" else recipe
        train.train_pose2d(data / "images2d" / "lsp", model, recipe, device)
    return model


def video_to_score(data: Path) -> Iterator[str]:
    """Evaluates on parkour. Gaps are interpolated; if nobody is detected, every joint is put at the centre."""
    model = _small_hrnet(data)
    clips = read_set(data / "mono3d" / "parkour", "test")
    for name, detector in (("tallest person's crop", data / "models" / "yolox_nano.onnx"), ("whole image", "none")):
        options = {"method": _METHOD, "model": model, "detector": detector}
        errors = [_clip_errors(clip, kinetrace.capture(clip.video, fps=clip.rate, **options)) for clip in clips]
        pixels, metres, degrees, covered = map(np.concatenate, zip(*errors, strict=True))
        dance, gymnastics = (deviation_to_score(degrees, rubric).mean() for rubric in ("dance", "gymnastics"))
        yield (
            f"{name}: 2D {pixels.mean():.1f} px (median {np.median(pixels):.1f}), "
            f"PA-MPJPE {1000 * metres.mean():.0f} mm, limbs {degrees.mean():.1f} degrees, "
            f"dance {dance:.1f}, gymnastics {gymnastics:.2f}, coverage {covered.mean():.1%}"
        )
    yield _uncropped_errors(clips, model)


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
    """Times the method with HRNet-W48 at 384 x 288, with random weights and full confidence."""
    if not (model := MODELS / "untrained-w48.onnx").exists():
        from kinetrace.train.pose2d.model import PoseNetwork

        network = PoseNetwork(
            skeleton_from_joints(COCO_JOINTS),
            replace(pose2d.named("hrnet-w48", published=True), size=(288, 384), weights=None),
        )
        network.get_parameter("stages.head.bias").data.fill_(1)
        network.eval().write(model)
    clips = sorted(read_set(data / "mono3d" / "parkour", "test"), key=len)
    options = {"model": model, "detector": data / "models" / "yolox_nano.onnx", "method": _METHOD}
    kinetrace.capture(clips[0].video, end=0.1, **options)  # This compiles the networks.
    wall, cpu = time.perf_counter(), time.process_time()
    capture = kinetrace.capture(clips[0].video, fps=clips[0].rate, **options)
    frames, wall, cpu = len(capture.views[0].frames), time.perf_counter() - wall, time.process_time() - cpu
    yield f"{frames / wall:.2f} frames/s on {usable_cores()} cores; {cpu / frames:.2f} s of CPU a frame, of {frames}"
