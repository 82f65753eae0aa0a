"""Calibration from a board, compared with known cameras."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support.media.videos import write_video
from support.printed_boards import (
    FACING_SOUTH,
    MIDDLE,
    SIZE,
    SQUARE,
    camera_at,
    charuco_print,
    checker_print,
    pose_errors,
    render_board,
    simulate_track,
    then_laid_down,
    waved_board,
)
from typer.testing import CliRunner

import kinetrace
from kinetrace.cli.main import app
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.options import no_progress
from kinetrace.formats.calibration import read_calibration
from kinetrace.media.source import open_source
from kinetrace.rig.calibration.board import charuco, checker, detection
from kinetrace.rig.calibration.board.intrinsics import distortion_folds
from kinetrace.rig.calibration.board.solve import calibrate_cameras
from kinetrace.rig.calibration.board.spec import BoardSpec, CornerGrid

GRID = CornerGrid(5, 4, SQUARE)
PAIR = [camera_at(-20), camera_at(25, focal=520, k1=-0.2)]


def calibrate_simulated(cameras, pose, starts=None, grid=GRID, audio_offsets=None, **options):
    starts = starts or [0.0] * len(cameras)
    tracks = [
        simulate_track(camera, grid, pose, starts[view], seed=view, **options) for view, camera in enumerate(cameras)
    ]
    return calibrate_cameras(tracks, grid, audio_offsets or [None] * len(cameras))


def assert_extrinsics_close(estimate, true, metres=0.02, degrees=0.8):
    assert (np.array(pose_errors(estimate, true)) < [metres, degrees]).all()


def render_grey(printed, spin=0.3):
    pose = FACING_SOUTH @ rotation_from_vector(np.array([0, 0, spin])), MIDDLE
    return next(render_board(camera_at(10, k1=0), printed, [pose]))[..., 0].copy(), pose


def test_unsynchronised_videos_give_the_cameras_and_the_floor(tmp_path):
    pose, printed = then_laid_down(waved_board(), 6, (0, -0.2, 0.35)), charuco_print(5, 4, inverted=True)
    videos = [tmp_path / side / "take.mp4" for side in ("left", "right")]
    for video, camera, start in zip(videos, PAIR, (0, 1.23), strict=True):
        video.parent.mkdir()
        write_video(video, list(render_board(camera, printed, map(pose, np.arange(start, 7.6, 0.1)))), rate=10)
    output = tmp_path / "new" / "rig.toml"
    result = CliRunner().invoke(app, ["calibrate", *map(str, videos), "--board", "charuco:4x5:0.1", "-o", str(output)])
    assert result.exit_code == 0, result.exception
    assert all(
        part in result.stdout for part in ("5 x 4 squares", "inverted", "right +1.2", "px,", "defines the floor")
    )
    calibration = read_calibration(output, videos[::-1], [SIZE] * 2)
    assert calibration.names == ("right", "left") and calibration.has_extrinsics
    assert_extrinsics_close(calibration.cameras[::-1], PAIR, 0.03, 1)
    for estimate, true in zip(calibration.cameras[::-1], PAIR, strict=True):
        assert estimate.matrix[0, 0] == pytest.approx(true.matrix[0, 0], rel=0.01)
        assert estimate.centre[2] == pytest.approx(1.4 - 0.35, abs=0.02)


def test_photos_of_a_checkerboard_give_repeatable_intrinsics(tmp_path):
    images = render_board(PAIR[1], checker_print(6, 5), map(waved_board(1), np.arange(0, 7, 0.9)))
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{number}.bmp")
    for name in ("first.toml", "second.toml"):
        kinetrace.calibrate([tmp_path], board="checker:4x5:0.1").save(tmp_path / name)
    assert (tmp_path / "first.toml").read_text() == (tmp_path / "second.toml").read_text()
    calibration = read_calibration(tmp_path / "first.toml", [Path("a.mp4"), Path("b.mp4")], [SIZE, None])
    assert not calibration.has_extrinsics and calibration.cameras[1].matrix[0, 0] == pytest.approx(520, rel=0.01)
    assert calibration.cameras[1].distortion[0] == pytest.approx(-0.2, abs=0.03)


@pytest.mark.parametrize("kind", ["charuco", "checker"])
def test_pixel_coordinates_start_at_the_corner_of_the_image(tmp_path, kind):
    """OpenCV counts from the first pixel's centre, and its ChArUco detector is half a pixel out in some versions."""
    grey, (rotation, centre) = render_grey({"charuco": charuco_print, "checker": checker_print}[kind](5, 4))
    Image.fromarray(grey).save(tmp_path / "board.png")
    source = open_source(tmp_path / "board.png")
    pattern = detection.identify_board(BoardSpec.parse(f"{kind}:5x4:{SQUARE}"), [source], no_progress)
    (estimate,) = detection.track_board(pattern, source, "board", no_progress).corners
    true = camera_at(10, k1=0).project(pattern.grid.points @ rotation.T + centre)
    assert np.abs(estimate.mean(axis=0) - true.mean(axis=0)).max() < 0.05


