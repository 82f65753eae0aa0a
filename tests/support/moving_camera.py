"""A textured room as a moving camera sees it, with the keypoints of the people in it."""

import functools
from types import SimpleNamespace

import cv2
import numpy as np

from kinetrace.core.camera import Camera, CameraPath
from kinetrace.core.capture import Recording
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.evaluate.simulation.virtual_cameras import KeypointNoise, simulate_keypoints
from kinetrace.pose2d.config import CameraMotionConfig
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.background_tracker import BackgroundTracker
from kinetrace.pose2d.tracking.camera_motion import Thumbnailer

CAMERA = Camera.assume((1280, 720))
THUMBNAILER = Thumbnailer(CAMERA.size, CameraMotionConfig().tracking_px)
_TEXTURE_PX = 512


@functools.cache
def _texture():
    return cv2.resize(np.random.default_rng(0).integers(40, 215, (96, 96), np.uint8), (_TEXTURE_PX,) * 2)


def camera_path(times, centres=(0, -5, 1.4), yaw_deg=0.0, zoom=1.0, shake_deg=0.0, pitch_deg=5.0):
    """A camera that looks along +Y, turned to the left by `yaw_deg` and down by `pitch_deg`."""
    shake = shake_deg * np.sin(2 * np.pi * np.outer(times, [0.9, 0.6, 1.3]) + [0, 1, 2])
    shake[:, 0] += pitch_deg
    turn = rotation_from_vector(np.outer(np.radians(-yaw_deg + 0 * times), [0, 0, 1]))
    rotations = rotation_from_vector(np.radians(shake)) @ CAMERA.rotation @ turn
    centres = np.broadcast_to(np.asarray(centres, float), (len(times), 3))
    return CameraPath(rotations, centres, zoom + 0 * times, np.ones(len(times), bool))


def render_room(camera, half_width=12.0):
    """A thumbnail of the floor and the four walls of a square room about the origin."""
    image, side = THUMBNAILER.mask_background([]) * 0, 2 * half_width
    to_thumbnail = np.diag([THUMBNAILER.scale, THUMBNAILER.scale, 1]) @ camera.matrix
    corners = half_width * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]])
    planes = [(corners[0], [side, 0, 0], [0, -side, 0])]
    planes += [(corners[n - 1], corners[n] - corners[n - 1], [0, 0, side]) for n in range(4)]
    rows, columns = np.indices(image.shape, np.float32) + 0.5
    for origin, across, along in planes:
        axes = camera.rotation @ np.transpose([across, along]) / _TEXTURE_PX
        to_texture = np.linalg.inv(to_thumbnail @ np.column_stack([axes, camera.world_to_camera(origin)]))
        u, v, w = (a * columns + b * rows + c for a, b, c in to_texture.tolist())
        hit = (np.minimum(u, v) >= 0) & (np.maximum(u, v) <= _TEXTURE_PX * w)
        if hit.any():
            u, v = (np.divide(value, w, out=np.zeros_like(w), where=hit) for value in (u, v))
            image[hit] = cv2.remap(_texture(), u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[hit]
    return image


def film(path, times, *bodies, edit=None, seed=0, noise=KeypointNoise(white=0.003, drift=0.003)):  # noqa: B008
    """The recording of (T, J, 3) bodies in the room. `edit` changes each thumbnail, given its row."""
    cameras, rng, tracks = [path.camera_at(row, CAMERA) for row in range(len(times))], np.random.default_rng(seed), []
    identity = Camera(CAMERA.size, np.eye(3), np.zeros(5), np.eye(3), np.zeros(3), True)
    for body in bodies:
        in_camera = np.stack([camera.world_to_camera(pose) for camera, pose in zip(cameras, body, strict=True)])
        seen = simulate_keypoints(in_camera, times, identity, 1.7, rng, noise)
        points = seen.points * CAMERA.matrix[0, 0] * path.zoom[:, None, None] + CAMERA.matrix[:2, 2]
        tracks.append(Keypoints(seen.skeleton, seen.frames, times, points, seen.confidence, seen.scores))
    tracker = BackgroundTracker(CameraMotionConfig())
    for row, camera in enumerate(cameras):
        outlines = [track.points[row][track.confidence[row] > 0] for track in tracks]
        people = [SimpleNamespace(points=points, roi=Roi(0, 0, np.ptp(points, axis=0).max())) for points in outlines]
        mask = THUMBNAILER.mask_background(people)
        tracker.add(edit(render_room(camera), row) if edit else render_room(camera), mask)
    ids = tuple(range(1, len(tracks) + 1))
    return Recording(np.arange(len(times)), times, tuple(tracks), (), CAMERA.size, ids, (), 0.0, tracker.result())
