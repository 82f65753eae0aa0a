"""The standard deviations of the joint angles, and the advice on camera positions."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from support.fitted_motions import hide_joints, stride_motion

import kinetrace
from kinetrace.body.people import assemble_person, with_uncertainty
from kinetrace.body.uncertainty import ErrorModel
from kinetrace.core.camera import Camera
from kinetrace.core.capture import View
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import State
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY
from kinetrace.formats.opensim import mot
from kinetrace.pipeline.edit import merge_people, scale_to_height

MOTION = stride_motion(squat=0.3)[0]  # towards +X
SIDE, FRONT = 0, 90  # bearings of a camera, in degrees


def filmed(*bearings, motion=MOTION, confidence=1.0, distance=5.0):
    views, tracks = [], []
    for bearing in bearings:
        level = Camera.assume((1920, 1080))
        rotation = level.rotation @ rotation_from_vector(np.radians([0, 0, -bearing]))
        camera = replace(level, rotation=rotation, translation=[0, 0, distance] - rotation @ MOTION.positions[15, 0])
        views.append(View("clip.csv", "keypoints", "", motion.frames, motion.times, camera))
        confidences = confidence * (motion.states == State.MEASURED)
        points = camera.project(motion.positions)
        tracks.append(Keypoints(BODY, motion.frames, motion.times, points, confidences, np.ones(len(points))))
    person = assemble_person(1, tuple(tracks), motion, len(motion.frames))
    return with_uncertainty(kinetrace.Capture(tuple(views), (person,)))


def sd_of(capture, name="left_knee_flexion"):
    angles = capture.people[0].angles
    return np.nanmean(angles.sd[:, angles.names.index(name)])


def test_an_angle_is_most_certain_when_its_plane_faces_the_camera():
    side, front = filmed(SIDE), filmed(FRONT)
    assert sd_of(side) < 0.85 * sd_of(front)
    assert sd_of(front, "left_hip_adduction") < sd_of(side, "left_hip_adduction")


def test_a_second_camera_helps_most_at_a_right_angle():
    one, opposite, close, square = (sd_of(filmed(FRONT, *other)) for other in ([], [270], [70], [SIDE]))
    assert square < close < one and square < opposite <= one


def test_low_confidence_distance_and_filled_joints_raise_the_sd():
    states = MOTION.states.copy()
    states[:, BODY.index("left_knee")] = State.FILLED
    clear, filled = filmed(SIDE), filmed(SIDE, motion=replace(MOTION, states=states))
    assert sd_of(clear) < sd_of(filmed(SIDE, confidence=0.6)) < sd_of(filled)
    assert sd_of(clear) < sd_of(filmed(SIDE, distance=60))
    assert sd_of(filled, "right_knee_flexion") == pytest.approx(sd_of(clear, "right_knee_flexion"))


def test_imus_lower_the_sd_of_their_own_limb():
    sensed = np.zeros(MOTION.states.shape, bool)
    sensed[:, BODY.indices(("left_hip", "left_knee"))] = True
    plain, worn = filmed(FRONT), filmed(FRONT, motion=replace(MOTION, sensed=sensed))
    assert sd_of(worn) < 0.8 * sd_of(plain)
    assert sd_of(worn, "right_knee_flexion") == sd_of(plain, "right_knee_flexion")


def test_no_number_of_cameras_shows_the_tilt_of_the_pelvis():
    assert sd_of(filmed(*range(0, 360, 10)), "left_hip_flexion") > ErrorModel().pelvic_tilt_deg


def test_the_tilt_of_the_pelvis_is_less_certain_when_the_knees_are_unseen():
    at_a_desk = filmed(SIDE, motion=hide_joints(MOTION, slice(None), ["left_knee", "right_knee"]))
    assert sd_of(at_a_desk, "pelvis_tilt") ** 2 > sd_of(filmed(SIDE), "pelvis_tilt") ** 2 + 8**2


def test_the_mot_file_of_an_older_capture_says_that_its_pelvis_differs(tmp_path):
    for version, noted in (("0.1.0", True), (kinetrace.__version__, False)):
        notes = mot.write(replace(filmed(SIDE), settings={"version": version}), tmp_path, no_progress)
        assert any("older capture" in note for note in notes) == noted


def test_an_angle_has_an_sd_exactly_where_it_has_a_value():
    for motion in (hide_joints(MOTION, slice(5, 12), ["left_ankle"]), MOTION.take(MOTION.frames == 3)):
        angles = filmed(SIDE, motion=motion).people[0].angles
        assert np.array_equal(angles.sd > 0, np.isfinite(angles.degrees))


@pytest.mark.parametrize(
    ("bearings", "advice"),
    [
        ([SIDE], None),
        ([45], None),
        ([FRONT], "flexion, is towards and away from the camera"),
        ([FRONT, 70], "° apart, so"),
        ([FRONT, 275], "almost opposite"),
        ([FRONT, 70, SIDE], None),
    ],
)
def test_a_poor_camera_position_gets_one_note(bearings, advice):
    assert [advice in note for note in filmed(*bearings).notes] == [True] * bool(advice)


def test_the_sd_is_exported_stored_and_unchanged_by_scale(tmp_path):
    capture = filmed(SIDE)
    capture.export(tmp_path, "csv")
    angles, sd = (list(csv.reader((tmp_path / f"angles{end}.csv").read_text().splitlines())) for end in ("", "_sd"))
    assert sd[0] == angles[0] and [row[:3] for row in sd] == [row[:3] for row in angles]
    expected = capture.people[0].angles.sd
    np.testing.assert_allclose([[float(cell or "nan") for cell in row[3:]] for row in sd[1:]], expected, atol=0.006)
    np.testing.assert_array_equal(kinetrace.load(tmp_path).people[0].angles.sd, expected)
    rescaled = with_uncertainty(scale_to_height(capture, capture.people[0], 1.2))
    np.testing.assert_allclose(rescaled.people[0].angles.sd, expected)


def test_a_merged_person_has_an_sd():
    first, second = (filmed(SIDE, motion=MOTION.take(rows)) for rows in (MOTION.frames < 15, MOTION.frames >= 15))
    capture = replace(filmed(SIDE), people=(first.people[0], replace(second.people[0], id=2)))
    assert sd_of(merge_people(capture, [1, 2])) == pytest.approx(sd_of(filmed(SIDE)), rel=0.05)


def test_a_motion_file_has_no_sd(tmp_path):
    view = View("walk.trc", "motion", "", MOTION.frames, MOTION.times, None)
    person = assemble_person(1, (Keypoints.empty(BODY),), MOTION, len(MOTION.frames))
    capture = with_uncertainty(kinetrace.Capture((view,), (person,)))
    capture.export(tmp_path, "csv")
    assert capture.people[0].angles.sd is None and not (tmp_path / "angles_sd.csv").exists()
