"""A hand-held camera, from a rendered room and simulated keypoints to the capture and its files."""

import functools
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.movements import gait_motion
from support.moving_camera import CAMERA, camera_path, film
from support.walkers import walk_over_ground

import kinetrace
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.formats.capture import overlay
from kinetrace.pipeline.inputs import ViewData
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import capture_view

TIMES = np.arange(100) / 25
PROGRESS = TIMES / TIMES[-1]
WALK = walk_over_ground(TIMES, heading=0) - [2, 0, 0]
SHAKY_PAN = camera_path(TIMES, yaw_deg=10 - 20 * PROGRESS, zoom=1 + 0.3 * PROGRESS, shake_deg=1)


def capture_recording(recording):
    data = ViewData(recording, "keypoints", "", CAMERA, True)
    return capture_view(Path("a.csv"), CaptureOptions(height=1.7), no_progress, data)


def travel(positions):
    return np.linalg.norm(positions[-1, 0, :2] - positions[0, 0, :2])


def add_screen_frame(image, _):
    frame = np.random.default_rng(1).integers(0, 256, (45, 80), np.uint8).repeat(5, 0).repeat(5, 1)
    frame[30:-30, 50:-50] = image[30:-30, 50:-50]
    return cv2.putText(frame, "Day 2", (70, 70), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)


def add_black_bars(image, _):
    return cv2.copyMakeBorder(image[:, 90:-90], 0, 0, 90, 90, cv2.BORDER_CONSTANT)


@functools.cache
def panned_capture():
    return capture_recording(film(SHAKY_PAN, TIMES, WALK))


@functools.cache
def two_walkers():
    return film(camera_path(TIMES, shake_deg=1), TIMES, WALK, WALK + np.array([1.5, 1, 0]))


def lose_background(recording):
    background = replace(recording.background_motion, tracked=np.zeros(len(TIMES), bool))
    return replace(recording, background_motion=background)


@pytest.mark.parametrize("edit", [None, add_black_bars, add_screen_frame])
def test_rotation_and_zoom_are_measured_from_the_picture_and_not_its_frame(edit):
    capture = capture_recording(film(SHAKY_PAN, TIMES, WALK, edit=edit)) if edit else panned_capture()
    path = capture.views[0].camera_path
    found, true = (rotations @ rotations[0].T for rotations in (path.rotations, SHAKY_PAN.rotations))
    assert np.degrees(np.abs(found - true).max()) < 0.5
    np.testing.assert_allclose(path.zoom, SHAKY_PAN.zoom, rtol=0.02)
    assert not np.ptp(path.centres, axis=0).any()
    assert travel(capture.people[0].motion.positions) == pytest.approx(travel(WALK), rel=0.05)


def test_a_jump_keeps_its_height_when_the_camera_tilts_to_follow_it():
    height = np.maximum(0, 0.4 - 9.81 / 2 * (TIMES - 2) ** 2)
    path = camera_path(TIMES, shake_deg=1, pitch_deg=5 - 4 * np.exp(-(((TIMES - 2) / 0.3) ** 2)))
    (person,) = capture_recording(film(path, TIMES, WALK[:1] + height[:, None, None] * [0, 0, 1])).people
    assert np.ptp(person.motion.positions[:, 0, 2]) == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize("heading", [0, np.pi / 2], ids=["beside", "behind"])
def test_a_camera_that_is_carried_along_gets_its_path_from_the_feet(heading):
    truth = walk_over_ground(TIMES, heading)
    centres = np.outer(PROGRESS, truth[-1, 0] * [1, 1, 0]) + np.array([0, -4, 1.4])
    capture = capture_recording(film(camera_path(TIMES, centres, shake_deg=0.5), TIMES, truth))
    assert travel(capture.people[0].motion.positions) == pytest.approx(travel(truth), rel=0.1)
    assert any("estimated from foot contacts" in note for note in capture.notes)


def test_a_long_track_gives_a_carried_camera_the_same_path_in_windows(monkeypatch):
    truth = walk_over_ground(TIMES, 0)
    centres = np.outer(PROGRESS, truth[-1, 0] * [1, 1, 0]) + np.array([0, -4, 1.4])
    recording = film(camera_path(TIMES, centres, shake_deg=0.5), TIMES, truth)
    whole = capture_recording(recording).views[0].camera_path.centres
    monkeypatch.setattr("kinetrace.core.time_series.WINDOW_ROWS", len(TIMES) - 1)
    monkeypatch.setattr("kinetrace.core.time_series._WINDOW_CONTEXT_S", 1)
    windowed = capture_recording(recording).views[0].camera_path.centres
    assert np.linalg.norm(whole[-1] - whole[0]) > 2
    np.testing.assert_allclose(windowed - windowed[0], whole - whole[0], atol=0.15)