@pytest.mark.parametrize(
    ("dictionary", "legacy", "given"),
    [("5X5_1000", True, "6x4"), ("6X6_1000", False, "4x6"), ("APRILTAG_36h11", False, "5x3")],
)
def test_a_charuco_pattern_is_identified_from_its_markers(dictionary, legacy, given):
    grey, _ = render_grey(charuco_print(6, 4, getattr(cv2.aruco, f"DICT_{dictionary}"), legacy))
    estimate = charuco.identify(BoardSpec.parse(f"charuco:{given}:0.1"), grey)
    assert (estimate.columns, estimate.rows, estimate.dictionary, estimate.legacy) == (6, 4, dictionary, legacy)
    assert estimate.marker == pytest.approx(0.7, abs=0.05) and np.isnan(estimate.detect(grey)).mean() < 0.5
    assert charuco.identify(BoardSpec.parse("charuco:8x11:0.1"), grey) is None


@pytest.mark.parametrize("spin", [0.2, 1.7, 3.3, 4.6])
def test_an_asymmetric_checkerboard_is_numbered_the_same_at_any_rotation(spin):
    grey, (rotation, centre) = render_grey(checker_print(6, 5), spin)
    pattern = checker.identify(BoardSpec.parse("checker:6x5:0.1"), grey)
    expected = camera_at(10, k1=0).project(pattern.grid.points @ rotation.T + centre)
    np.testing.assert_allclose(pattern.detect(grey) + 0.5, expected, atol=0.3)
    assert checker.identify(BoardSpec.parse("checker:4x4:0.1"), grey) is None  # though that is a part of it


@pytest.mark.parametrize("grid", [CornerGrid(5, 3, SQUARE, symmetric=True), CornerGrid(4, 4, SQUARE, symmetric=True)])
def test_a_symmetric_checkerboard_is_numbered_by_its_motion(grid):
    rig = calibrate_simulated(PAIR, waved_board(2), [0, -2.04], grid, hidden=lambda time: time % 2 < 0.25)
    assert_extrinsics_close(rig.cameras, PAIR)
    assert rig.offsets[1] == pytest.approx(-2.04, abs=0.005)


def test_a_ring_is_calibrated_although_opposite_cameras_never_share_the_board():
    cameras = [camera_at(degrees) for degrees in (0, 180, 60, 120)]
    rig = calibrate_simulated(cameras, waved_board(3, heading=lambda time: 8 * time), [0, 3.3, 0.55, -1], seconds=24)
    assert_extrinsics_close(rig.cameras, cameras)
    np.testing.assert_allclose(rig.offsets, [0, 3.3, 0.55, -1], atol=0.005)
    assert all(abs(camera.rotation[0, 2]) < 0.02 and camera.rotation[1, 2] < -0.8 for camera in rig.cameras)
    assert rig.errors_px.max() < 0.3 and (rig.errors_mm > 2 * rig.errors_px).all()


def test_an_audio_offset_is_used_only_if_the_board_confirms_it():
    for audio_offset, method in ((1.51, "by audio"), (-3.0, "by the board's motion")):
        rig = calibrate_simulated(PAIR, waved_board(4), [0, 1.5], audio_offsets=[0.0, audio_offset])
        assert method in rig.notes[0] and rig.offsets[1] == pytest.approx(1.5, abs=0.005)


