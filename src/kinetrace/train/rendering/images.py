"""Dresses a human mesh, and draws it in front of a background."""

from dataclasses import dataclass

import cv2
import numba
import numpy as np

from kinetrace.body.skinning.armature import vertex_normals
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.train.rendering.humans import RIG, Human

_LIGHT_SKIN, _DARK_SKIN = np.array([240.0, 198, 172]), np.array([88.0, 56, 40])
_ARM_BONES = RIG.indices(side + bone for side in ("Left", "Right") for bone in ("Arm", "ForeArm", "Hand"))
_HEAD_BONE = RIG.index("Head")
_MAX_LOOSENESS_M = 0.022  # how far clothing stands off the skin
_SHOE_THICKNESS_M = 0.009


@dataclass(frozen=True, eq=False)
class Appearance:
    """A person's colours, as (3,) RGB, their clothes and their lighting. Heights are metres above the mid-hip.

    Attributes:
        shoes: None for bare feet.
        trouser_length: from 0 at the hip to 1 at the ankle.
        sleeve_m: measured from the shoulder.
        looseness_m: how far the shirt and the trousers stand off the skin.
        light: (3,) the direction towards the light, in camera axes.
        ambient: the brightness of a surface that faces away from the light, from 0 to 1.
    """

    skin: np.ndarray
    hair: np.ndarray
    shirt: np.ndarray
    trousers: np.ndarray
    shoes: np.ndarray | None
    trouser_length: float
    sleeve_m: float
    shirt_hem_m: float
    looseness_m: tuple[float, float]
    light: np.ndarray
    ambient: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Appearance":
        shirt_looseness, trouser_looseness = _MAX_LOOSENESS_M * rng.random(2) ** 1.5
        return cls(
            skin=_LIGHT_SKIN + rng.random() ** 1.6 * (_DARK_SKIN - _LIGHT_SKIN),
            hair=rng.uniform(15, 110) * np.array([1, 0.8, 0.6]),
            shirt=_random_colour(rng),
            trousers=_random_colour(rng),
            shoes=_random_colour(rng) if rng.random() < 0.85 else None,
            trouser_length=rng.choice([0.95, 0.4, 0.2], p=[0.5, 0.3, 0.2]) + rng.normal(0, 0.025),
            sleeve_m=rng.choice([0.0, 0.14, 0.2, 0.46]),
            shirt_hem_m=rng.choice([rng.uniform(-0.07, 0.1), 0.26], p=[0.88, 0.12]),
            looseness_m=(0.004 + shirt_looseness, trouser_looseness),
            light=unit_vector(rng.normal([0, -0.7, -0.7], 0.5)),
            ambient=rng.uniform(0.3, 0.7),
        )


class Renderer:
    """Draws one human. `rng` varies the folds and seams of the clothes, and chooses the appearance if none is given."""

    def __init__(self, human: Human, rng: np.random.Generator, appearance: Appearance | None = None) -> None:
        appearance = appearance or Appearance.random(rng)
        self._triangles, self._weights = human.triangles, human.weights
        self._normals = vertex_normals(human.vertices, human.triangles).astype(np.float32)
        self._colours, thickness = _dress(human, appearance, rng)
        self._vertices = (human.vertices + thickness[:, None] * self._normals).astype(np.float32)
        self._light, self._ambient = appearance.light, appearance.ambient

    def draw(self, background: np.ndarray, camera: Camera, transforms: np.ndarray, root: np.ndarray) -> np.ndarray:
        """Returns the (H, W, 3) RGB `background` with the person on it.

        `transforms` is one (B, 3, 4) frame of `Human.pose`, and `root` is the (3,) mid-hip in world metres.
        """
        to_camera = camera.rotation @ transforms
        to_camera[..., 3] += camera.world_to_camera(root)
        skinning = (self._weights @ to_camera.reshape(-1, 12).astype(np.float32)).reshape(-1, 3, 4)
        pixels, colours = _project_and_shade(
            skinning, self._vertices, self._normals, self._colours, camera.matrix, self._light, self._ambient
        )
        image = background.copy()
        _rasterise(image, pixels, colours, self._triangles)
        return cv2.GaussianBlur(image, (3, 3), 0.6)


