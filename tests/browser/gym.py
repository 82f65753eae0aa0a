"""Renders a person in a gym, so that the manual can show video without anyone's footage."""

import cv2
import numpy as np

from kinetrace.body.model.pelvis import pelvis_rotations
from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_quaternion, unit_vector
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.skeleton import BODY
from kinetrace.train.rendering.humans import random_humans, rig_rotations
from kinetrace.train.rendering.images import Appearance, Renderer

SUPERSAMPLING = 2
LIGHT = unit_vector(np.array([-0.45, -0.6, 0.75]))  # towards the light, in the world
WALL_Y_M = 3.0
BUILD_SEED = 2
COLOURS = {"skin": (214, 160, 128), "hair": (58, 40, 30), "shirt": (30, 150, 140), "trousers": (40, 46, 66)}
COLOURS |= {"shoes": (225, 225, 225)}


def render_frames(motion, size=(1280, 720)):
    """Yields an RGB image of a 1.70 m person in each frame of a fitted `Motion`, from the side of their path."""
    level = Camera.assume((SUPERSAMPLING * size[0], SUPERSAMPLING * size[1]))
    camera = level.with_world_frame(np.eye(3), np.array([0, 4.8, -1.05]))
    room, rng = draw_room(camera), np.random.default_rng(BUILD_SEED)
    (human,) = random_humans(rng, 1)
    appearance = Appearance(
        **{part: np.array(colour, float) for part, colour in COLOURS.items()},
        trouser_length=0.35,
        sleeve_m=0.17,
        shirt_hem_m=0.02,
        looseness_m=(0.009, 0.005),
        light=camera.rotation @ LIGHT,
        ambient=0.5,
    )
    renderer, roots = Renderer(human, rng, appearance), motion.positions[:, 0].copy()
    rotations = rotation_from_quaternion(motion.rotations)
    poses = forward_kinematics(BODY, motion.offsets, rotations)  # unlike `positions`, these include unseen joints
    transforms, joints = human.pose(rig_rotations(poses, pelvis_rotations(rotations), np.zeros(roots.shape)))
    roots[:, :2] -= roots[:, :2].mean(axis=0)
    roots[:, 2] -= np.median(roots[:, 2] + joints[..., 2].min(axis=1)) - SOLE_HEIGHT_M
    for frame_transforms, root in zip(transforms, roots, strict=True):
        background = draw_shadow(room, camera, human, frame_transforms, root)
        yield cv2.resize(renderer.draw(background, camera, frame_transforms, root), size, interpolation=cv2.INTER_AREA)


def draw_room(camera):
    """A wooden floor with a court line, in front of a painted wall."""
    pixels = np.dstack(np.meshgrid(*map(np.arange, camera.size))) + 0.5
    rays = camera.rays(pixels) @ camera.rotation
    to_wall = (WALL_Y_M - camera.centre[1]) / rays[..., 1]
    to_floor = np.where(rays[..., 2] < 0, camera.centre[2] / np.abs(rays[..., 2]), np.inf)
    x, y, z = np.moveaxis(camera.centre + rays * np.minimum(to_wall, to_floor)[..., None], -1, 0)[..., None]
    plank_shades = np.random.default_rng(0).uniform(0.92, 1.05, 97)
    row = np.floor(x / 0.14)
    floor = np.array([206, 164, 112]) * plank_shades[(31 * row + np.floor(y / 1.6 + 0.37 * row)).astype(int) % 97]
    floor = np.where(np.abs(y - 1.5) < 0.04, [245, 245, 240], floor)
    wall = np.where(z < 0.9, [96, 122, 150], [226, 230, 234]) * np.where(x % 1.5 < 0.015, 0.88, 1)
    window = (z > 2.35) & (np.abs(x % 1.5 - 0.75) < 0.6)
    wall = np.where(z < 0.08, [60, 64, 72], np.where(window, [196, 222, 244], wall))
    return np.where((to_floor < to_wall)[..., None], floor, wall).astype(np.uint8)


def draw_shadow(room, camera, human, transforms, root):
    skinning = np.tensordot(human.weights, transforms, 1)
    vertices = np.einsum("vij,vj->vi", skinning[..., :3], human.vertices) + skinning[..., 3] + root
    shadow = np.zeros(room.shape[:2], np.uint8)
    for triangle in camera.project(vertices - vertices[:, 2:] / LIGHT[2] * LIGHT)[human.triangles].astype(np.int32):
        cv2.fillConvexPoly(shadow, triangle, 90)
    return (room * (1 - cv2.blur(shadow, (21, 9))[..., None] / np.float32(255))).astype(np.uint8)
