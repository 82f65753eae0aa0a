"""The angles that the overlay draws at the joints."""

from dataclasses import replace

import numpy as np
import pytest
from support.movements import exercise_motion, frame_times

from kinetrace.body.angles import joint_angles
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BODY, Skeleton
from kinetrace.formats.capture import overlay_angles
from kinetrace.formats.capture.overlay_angles import AngleOverlay, parse_angles
from kinetrace.report.colours import SIDE_COLOURS


def test_names_may_be_short_unsided_or_column_names():
    assert parse_angles("Knee, left_hip,right_hip_adduction_deg,trunk,left_knee_2d,left_knee") == [
        *("left_knee_flexion", "right_knee_flexion", "left_hip_flexion", "right_hip_adduction"),
        *("trunk_inclination", "left_knee_flexion_2d"),
    ]
    with pytest.raises(InputError, match="'wrist' is not an angle"):
        parse_angles(["knee", "wrist"])


@pytest.mark.parametrize("size", [400, 30])
def test_a_label_gives_that_frames_angle_beside_its_joint_and_nothing_while_it_is_unseen(monkeypatch, size):
    times = frame_times(1)
    motion = exercise_motion(times, squat=times)
    angles = joint_angles(motion)
    angles = replace(angles, degrees=np.where(times[:, None] > 0.9, np.nan, angles.degrees), sd=angles.degrees * 0 + 6)
    points = (motion.positions[..., ::2] * [0.5, -0.5] + [0.4, 0.95]) * size
    keypoints = Keypoints(Skeleton(BODY.joints), motion.frames, times, points, np.ones(points.shape[:2]), times)
    person = Person(1, (keypoints.take(slice(5, None)),), motion, angles=angles)
    texts, render = [], overlay_angles._render_text
    monkeypatch.setattr(overlay_angles, "_render_text", lambda text, *rest: texts.append(text) or render(text, *rest))
    overlay, images = AngleOverlay(person, ["left_knee_flexion"], np.ones(2)), np.zeros((2, size, size, 3), np.uint8)
    overlay.draw(images[0], 10)
    overlay.draw(images[1], 24)
    assert texts == ["L knee 50° ±6"] and not images[1].any()
    rows, _ = np.nonzero(np.abs(images[0] - 0.95 * np.array(SIDE_COLOURS["left"])).max(axis=-1) < 2)
    assert abs(np.median(rows) - points[15, BODY.index("left_knee"), 1]) < 5
