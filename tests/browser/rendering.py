"""Renders a clothed human mesh in a gym, so that the manual can show video without anyone's footage."""

import cv2
import numba
import numpy as np

from kinetrace.body.skinning.armature import ARMATURE, TO_Y_UP, TPose, bone_rotations
from kinetrace.body.skinning.mesh import build_human_mesh
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_quaternion, unit_vector

SUPERSAMPLING = 2
LIGHT = unit_vector(np.array([-0.45, -0.6, 0.75]))  # towards the light, in the world
WALL_Y_M = 3.0
SKIN, SHIRT, SHORTS, SHOES, HAIR = np.array(
    [(214, 160, 128), (30, 150, 140), (40, 46, 66), (240, 240, 240), (58, 40, 30)]
)


def render_frames(motion, size=(1280, 720)):
    """Yields an RGB image of each frame of a fitted `Motion`, from a level camera at the side of its path."""
    rest = TPose.from_offsets(motion.offsets)
    (mesh,) = build_human_mesh(rest)
    centre = np.nanmean(motion.positions[:, 0], axis=0) * [1, 1, 0]
    level = Camera.assume((SUPERSAMPLING * size[0], SUPERSAMPLING * size[1]))
    camera = level.with_world_frame(np.eye(3), np.array([0, 4.8, -1.05]))
    room = draw_room(camera)
    local_rotations = bone_rotations(rotation_from_quaternion(motion.rotations))
    for rotations, pelvis in zip(local_rotations, motion.positions[:, 0] - centre, strict=True):
        vertices, normals = pose_mesh(mesh, rest, rotations)
        image = draw_person(room, camera, mesh, rest, vertices + pelvis, normals)
        yield cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def pose_mesh(mesh, rest, local_rotations):
    """Linear blend skinning. Returns (V, 3) vertices about the pelvis and (V, 3) normals, with Z up."""
    rotations, heads = local_rotations.copy(), rest.heads.copy()
    for bone, parent in list(enumerate(ARMATURE.parents))[1:]:
        rotations[bone] = rotations[parent] @ local_rotations[bone]
        heads[bone] = heads[parent] + rotations[parent] @ rest.offsets[bone]
    blended = np.tensordot(mesh.weights, rotations, 1)
    translations = mesh.weights @ (heads - np.einsum("bij,bj->bi", rotations, rest.heads))
    vertices, normals = (np.einsum("vij,vj->vi", blended, vectors) for vectors in (mesh.vertices, mesh.normals))
    return (vertices + translations) @ TO_Y_UP, normals @ TO_Y_UP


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
    return np.where((to_floor < to_wall)[..., None], floor, wall).astype(np.float32)


def draw_person(room, camera, mesh, rest, vertices, normals):
    shadow = np.zeros(room.shape[:2], np.uint8)
    for triangle in camera.project(vertices - vertices[:, 2:] / LIGHT[2] * LIGHT)[mesh.triangles].astype(np.int32):
        cv2.fillConvexPoly(shadow, triangle, 90)
    image = room * (1 - cv2.blur(shadow, (21, 9))[..., None] / np.float32(255))
    depths = camera.world_to_camera(vertices)[:, 2]
    attributes = np.column_stack([mesh.vertices, normals])
    values, covered = rasterise(camera.project(vertices), depths, attributes, mesh.triangles, *camera.size)
    rest_points, pixel_normals = np.split(values[covered], 2, axis=1)
    brightness = 0.5 + 0.6 * (unit_vector(pixel_normals) @ LIGHT).clip(0)
    image[covered] = clothing_colours(rest_points, rest) * brightness[:, None]
    return image.clip(0, 255).astype(np.uint8)


def clothing_colours(points, rest):
    """(N, 3) RGB of (N, 3) points on the skin in the T-pose, where X is left, Y is up and Z is forward."""
    x, y, z = points.T
    head, collar = rest["Head"], rest["Neck"][1] - 0.03
    hair = y - head[1] > 0.06 + 0.7 * (z - head[2])
    shirt = (y > 0.06) & (np.abs(x) < rest["LeftArm"][0] + 0.15) & ((y < collar) | (np.abs(x) > 0.08) & (y < head[1]))
    shorts = (y <= 0.06) & (y > rest["LeftLeg"][1] + 0.13)
    shoes = y < rest["LeftFoot"][1] + 0.03
    return np.select([mask[:, None] for mask in (hair, shirt, shorts, shoes)], [HAIR, SHIRT, SHORTS, SHOES], SKIN)


@numba.njit
def rasterise(pixels, depths, attributes, triangles, width, height):
    """Interpolates (V, A) vertex attributes with a depth buffer. Returns an (H, W, A) image and its (H, W) mask."""
    nearest = np.full((height, width), np.inf)
    values = np.zeros((height, width, attributes.shape[1]), np.float32)
    for a, b, c in triangles:
        (ax, ay), (bx, by), (cx, cy) = pixels[a], pixels[b], pixels[c]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0:
            continue
        for y in range(max(int(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 1, height)):
            for x in range(max(int(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 1, width)):
                u = ((bx - x) * (cy - y) - (cx - x) * (by - y)) / area
                v = ((cx - x) * (ay - y) - (ax - x) * (cy - y)) / area
                w = 1 - u - v
                depth = u * depths[a] + v * depths[b] + w * depths[c]
                if min(u, v, w) >= 0 and depth < nearest[y, x]:
                    nearest[y, x] = depth
                    values[y, x] = u * attributes[a] + v * attributes[b] + w * attributes[c]
    return values, nearest < np.inf
