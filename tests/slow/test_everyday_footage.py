"""The real networks, with default settings, on edits of the sample clip's walker."""

import json
import re

import cv2
import numpy as np
import pytest
from support.media.videos import stage, write_video

import kinetrace
from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import BLAZEPOSE, both_sides
from kinetrace.media.source import open_source

HIPS = BLAZEPOSE.indices(both_sides("hip"))


def both(person, angle):
    return np.column_stack([person.angles[name] for name in both_sides(angle)])


@pytest.fixture(scope="module")
def walk(sample_images):
    return [np.ascontiguousarray(image[256:, 160:520]) for image in sample_images[105:165]]


@pytest.fixture(scope="module")
def plain(walk, tmp_path_factory):
    return kinetrace.capture(write_video(tmp_path_factory.mktemp("plain") / "a.mp4", walk))


@pytest.fixture
def capture_of(tmp_path):
    return lambda images, rate=30, **options: kinetrace.capture(
        write_video(tmp_path / "a.mp4", images, rate), **options
    )


def assert_same_result(result, plain):
    (person,), (expected,) = result.people, plain.people
    assert result.views[0].camera.size == plain.views[0].camera.size
    assert np.nanmedian(np.abs(person.keypoints.points - expected.keypoints.points)) < 1.5
    assert np.nanmedian(np.abs(both(person, "knee_flexion") - both(expected, "knee_flexion"))) < 4


@pytest.mark.parametrize(("turns", "mirrored"), [(1, False), (2, False), (1, True)])
def test_sideways_video_gives_the_upright_result_and_an_upright_page(
    capture_of, walk, plain, tmp_path, turns, mirrored
):
    result = capture_of([np.rot90(image[:, ::-1] if mirrored else image, turns) for image in walk], mirrored=mirrored)
    assert_same_result(result, plain)
    assert f"rotated {90 * turns}° clockwise" in " ".join(result.notes)
    result.export(tmp_path / "out", "csv")
    kinetrace.load(tmp_path / "out").export(tmp_path / "again", "report")
    shown = next(open_source(tmp_path / "again" / "report-view1.mp4").frames()).rgb()
    assert np.abs(shown.astype(int) - walk[0]).mean() < 8


def test_rotate_0_leaves_a_video_as_it_is_stored(capture_of, walk):
    result = capture_of([np.rot90(image) for image in walk[:20]], rotate=0)
    assert result.views[0].camera.size == (240, 360) and "rotate" not in " ".join(result.notes)


def test_mirrored_exchanges_the_sides_of_a_keypoint_file_and_is_refused_for_motion(plain, tmp_path):
    plain.export(tmp_path, "csv")
    straight, flipped = (kinetrace.capture(tmp_path / "keypoints2d.csv", mirrored=flag) for flag in (False, True))
    knees = [both(result.people[0], "knee_flexion") for result in (straight, flipped)]
    assert np.nanmean(np.abs(knees[0] - knees[1][:, ::-1])) < 2 < np.nanmean(np.abs(knees[0] - knees[1]))
    with pytest.raises(InputError, match="not for 3D motion"):
        kinetrace.capture(tmp_path / "joints3d.csv", mirrored=True)


def test_cut_off_at_the_hips_there_are_arms_and_no_legs(capture_of, walk, plain):
    row = round(plain.people[0].keypoints.points[:, HIPS, 1].mean() / 2) * 2 + 6
    (person,) = capture_of([image[:row] for image in walk]).people
    assert np.isnan(both(person, "hip_flexion")).all() and np.isnan(both(person, "knee_flexion")).all()
    assert np.isfinite(both(person, "elbow_flexion")).mean() > 0.5


def test_legs_alone_give_knees_ankles_steps_and_a_valid_page(capture_of, walk, plain, tmp_path):
    row = round(plain.people[0].keypoints.points[:, HIPS, 1].mean() / 2) * 2 - 12
    result = capture_of([image[row:] for image in walk])
    (person,), (expected,) = result.people, plain.people
    assert np.isnan(both(person, "hip_flexion")).all() and np.isfinite(both(person, "ankle_dorsiflexion")).mean() > 0.9
    knees = np.sort(both(person, "knee_flexion")) - np.sort(both(expected, "knee_flexion"))[person.motion.frames]
    assert np.nanmean(np.abs(knees)) < 10
    cadences = [kinetrace.measure(someone).gait.cadence_per_min for someone in (person, expected)]
    assert cadences[0] == pytest.approx(cadences[1], rel=0.1)
    result.export(tmp_path / "out", "report")
    (data,) = re.findall(
        r'type="application/json"[^>]*>(.*?)</script>', (tmp_path / "out/report.html").read_text(), re.S
    )
    json.loads(data, parse_constant=pytest.fail)


def test_interlaced_video_with_no_flag_gives_the_progressive_cadence(capture_of, walk, plain):
    odd_rows = (np.arange(len(walk[0])) % 2 == 1)[:, None, None]
    combed = [np.where(odd_rows, second, first) for first, second in zip(walk[::2], walk[1::2], strict=True)]
    cadences = [kinetrace.measure(result.people[0]).gait.cadence_per_min for result in (capture_of(combed, 15), plain)]
    assert cadences[0] == pytest.approx(cadences[1], rel=0.05)


def test_an_empty_scene_has_no_legs_in_it(capture_of, sample_images):
    empty = np.median(sample_images[::12], axis=0).astype(np.uint8)[256:]
    assert not capture_of([empty] * 20).people


def test_an_edit_with_a_drawn_skeleton_keeps_one_id_and_every_frame(capture_of, walk, plain):
    images, points = [image.copy() for image in walk], plain.people[0].keypoints.points
    for image, pose in zip(images[30:], points[30:], strict=True):
        lines = (pose[BLAZEPOSE.indices(bone)] for bone in BLAZEPOSE.bones)
        cv2.polylines(
            image, [line.astype(np.int32) for line in lines if np.isfinite(line).all()], False, (255, 255, 0), 2
        )
    result = capture_of([np.fliplr(image) if 20 <= n < 40 else image for n, image in enumerate(images)])
    assert result.views[0].cuts == (20, 40) and "camera" not in result.notes[0]
    assert [len(person.motion.frames) for person in result.people] == [60]


def test_someone_who_returns_after_15_s_keeps_their_id(capture_of, cutout):
    def walker(n):
        x = 200 + 30 * n if n < 15 else 200 + 30 * (105 - n)
        return (cutout(6 * n), x, 200) if x < 700 else None

    (person,) = capture_of(stage([walker], 106), rate=5).people
    assert np.diff(person.keypoints.times).max() > 15


def test_the_height_goes_to_the_one_who_moves_and_a_note_says_so(capture_of, cutout):
    large = cv2.resize(cutout(0), None, fx=1.5, fy=1.5)
    result = capture_of(stage([lambda _: (large, 150, 180), lambda n: (cutout(n), 520, 220)], 45), height=1.8)
    athlete, _ = result.people
    assert athlete.keypoints.points[:, HIPS, 0].mean() > 480
    assert "The height of 1.80 m went to person 1, who is on the right of the picture at 0.0 s." in result.notes
