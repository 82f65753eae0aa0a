"""People who walk by formula, and calibrated, synchronised views of them."""

from dataclasses import replace

import numpy as np

from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton, both_sides
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.rig.view import CameraView
from support.bodies import walking_poses

EXACT = virtual_cameras.KeypointNoise(white=0, drift=0, dropped=0)
NOISY = virtual_cameras.KeypointNoise(white=0.005, drift=0.005, outliers=0.05)
ROOM = np.array([[[-2.0, -2, 0], [2, 2, 2], [-2, 2, 0], [2, -2, 2]]])
LIMBS, LEGS = BODY.indices(LIMB_JOINTS), both_sides("knee", "ankle", "toe", "heel")


def walking(start=(-1.0, 0.0), heading=0.0, speed=1.0, phase=0.0, size=1.0):
    """A walker, as a function from times to (T, J, 3) metres."""

    def at(times):
        path = np.array([*start, 0.88 * size]) + np.outer(speed * times, [np.cos(heading), np.sin(heading), 0])
        return size * walking_poses(times + phase, heading) + path[:, None]

    return at


def walk_over_ground(times, heading):
    """`walking_poses` moving over the ground, with the lower foot always staying where it landed."""
    poses, soles = walking_poses(times, heading), BODY.indices(both_sides("heel", "toe"))
    lowest = np.array(soles)[poses[:, soles, 2].argmin(axis=1)]
    rows = np.arange(len(times) - 1)
    steps = poses[rows, lowest[:-1]] - poses[rows + 1, lowest[:-1]]
    roots = np.vstack([np.zeros(3), steps.cumsum(axis=0)])
    roots[:, 2] = SOLE_HEIGHT_M - poses[:, soles, 2].min(axis=1)
    return poses + roots[:, None]


def simulate_view(camera, people, rng, noise=NOISY, seconds=2.0, rate=30.0, offset=0.0):
    frames = np.arange(round(seconds * rate))
    times = frames / rate
    tracks = tuple(
        virtual_cameras.simulate_keypoints(person(times + offset), times, camera, 1.7, rng, noise) for person in people
    )
    return CameraView("a view", camera, frames, times, tracks, offset)


def simulate_rig(people, camera_count=4, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [
        simulate_view(camera, people, rng, **options) for camera in virtual_cameras.place_rig(ROOM, camera_count, rng)
    ]


def map_tracks(view, change):
    return replace(view, tracks=tuple(map(change, view.tracks)))


def keep_joints(track, joints, names=None):
    columns = track.skeleton.indices(joints)
    skeleton = Skeleton(tuple(names or joints))
    return replace(track, skeleton=skeleton, points=track.points[:, columns], confidence=track.confidence[:, columns])


def limb_error(result, person):
    """The mean error of the limb joints in metres."""
    points = result.points[:, result.skeleton.indices(LIMB_JOINTS)]
    return np.nanmean(np.linalg.norm(points - person(result.times)[:, LIMBS], axis=-1))
