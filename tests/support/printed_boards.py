"""Printed boards seen by known cameras, as rendered images or as tracks of corners."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.rig.calibration.board.track import BoardTrack

SIZE, SQUARE, PRINT_PX = (640, 480), 0.1, 48
MIDDLE = np.array([0, 0, 0.9])
FACING_SOUTH = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # upright, with its front towards -Y
LYING = np.diag([1.0, -1, -1])


def camera_at(degrees, focal=600.0, k1=-0.1, distance=1.8):
    """A camera 1.4 m high on a circle around `MIDDLE`. At 0 degrees it is on the -Y side."""
    angle = np.radians(degrees)
    centre = np.array([distance * np.sin(angle), -distance * np.cos(angle), 1.4])
    forward = unit_vector(MIDDLE - [0, 0, 0.25] - centre)
    right = unit_vector(np.cross(forward, [0, 0, 1]))
    rotation = np.array([right, np.cross(forward, right), forward])
    camera = replace(Camera.assume(SIZE, focal), distortion=np.array([k1, 0.02, 0, 0, 0]))
    return replace(camera, rotation=rotation, translation=-rotation @ centre)


def waved_board(seed=0, heading=lambda time: 0.0):
    """A hand-held board, as a function from time to rotation and centre. `heading` gives its azimuth in degrees."""
    rng = np.random.default_rng(seed)
    speeds, phases = rng.uniform(0.7, 2.0, 6), rng.uniform(0, 6, 6)

    def pose(time):
        swing = np.sin(speeds * time + phases) * [0.45, 0.35, 0.5, 0.4, 0.25, 0.2]
        about = rotation_from_vector(np.array([0, 0, np.radians(heading(time))]))
        return about @ rotation_from_vector(swing[:3]) @ FACING_SOUTH, MIDDLE + swing[3:]

    return pose


def then_laid_down(pose, when, centre=(0, 0.1, 0)):
    return lambda time: pose(time) if time < when else (LYING, np.array(centre, float))


def simulate_track(camera, grid, pose, start=0.0, seconds=12.0, seed=0, hidden=lambda time: False, thickness=None):
    """Noisy corners. A symmetric board's corners are numbered in a random order each time that it is lost.

    With a `thickness` in metres, the board has its mirror image on its back.
    """
    rng, times = np.random.default_rng(seed), np.arange(0, seconds, 0.1)
    corners, order = np.full((len(times), len(grid.points), 2), np.nan), grid.orderings[-1]
    for row, time in enumerate(times + start):
        rotation, centre = pose(time)
        cosine = rotation[:, 2] @ unit_vector(centre - camera.centre)
        from_behind = thickness is not None and cosine < -0.3
        pixels = camera.project((grid.points + np.array([0, 0, thickness if from_behind else 0])) @ rotation.T + centre)
        facing = cosine > 0.3 or from_behind
        if facing and not hidden(time) and ((pixels > 0) & (pixels < SIZE)).all():
            corners[row] = pixels[order] + rng.normal(0, 0.15, pixels.shape)
        else:
            order = grid.orderings[rng.integers(len(grid.orderings))]
    return BoardTrack(f"view{seed}", Path(f"view{seed}.mp4"), SIZE, times, corners, timed=True)


def charuco_print(columns, rows, dictionary=cv2.aruco.DICT_4X4_50, legacy=False, inverted=False):
    board = cv2.aruco.CharucoBoard((columns, rows), 1, 0.7, cv2.aruco.getPredefinedDictionary(dictionary))
    board.setLegacyPattern(legacy)
    image = np.pad(board.generateImage((columns * PRINT_PX, rows * PRINT_PX)), PRINT_PX // 2, constant_values=255)
    return 255 - image if inverted else image


def checker_print(columns, rows):
    squares = np.uint8(255 * (np.indices((rows, columns)).sum(axis=0) % 2))
    return np.pad(np.kron(squares, np.ones((PRINT_PX, PRINT_PX), np.uint8)), PRINT_PX * 2 // 3, constant_values=255)


def render_board(camera, printed, poses):
    """RGB images of the printed pattern at each pose, rendered by casting a ray through each pixel's centre."""
    pixels = np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=-1) + 0.5
    rays = np.float32(camera.rays(camera.undistort(pixels)) @ camera.rotation)
    blurred, middle = cv2.GaussianBlur(printed, (0, 0), 1), np.array(printed.shape[::-1]) / 2 - 0.5
    for rotation, centre in poses:
        origin = (camera.centre - centre) @ rotation * PRINT_PX / SQUARE + [*middle, 0]
        to_print = np.array([[-origin[2], 0, origin[0]], [0, -origin[2], origin[1]], [0, 0, 1]]) @ rotation.T
        x, y, depth = cv2.split(cv2.transform(rays, to_print))
        grey = cv2.remap(blurred, x / depth, y / depth, cv2.INTER_LINEAR, borderValue=128)
        yield cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def pose_errors(estimated, true):
    """The largest position error in metres and rotation error in degrees, relative to the first camera."""

    def relative(cameras):
        first = cameras[0]
        return [(first.rotation @ (c.centre - first.centre), c.rotation @ first.rotation.T) for c in cameras]

    pairs = list(zip(relative(estimated), relative(true), strict=True))
    cosine = min((np.trace(a[1] @ b[1].T) - 1) / 2 for a, b in pairs)
    return max(np.linalg.norm(a[0] - b[0]) for a, b in pairs), np.degrees(np.arccos(min(cosine, 1)))