def test_a_camera_with_uneven_frame_times_is_calibrated_and_named():
    pose = waved_board(5)
    late = simulate_track(PAIR[1], GRID, lambda time: pose(time - 0.04 * np.sin(23 * time)), seed=1)
    rig = calibrate_cameras([simulate_track(PAIR[0], GRID, pose), late], GRID, [None] * 2)
    assert_extrinsics_close(rig.cameras, PAIR, 0.03, 1)
    assert any("view0 or view1 are unevenly spaced" in note for note in rig.notes)


def shown_in_turn(grid):
    """The board is shown to each camera in turn, and then it is laid on the floor for both."""
    pose = then_laid_down(waved_board(6), 16)
    hidden = (lambda time: 8 <= time < 16, lambda time: time < 8)
    return [simulate_track(PAIR[view], grid, pose, 0.4 * view, 20, view, hidden[view]) for view in (0, 1)]


def test_a_board_on_the_floor_joins_cameras_unless_it_is_symmetric():
    rig = calibrate_cameras(shown_in_turn(GRID), GRID, [None] * 2)
    assert_extrinsics_close(rig.cameras, PAIR, 0.04, 1.5)
    symmetric = CornerGrid(5, 3, SQUARE, symmetric=True)
    with pytest.raises(InputError, match="more than one relative pose"):
        calibrate_cameras(shown_in_turn(symmetric), symmetric, [None] * 2)


def test_cameras_that_never_see_the_board_together_are_refused():
    tracks = [replace(track, times=track.times[:150], corners=track.corners[:150]) for track in shown_in_turn(GRID)]
    with pytest.raises(InputError, match=r"view1\.mp4: the extrinsics cannot be found.*Film with all cameras"):
        calibrate_cameras(tracks, GRID, [None] * 2)


def test_different_recordings_are_refused():
    tracks = [simulate_track(camera, GRID, waved_board(seed), seed=seed) for seed, camera in enumerate(PAIR)]
    with pytest.raises(InputError, match="never agree"):
        calibrate_cameras(tracks, GRID, [0.0, 0.0])


def test_a_camera_that_moves_is_refused():
    before, after = (
        simulate_track(camera, GRID, waved_board(), seed=1) for camera in (PAIR[1], camera_at(28, 520, -0.2, 1.9))
    )
    moved = replace(before, corners=np.concatenate([before.corners[:60], after.corners[60:]]))
    with pytest.raises(InputError, match="agree"):
        calibrate_cameras([simulate_track(PAIR[0], GRID, waved_board()), moved], GRID, [None] * 2)


def test_a_camera_that_is_bumped_slightly_is_refused():
    turn, camera = rotation_from_vector(np.radians([0.3, 0, 0])), PAIR[1]
    bumped = replace(camera, rotation=turn @ camera.rotation, translation=turn @ camera.translation)
    before, after = (simulate_track(camera, GRID, waved_board(), seed=1) for camera in (camera, bumped))
    moved = replace(before, corners=np.concatenate([before.corners[:60], after.corners[60:]]))
    with pytest.raises(InputError, match="a camera moved"):
        calibrate_cameras([simulate_track(PAIR[0], GRID, waved_board()), moved], GRID, [None] * 2)


def test_a_board_that_is_never_tilted_or_never_moved_gives_no_intrinsics():
    camera = camera_at(0, k1=0)
    with pytest.raises(InputError, match="never tilted"):
        calibrate_simulated([camera], lambda time: (camera.rotation.T, waved_board()(time)[1]))
    with pytest.raises(InputError, match="only 1 position"):
        calibrate_simulated([camera], lambda time: (FACING_SOUTH, MIDDLE))


def test_distortion_stays_small_where_the_board_never_went():
    true = camera_at(0, focal=700, k1=-0.2, distance=3.5)
    rig = calibrate_simulated([true], waved_board(7))
    (camera,) = rig.cameras
    assert (
        not distortion_folds(camera) and abs(camera.distortion[[1, 4]]).max() < 0.1 and "extrapolated" in rig.notes[-1]
    )


