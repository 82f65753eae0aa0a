"""Depth images of bodies made of spheres, in a room with a floor and a far wall."""

import numpy as np
from PIL import Image

from kinetrace.core.skeleton import BODY

_RADII = {"pelvis": 0.12, "spine": 0.12, "thorax": 0.11, "neck": 0.05, "head": 0.1, "hip": 0.085, "knee": 0.06}
_RADII_M = np.array([_RADII.get(joint.split("_")[-1], 0.042) for joint in BODY.joints])
_WALL_M = 9.0


def render_depth(camera, bodies, width=320):
    """(H, W) uint16 millimetres of (N, J, 3) joints in world metres, at any `width` with the camera's field of view."""
    step = camera.size[0] / width
    columns, rows = np.meshgrid(np.arange(width) + 0.5, np.arange(round(camera.size[1] / step)) + 0.5)
    rays = camera.rays(np.dstack([columns, rows]) * step)
    depth = np.minimum(camera.centre[2] / np.maximum(-(rays @ camera.rotation)[..., 2], 1e-6), _WALL_M)
    along = np.linspace(0, 1, 9)[:, None]
    radii = (_RADII_M + along * (_RADII_M[BODY.parents] - _RADII_M)).ravel()
    for joints in bodies:
        centres = (joints + along[..., None] * (joints[BODY.parents] - joints)).reshape(-1, 3)
        pixels, centres = camera.project(centres) / step, camera.world_to_camera(centres)
        for (x, y), centre, radius in zip(pixels.astype(int).tolist(), centres, radii, strict=True):
            reach = int(1.5 * radius * camera.matrix[0, 0] / step / centre[2]) + 1
            box = np.s_[max(y - reach, 0) : max(y + reach + 1, 0), max(x - reach, 0) : max(x + reach + 1, 0)]
            a, b = (rays[box] ** 2).sum(axis=-1), rays[box] @ centre
            discriminant = b**2 - a * (centre @ centre - radius**2)
            depth[box] = np.where(
                discriminant > 0, np.minimum(depth[box], (b - abs(discriminant) ** 0.5) / a), depth[box]
            )
    return np.rint(1000 * depth).astype(np.uint16)


def write_depth(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{index}.png", compress_level=1)
    return folder
