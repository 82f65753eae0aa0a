"""The up direction of a rig's world frame, from cameras that face each other, are rolled, or lie on their sides."""

from dataclasses import replace

import numpy as np
import pytest
from support.rigs import wandering

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton, both_sides
from kinetrace.rig.person import TriangulatedPerson
from kinetrace.rig.world import estimate_world

TIMES = np.arange(90) / 30
SKELETON = Skeleton((*LIMB_JOINTS, *both_sides("heel", "toe"), *both_sides("ear"), "nose"))


def camera_at(azimuth_deg, roll_deg):
    """A camera 2.2 m high and 3 m from the origin, which looks down at a standing person's hips."""
    centre = np.array([3 * np.cos(np.radians(azimuth_deg)), 3 * np.sin(np.radians(azimuth_deg)), 2.2])
    forward = unit_vector([0, 0, 1] - centre)
    right = unit_vector(np.cross(forward, [0, 0, 1]))
    rotation = rotation_from_vector(np.radians([0, 0, roll_deg])) @ [right, np.cross(forward, right), forward]
    return replace(Camera.assume((1080, 1920)), rotation=rotation, translation=-rotation @ centre, assumed=False)


def tilt_deg(points, rig, calibrated):
    # The face is placed around the head, as in the keypoints of a pose model.
    points = points[:, BODY.indices((*SKELETON.joints[:-3], "head", "head", "head"))]
    points[:, -3:] += [[0, 0.07, 0], [0, -0.07, 0], [0.1, 0, 0]]
    cameras, shape = [camera_at(*angles) for angles in rig], (*points.shape[:2], len(rig))
    rays, views = np.zeros((*shape, 3)), (Keypoints.empty(SKELETON),) * len(rig)
    person = TriangulatedPerson(SKELETON, np.arange(len(TIMES)), TIMES, points, rays, np.ones(shape), views)
    return np.degrees(np.arccos(min(estimate_world(person, cameras, calibrated, None).rotation[2, 2], 1)))


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize(
    "rig",
    [
        [(0, 0), (180, 0)],
        [(0, 0), (175, 25)],
        [(0, 90), (60, 0)],
        [(0, 0), (90, -90), (180, 0), (270, 0)],
        [(0, 90), (120, 90), (240, -90)],
        [(0, 180), (120, 0), (240, 0)],
    ],
)
def test_a_standing_person_is_upright_whatever_the_roll_of_each_camera(rig, calibrated):
    assert tilt_deg(wandering(TIMES), rig, calibrated) < (0.01 if calibrated else 5)


@pytest.mark.parametrize("rig", [[(90, 0), (270, 0)], [(70, 0), (110, 0)], [(0, 0), (90, 90), (180, 0), (270, 0)]])
def test_a_person_who_lies_down_is_not_taken_for_cameras_on_their_sides(rig):
    lying = wandering(TIMES)[..., [2, 1, 0]] * [-1, 1, 1]
    assert tilt_deg(lying - lying[:, :1] * [0, 0, 1] + [0.8, 0, 0.4], rig, calibrated=False) < 10
