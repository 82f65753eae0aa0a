"""Sideways video against people who really lie down, on keypoints of known movements."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import project_keypoints, walking_poses
from support.movements import exercise_motion, frame_times

from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.media.frame import Frame, Reorientation
from kinetrace.pose2d.orientation import estimate_rotation, vertical_layering

TIMES = frame_times(4)
PULSE = np.sin(np.pi * TIMES / 1.3) ** 2
PLAIN = np.full((90, 90, 3), 150, np.uint8)
ROOM = np.concatenate([PLAIN[:60], PLAIN[60:] // 2])  # a wall above a floor


def estimate(positions, stored_at=0, scene=PLAIN, shake_px=0):
    track, turn = project_keypoints(positions, TIMES), Reorientation(stored_at)
    points = track.points @ turn.matrix + shake_px * np.sin(3 * TIMES)[:, None, None]
    return estimate_rotation([replace(track, points=points)], lambda: Frame.from_rgb(turn.apply(scene), index=-1))


def tipped(positions, degrees):
    """Rotated forwards about the toes."""
    rotations = Rotation.from_euler("y", np.broadcast_to(degrees, TIMES.shape)[:, None], degrees=True).as_matrix()
    return positions @ rotations.swapaxes(1, 2)


def push_ups():
    positions = tipped(exercise_motion(TIMES).positions, 86 - 14 * PULSE)
    shoulders, elbows, wrists = (BODY.indices(both_sides(joint)) for joint in ("shoulder", "elbow", "wrist"))
    positions[:, wrists] = positions[:1, shoulders] * [1, 1, 0]
    positions[:, elbows] = (positions[:, shoulders] + positions[:, wrists]) / 2
    return positions


@pytest.mark.parametrize("stored_at", [0, 90, 180, 270])
@pytest.mark.parametrize("positions", [walking_poses(TIMES, heading=0), exercise_motion(TIMES, squat=PULSE).positions])
def test_a_walk_or_a_squat_is_turned_upright_whatever_the_scene(positions, stored_at):
    assert estimate(positions, stored_at) == (-stored_at % 360, stored_at != 0)


@pytest.mark.parametrize("shake_px", [0, 40])
@pytest.mark.parametrize(
    "positions", [push_ups(), tipped(exercise_motion(TIMES, left_curl=PULSE, right_curl=PULSE).positions, -90)]
)
def test_push_ups_and_an_exercise_on_the_back_stay_lying_even_with_a_shaking_camera(positions, shake_px):
    assert not estimate(positions, shake_px=shake_px).certain


def test_a_handstand_stays_upside_down():
    assert not estimate(tipped(exercise_motion(TIMES, reach=1.2 + 0.05 * PULSE).positions, 180)).certain


def test_for_someone_who_keeps_still_the_scene_decides():
    standing = exercise_motion(TIMES).positions
    assert estimate(standing, 90, ROOM) == (270, True)
    assert estimate(tipped(standing, 90), 0, ROOM) == (270, False)


def test_a_short_fall_does_not_rotate_a_video():
    assert estimate(tipped(walking_poses(TIMES), 90 * np.clip(TIMES - 0.5, 0, 1))) == (0, False)


def test_black_bars_are_not_part_of_the_scene():
    off_centre = np.pad(ROOM, ((0, 0), (20, 90), (0, 0)))
    assert vertical_layering(Frame.from_rgb(off_centre)) > 1
    assert vertical_layering(Frame.from_rgb(0 * ROOM)) == 0
