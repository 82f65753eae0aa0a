"""Measures BlazePose's keypoint offsets on rendered people, and trains the network of `lift.keypoint_offsets`.

Run `python -m kinetrace.train.rendering.offsets MOCAP` to remake the shipped weights. It takes about ten CPU-minutes.
"""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn

from kinetrace.body.model.pelvis import tilt_from_trunk
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import frame_from_axes, rotation_from_vector
from kinetrace.core.skeleton import BLAZEPOSE, BODY, both_sides
from kinetrace.evaluate import cmu
from kinetrace.lift.keypoint_offsets import OFFSET_JOINTS, WEIGHTS, encode_poses
from kinetrace.lift.preprocessing import source_keypoints
from kinetrace.media.frame import Frame
from kinetrace.models.catalog import BLAZEPOSE_FULL
from kinetrace.models.store import fetch
from kinetrace.pose2d.blazepose.networks import BlazePoseLandmarker
from kinetrace.pose2d.roi import Roi
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.rendering.humans import Human, random_humans, rig_rotations
from kinetrace.train.rendering.images import Renderer, random_background

_BUILDS, _OUTFITS, _POSES_PER_OUTFIT = 64, 2400, 12
_IMAGE_PIXELS, _MARGIN_M = 320, 0.2
_HEAD_TURN_STD_RAD, _PELVIS_TILT_STD_RAD = (0.08, 0.2, 0.35), 0.06
_HIDDEN_UNITS, _STEPS, _BATCH = 192, 6000, 256
_OUTPUT_UNIT_M, _CAUCHY_SCALE_M = 0.03, 0.04  # the loss is robust, since swapped limbs are not offsets
_INPUT_NOISE = 0.04  # in use, the bone directions are estimates
_SOURCES = [source_keypoints(BODY.joints[joint], BLAZEPOSE) for joint in OFFSET_JOINTS]


def measure_offsets(
    human: Human, poses: np.ndarray, model: BlazePoseLandmarker, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Renders the human in each (J, 3) pose, in camera axes. Yields the true joints and (K, 2) offsets in metres."""
    hips, shoulders, knees = (poses[:, BODY.indices(both_sides(part))] for part in ("hip", "shoulder", "knee"))
    trunk = frame_from_axes(hips[:, 0] - hips[:, 1], shoulders.sum(axis=1))
    tilt = tilt_from_trunk(trunk, knees - hips) * rng.uniform(0.5, 1.9, len(poses))
    tilt += rng.normal(0, _PELVIS_TILT_STD_RAD, len(poses))
    pelvis, head_turn = trunk @ rotation_from_vector(tilt[:, None] * [0, 1, 0]), rng.normal(size=(len(poses), 3))
    renderer, size = Renderer(human, rng), (_IMAGE_PIXELS, _IMAGE_PIXELS)
    for transforms, joints in zip(
        *human.pose(rig_rotations(poses, pelvis, head_turn * _HEAD_TURN_STD_RAD)), strict=True
    ):
        root = np.array([0, 0, np.exp(rng.uniform(np.log(2), np.log(10)))])
        in_camera = joints + root
        reach = np.linalg.norm(in_camera[:, :2] / in_camera[:, 2:], axis=1).max() + _MARGIN_M / root[2]
        focal = _IMAGE_PIXELS / 2 / reach * rng.uniform(0.75, 1)
        camera = Camera(size, Camera.assume(size, focal).matrix, np.zeros(5), np.eye(3), np.zeros(3), assumed=False)
        frame = Frame.from_rgb(renderer.draw(random_background(rng, size), camera, transforms, root))
        pixels = camera.project(in_camera)
        # As in tracking, the second ROI comes from the network's own output. Their mean has less noise.
        first = model.estimate(frame, Roi.around_keypoints(pixels, BODY).adjust(1.08), rng.random() < 0.5)
        points = (first.points + model.estimate(frame, first.roi.snap(), rng.random() < 0.5).points) / 2
        keypoints = np.array([points[sources].mean(axis=0) for sources in _SOURCES])
        yield joints, (keypoints - pixels[OFFSET_JOINTS]) * in_camera[OFFSET_JOINTS, 2:] / focal


def fit_network(poses: np.ndarray, offsets: np.ndarray, steps: int = _STEPS) -> list[np.ndarray]:
    """Each layer's weight and bias, fitted to (N, J, 3) poses, their (N, K, 2) offsets, and their mirror images."""
    mirror = [OFFSET_JOINTS.index(BODY.mirror[joint]) for joint in OFFSET_JOINTS]
    features, roll = encode_poses(np.concatenate([poses, poses[:, BODY.mirror] * [-1, 1, 1]]))
    upright = np.concatenate([offsets, offsets[:, mirror] * [-1, 1]]) @ [1, 1j] * roll.conj()
    inputs, targets = torch.from_numpy(features), torch.view_as_real(torch.from_numpy(upright.astype(np.complex64)))
    torch.manual_seed(0)
    sizes = [features.shape[1], _HIDDEN_UNITS, _HIDDEN_UNITS, 2 * len(OFFSET_JOINTS)]
    layers = [nn.Linear(columns, units) for columns, units in pairwise(sizes)]
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.15)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(inputs), (_BATCH,))
        predicted = _OUTPUT_UNIT_M * network(inputs[rows] + _INPUT_NOISE * torch.randn(_BATCH, sizes[0]))
        squares = (predicted.view(_BATCH, -1, 2) - targets[rows]).square().sum(dim=-1)
        optimizer.zero_grad()
        torch.log1p(squares / _CAUCHY_SCALE_M**2).mean().backward()
        optimizer.step()
        schedule.step()
    arrays = [array.detach().numpy() for layer in layers for array in (layer.weight.T, layer.bias)]
    return [*arrays[:-2], *(_OUTPUT_UNIT_M * array for array in arrays[-2:])]


def main(mocap: Path) -> None:
    rng = np.random.default_rng(0)
    humans, motions = random_humans(rng, _BUILDS), MotionSampler(cmu.read_clips(mocap, "train"))
    model, samples = BlazePoseLandmarker(*fetch([BLAZEPOSE_FULL])), []
    for outfit in range(_OUTFITS):
        poses = motions.sample(rng, _POSES_PER_OUTFIT, 1)[0][:, 0].astype(float)
        samples += list(measure_offsets(humans[outfit % _BUILDS], poses, model, rng))
    joints, offsets = map(np.array, zip(*samples, strict=True))
    np.savez(WEIGHTS, *(array.astype(np.float16) for array in fit_network(joints, offsets)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