def test_a_hand_that_sways_beside_a_treadmill_does_not_make_it_a_walk_over_the_ground():
    times = np.arange(150) / 25
    truth = gait_motion(times, 0.8, (0.4, 0.4), stance=0.65, belt=True).positions
    recording = film(camera_path(times, (0, -4, 1.4), shake_deg=0.5), times, truth)
    parallax = np.where(np.abs(times - 2) < 1, 0.02 / 25, 0)
    capture = capture_recording(
        replace(recording, background_motion=replace(recording.background_motion, parallax=parallax))
    )
    assert np.ptp(capture.people[0].motion.positions[:, 0, 0]) < 0.2
    assert kinetrace.measure(capture.people[0]).gait.speed_m_s == pytest.approx(0.5, rel=0.1)


def test_the_overlay_marks_the_floor_where_the_moving_camera_sees_it():
    capture = panned_capture()
    crosses, (view,) = overlay.floor_crosses(capture), capture.views
    # Both worlds have the same axes, but the capture's origin is under the walker's first frame.
    true_crosses = crosses.mean(axis=(1, 2)) + WALK[0, 0] * [1, 1, 0]
    for row in (0, 99):
        image = np.zeros((720, 1280, 3), np.uint8)
        overlay.draw_floor(image, crosses, view, row, np.ones(2))
        drawn = np.argwhere(image[..., 0] > 128)[:, None, ::-1]
        expected = SHAKY_PAN.camera_at(row, CAMERA).project(true_crosses)
        assert len(drawn) > 100 and np.linalg.norm(drawn - expected, axis=-1).min(axis=1).mean() < 40


def test_the_stored_and_exported_cameras_project_the_joints_onto_their_keypoints(tmp_path):
    panned_capture().export(tmp_path, "csv")
    capture = kinetrace.load(tmp_path)
    (person,), (view,) = capture.people, capture.views
    joints = person.motion.positions[:, BODY.indices(LIMB_JOINTS)]
    keypoints = person.keypoints.points[:, person.keypoints.skeleton.indices(LIMB_JOINTS)]
    stored = np.array([view.camera_at(row).project(pose) for row, pose in enumerate(joints)])
    assert view.camera_moves and np.nanmean(np.linalg.norm(stored - keypoints, axis=-1)) < 10
    table = np.loadtxt(tmp_path / "camera_path.csv", delimiter=",", skiprows=1)
    for row in (0, 50, 99):
        centre, rotation, focal = table[row, 2:5], table[row, 5:8], table[row, 8]
        matrix = np.array([[focal, 0, 640], [0, focal, 360], [0, 0, 1]])
        exported = cv2.projectPoints(joints[row] - centre, rotation, np.zeros(3), matrix, None)[0][:, 0]
        np.testing.assert_allclose(exported, stored[row], atol=0.05)
    rays = view.world_rays(stored[:, 0], view.frames)
    assert np.nanmax(np.abs(np.cross(rays, joints[:, 0] - view.camera_path.centres))) < 1e-4


@pytest.mark.parametrize("cuts", [(), (50,)], ids=["one shot", "known in the second shot"])
def test_people_keep_their_places_in_the_picture_if_travel_is_unknown(cuts):
    recording = two_walkers()
    background = replace(recording.background_motion, tracked=np.arange(len(TIMES)) >= (*cuts, 100)[0])
    capture = capture_recording(replace(recording, background_motion=background, cuts=cuts))
    first, second = (person.motion for person in capture.people)
    assert first.origin == second.origin == "pelvis" and capture.views[0].camera_path is None
    assert np.abs(np.abs(second.positions[:, 0, :2] - first.positions[:, 0, :2]) - [1.5, 1]).max() < 0.5


@pytest.mark.parametrize("travel_known", [True, False])
def test_files_that_are_read_back_have_step_lengths_only_if_travel_was_known(tmp_path, travel_known):
    capture = capture_recording(two_walkers() if travel_known else lose_background(two_walkers()))
    capture.export(tmp_path, "csv,trc,c3d,bvh")
    for name in ("person2.trc", "person2.c3d", "person2.bvh", "joints3d.csv"):
        gait = kinetrace.measure(kinetrace.capture(tmp_path / name).people[-1]).gait
        assert gait.cadence_per_min == pytest.approx(120, rel=0.05)
        assert (gait.step_length_m is not None) == (gait.speed_m_s is not None) == travel_known, name