@pytest.mark.parametrize("board", ["charuco:4x5:0.1", "checker:4x5:0.1"])
def test_a_board_that_is_never_detected_is_refused(tmp_path, board):
    video = write_video(tmp_path / "wall.mp4", [np.full((120, 160, 3), 90, np.uint8)] * 3)
    with pytest.raises(InputError, match=r"wall\.mp4: no .* 4 x 5 squares was detected.*Film it"):
        kinetrace.calibrate([video], board=board)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("charuco:4x5", "as in charuco:4x5:0.054"),
        ("checker:4x5:0.05:0.04", "checker:COLUMNSxROWS:SQUARE,"),
        ("charuco:4x5:54", "give 0.054"),
        ("checker:1x5:0.05", "from 3 to 40"),
        ("charuco:4x5:0.05:0.06", "marker"),
    ],
)
def test_an_invalid_board_description_is_refused_with_the_fix(text, message):
    with pytest.raises(InputError, match=message):
        BoardSpec.parse(text)


def test_an_output_file_that_is_not_a_calibration_is_refused_before_any_work(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"\0\0\0\x18ftyp")
    result = CliRunner().invoke(app, ["calibrate", "-o", str(tmp_path / "a.mp4"), "b.mp4", "c.mp4"])
    assert "so it was not replaced" in str(result.exception) and (tmp_path / "a.mp4").stat().st_size == 8


def test_a_board_that_stays_upright_gives_a_world_whose_z_is_roughly_up():
    rig = calibrate_simulated(PAIR, waved_board(), [0, 0.4])
    ups = [estimate.rotation[:, 2] @ true.rotation[:, 2] for estimate, true in zip(rig.cameras, PAIR, strict=True)]
    assert np.degrees(np.arccos(min(*ups, 1))) < 3 and "never lay still" in rig.notes[1]
    assert (rig.errors_px < 0.4).all() and rig.errors_mm == pytest.approx(
        rig.errors_px * 1900 / np.array([600, 520]), rel=0.2
    )


def test_the_mirror_image_on_a_boards_back_gives_the_same_corners():
    camera, pose = camera_at(170, k1=0), (FACING_SOUTH, MIDDLE)
    grey = next(render_board(camera, charuco_print(5, 4), [pose]))[..., 0].copy()
    pattern = charuco.identify(BoardSpec.parse("charuco:5x4:0.1"), grey)
    expected = camera.project(pattern.grid.points @ FACING_SOUTH.T + MIDDLE)
    errors = np.linalg.norm(pattern.detect(grey) + 0.5 - expected, axis=1)
    assert np.isnan(errors).mean() < 0.5 and np.nanmax(errors) < 1


@pytest.mark.parametrize("thickness", [0, 0.008])
def test_facing_cameras_are_calibrated_by_the_two_sides_of_a_board(thickness):
    cameras, waved = [camera_at(0), camera_at(175)], waved_board(1)

    def pose(time):  # It ends on the floor, with its back up.
        return waved(time) if time < 10 else (np.eye(3), np.array([0, 0, 0.35]))

    rig = calibrate_simulated(cameras, pose, [0, 0.6], thickness=thickness)
    assert_extrinsics_close(rig.cameras, cameras)
    assert [camera.centre[2] for camera in rig.cameras] == pytest.approx([1.05, 1.05], abs=0.03)


def test_a_mirrored_video_is_not_taken_for_the_boards_back():
    def mirror(track):
        return replace(track, corners=track.corners * [-1, 1] + [SIZE[0], 0])

    moving = [simulate_track(camera, GRID, waved_board(), seed=seed) for seed, camera in enumerate(PAIR)]
    for first, second in (moving, shown_in_turn(GRID)):
        with pytest.raises(InputError, match="mirror"):
            calibrate_cameras([first, mirror(second)], GRID, [None] * 2)
    assert "mirror image" in " ".join(calibrate_cameras(list(map(mirror, moving)), GRID, [None] * 2).notes)