def random_background(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """An (H, W, 3) RGB image of muted gradients, with rectangles and lines for clutter."""
    coarse = rng.uniform(40, 220) + rng.normal(0, 25, (4, 4, 1)) + rng.normal(0, 12, (4, 4, 3)) + rng.normal(0, 12, 3)
    image = cv2.resize(coarse.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
    for _ in range(rng.integers(16)):
        start, end = (rng.uniform(-0.2, 1.2, (2, 2)) * size).astype(int).tolist()
        draw, thickness = (cv2.rectangle, -1) if rng.random() < 0.5 else (cv2.line, int(rng.integers(1, 5)))
        draw(image, start, end, (0.6 * _random_colour(rng) + 0.4 * coarse.mean()).tolist(), thickness)
    return image


def _random_colour(rng: np.random.Generator) -> np.ndarray:
    grey = 20 + 215 * rng.random() ** 1.4
    return (grey + rng.choice([0.1, 0.5, 1.0]) * rng.normal(0, 55, 3)).clip(10, 245)


def _dress(human: Human, appearance: Appearance, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(V, 3) RGB colours, and (V,) metres by which clothes, shoes and hair stand off the skin."""
    x, y, z = human.vertices.T
    joints = dict(zip(BODY.joints, human.joints, strict=True))
    colours = np.tile(appearance.skin.astype(float), (len(x), 1))
    thickness = np.zeros(len(x))
    on_arm, on_head = human.weights[:, _ARM_BONES].sum(axis=1) > 0.5, human.weights[:, _HEAD_BONE] > 0.5
    from_shoulder = np.min(
        [np.linalg.norm(human.vertices - joints[name], axis=1) for name in both_sides("shoulder")], 0
    )
    folds = np.sin(human.vertices @ rng.normal(0, 28, (3, 6)) + rng.uniform(0, 6, 6)).mean(axis=1)

    def cover(region: np.ndarray, colour: np.ndarray, metres: float) -> None:
        colours[region] = colour * (1 + rng.uniform(0.05, 0.35) * folds[region, None])
        thickness[region] = metres * (1 + folds[region])

    ankle, waist = joints["left_ankle"][2], rng.uniform(0.05, 0.15)
    shirt_looseness, trouser_looseness = appearance.looseness_m
    cover(~on_arm & (z > appearance.trouser_length * ankle) & (z < waist), appearance.trousers, trouser_looseness)
    collar = joints["left_shoulder"][2] + rng.uniform(0.05, 0.085)
    shirt = np.where(on_arm, from_shoulder < appearance.sleeve_m, (z > appearance.shirt_hem_m) & (z < collar))
    cover(shirt & ~on_head, appearance.shirt, shirt_looseness)
    if appearance.shoes is not None:
        cover(z < ankle + rng.uniform(-0.01, 0.03), appearance.shoes, _SHOE_THICKNESS_M)

    nose = human.vertices[np.where(on_head, x, -np.inf).argmax()]
    behind, above = nose[0] - x, z - nose[2]
    cover(on_head & (above > 0.13 - rng.uniform(0.8, 1.2) * behind), appearance.hair, rng.uniform(0.003, 0.02))
    face = on_head & (behind < 0.06)
    colours[face & (np.abs(np.abs(y) - 0.03) < 0.013) & (np.abs(above - 0.04) < 0.013)] *= 0.45  # eyes and brows
    colours[face & (np.abs(y) < 0.022) & (np.abs(above + 0.033) < 0.006)] *= [0.75, 0.55, 0.55]  # lips
    return colours.astype(np.float32), thickness


@numba.njit(cache=True, fastmath=True)
def _project_and_shade(
    skinning: np.ndarray,
    vertices: np.ndarray,
    normals: np.ndarray,
    colours: np.ndarray,
    intrinsics: np.ndarray,
    light: np.ndarray,
    ambient: float,
) -> tuple[np.ndarray, np.ndarray]:
    """(V, 3) x and y in pixels with the depth in metres, and (V, 3) lit colours."""
    pixels, lit, point = np.empty_like(vertices), np.empty_like(colours), np.empty(3)
    for vertex in range(len(vertices)):
        diffuse = 0.0
        for row in range(3):
            point[row] = skinning[vertex, row, 3]
            for column in range(3):
                point[row] += skinning[vertex, row, column] * vertices[vertex, column]
                diffuse += light[row] * skinning[vertex, row, column] * normals[vertex, column]
        for axis in range(2):
            pixels[vertex, axis] = intrinsics[axis, axis] * point[axis] / point[2] + intrinsics[axis, 2]
        pixels[vertex, 2] = point[2]
        for channel in range(3):
            brightness = ambient + (1.15 - ambient) * max(0.15 + 0.85 * diffuse, 0)
            lit[vertex, channel] = min(colours[vertex, channel] * brightness, 255)
    return pixels, lit


@numba.njit(cache=True, fastmath=True)
def _rasterise(image: np.ndarray, pixels: np.ndarray, colours: np.ndarray, triangles: np.ndarray) -> None:
    """Draws the front-facing triangles with Gouraud shading and a depth buffer."""
    height, width = image.shape[:2]
    nearest = np.full((height, width), 1e9, np.float32)
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        ax, bx, cx = pixels[a, 0] - 0.5, pixels[b, 0] - 0.5, pixels[c, 0] - 0.5
        ay, by, cy = pixels[a, 1] - 0.5, pixels[b, 1] - 0.5, pixels[c, 1] - 0.5
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area >= 0 or min(pixels[a, 2], pixels[b, 2], pixels[c, 2]) < 0.1:
            continue
        for y in range(max(int(np.ceil(min(ay, by, cy))), 0), min(int(max(ay, by, cy)) + 1, height)):
            for x in range(max(int(np.ceil(min(ax, bx, cx))), 0), min(int(max(ax, bx, cx)) + 1, width)):
                u = ((bx - x) * (cy - y) - (cx - x) * (by - y)) / area
                v = ((cx - x) * (ay - y) - (ax - x) * (cy - y)) / area
                w = 1 - u - v
                depth = u * pixels[a, 2] + v * pixels[b, 2] + w * pixels[c, 2]
                if min(u, v, w) >= 0 and depth < nearest[y, x]:
                    nearest[y, x] = depth
                    for channel in range(3):
                        image[y, x, channel] = (
                            u * colours[a, channel] + v * colours[b, channel] + w * colours[c, channel]
                        )
