"""`hands` and `face` from end to end: the real networks on the sample clip, and known poses through files and edits."""

import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support.formats.captures import assert_same, exportable
from support.hands import TIMES, capture_with_parts
from support.rigs import cameras_around, write_view

import kinetrace
from kinetrace.core.parts.skeletons import HANDS
from kinetrace.core.skeleton import both_sides
from kinetrace.media.source import open_source
from kinetrace.pipeline.adjustments import carry_parts, filter_capture


@pytest.fixture(scope="module")
def walker(sample):
    """She walks to the left of the picture, so her left side is the nearer."""
    return kinetrace.capture(sample, hands=True, face=True, start=4, end=4.6, people=1)


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_real_hand_hangs_relaxed_from_its_wrist(walker):
    (person,) = walker.people
    assert person.quality["share_left_hand"] > 0.8 and "hand_landmark_full.tflite" in walker.models
    hand, body = person.hands.keypoints, person.keypoints
    wrists = body.points[np.searchsorted(body.frames, hand.frames), body.skeleton.index("left_wrist")]
    assert np.nanmedian(np.linalg.norm(hand.points[:, 0] - wrists, axis=1)) < 10
    assert abs(np.nanmedian(person.hands.angles["left_wrist_flexion"])) < 30
    assert 0 < np.nanmedian(person.hands.angles["left_middle_pip_flexion"]) < 60
    joints = kinetrace.hand_motion(person).positions
    thumbs = joints[:, HANDS.index("left_index_mcp")] - joints[:, HANDS.index("left_pinky_mcp")]
    assert np.nanmedian(thumbs @ walker.views[0].camera.rotation[0]) < -0.03  # the thumb leads


def test_frames_in_memory_have_hands_too(walker, sample):
    frames = (frame.rgb() for frame in open_source(sample, start=4, end=4.2).frames())
    capture = kinetrace.capture(frames, fps=30, hands=True, people=1)
    ours, theirs = (result.people[0].hands.keypoints for result in (capture, walker))
    _, own, other = np.intersect1d(ours.frames + walker.views[0].frames[0], theirs.frames, return_indices=True)
    distances = np.linalg.norm(ours["left_middle_tip"][own] - theirs["left_middle_tip"][other], axis=1)
    assert len(distances) >= 3 and np.nanmedian(distances) < 5
    assert capture.people[0].to_dataframe()["left_wrist_flexion_deg"].notna().any()


def test_an_edit_keeps_the_hands_without_the_video(walker):
    moved_source = replace(walker, views=(replace(walker.views[0], source="/gone/sample.mp4"),))
    (person,) = moved_source.edited(kinetrace.Edit("hide", 1, joints=("left_toe",))).people
    before = walker.people[0].hands.angles["left_index_pip_flexion"]
    np.testing.assert_allclose(person.hands.angles["left_index_pip_flexion"], before, atol=0.5)


def test_too_few_pixels_are_unseen_and_change_nothing_else(walking_clip):
    plain, result = (kinetrace.capture(walking_clip, hands=asked, face=asked, end=0.3) for asked in (False, True))
    (before,), (after,) = plain.people, result.people
    assert before.hands is None and before.face is None
    assert not after.hands.states.any() and not after.face.states.any()
    assert sum("too small to measure" in note for note in result.notes) == 2
    assert_same((before.motion, before.angles), (after.motion, after.angles))


def test_a_keypoint_file_gets_a_note(tmp_path):
    result = kinetrace.capture(write_view(tmp_path / "a.csv", cameras_around(3)[0], seconds=1), hands=True)
    assert (
        "The input has no colour images, so --hands had no effect." in result.notes and result.people[0].hands is None
    )


def test_a_default_run_does_not_import_them():
    script = "import sys, kinetrace.pipeline.single_view, kinetrace.formats.capture.csv_writer; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in modules if ".parts" in name and ".core." not in name] == []


def test_the_tables_and_the_stored_capture(tmp_path):
    capture = exportable(capture_with_parts(slice(30), pronation=30, flexion=20))
    capture.export(tmp_path, ["csv"])
    assert_same(kinetrace.load(tmp_path).people, capture.people)
    for name, column, expected in (
        ("angles", "left_elbow_pronation_deg", 30),
        ("angles", "neck_rotation_deg", 40),
        ("hand_angles", "right_wrist_flexion_deg", 20),
        ("head_angles", "head_rotation_deg", 40),
    ):
        rows = read_rows(tmp_path / f"{name}.csv")
        assert (float(rows[0][column]), rows[-1][column]) == (pytest.approx(expected, abs=1), "")
    joints = read_rows(tmp_path / "hands3d.csv")
    assert [joints[row]["left_thumb_tip_state"] for row in (0, -1)] == ["measured", "unseen"]
    assert len(read_rows(tmp_path / "hands2d.csv")) == len(read_rows(tmp_path / "face2d.csv")) == 30


@pytest.mark.parametrize(("pose", "expected"), [({"flexion": 40}, (120, 40, 0)), ({"deviation": 15}, (120, 0, -15))])
def test_opensims_wrist_flexes_and_deviates_towards_the_ulna(pose, expected, tmp_path):
    exportable(capture_with_parts(pronation=30, **pose)).export(tmp_path, ["mot"])
    table = np.genfromtxt(tmp_path / "person1.mot", names=True, skip_header=6)
    for side in "lr":
        values = [table[f"{name}_{side}"][0] for name in ("pro_sup", "wrist_flex", "wrist_dev")]
        assert values == pytest.approx(expected, abs=1)


def test_each_angle_has_a_standard_deviation_where_it_is_seen():
    (person,) = capture_with_parts(slice(30)).people
    for angles in (person.hands.angles, person.face.angles, person.angles):
        np.testing.assert_array_equal(np.isnan(angles.sd), np.isnan(angles.degrees))
    assert person.angles.sd[0, person.angles.names.index("left_elbow_pronation")] >= 15


def test_a_capture_with_no_part_in_any_frame_exports(tmp_path):
    exportable(capture_with_parts(slice(0))).export(tmp_path, ["csv", "report", "bvh"])
    assert not kinetrace.load(tmp_path).people[0].hands.states.any() and read_rows(tmp_path / "hands2d.csv") == []


def test_damaged_hands_are_refused(tmp_path):
    capture = exportable(capture_with_parts())
    hands = replace(capture.people[0].hands, times=TIMES + 1)
    replace(capture, people=(replace(capture.people[0], hands=hands),)).export(tmp_path, [])
    with pytest.raises(kinetrace.InputError, match="hands or face"):
        kinetrace.load(tmp_path)


def test_the_filter_reaches_the_fingers():
    capture = capture_with_parts()
    (person,), jitter = capture.people, 5 * (-1) ** np.arange(len(TIMES))[:, None]
    angles = replace(person.hands.angles, degrees=person.hands.angles.degrees + jitter)
    noisy = replace(capture, people=(replace(person, hands=replace(person.hands, angles=angles)),))
    filtered = filter_capture(noisy, 4).people[0].hands.angles.degrees
    np.testing.assert_allclose(filtered[15:-15], person.hands.angles.degrees[15:-15], atol=0.1)


def test_parts_go_to_the_body_that_they_are_on():
    capture = capture_with_parts(pronation=30)
    bare = replace(capture.people[0], id=2, hands=None, face=None)
    points = bare.keypoints.points + (np.arange(len(TIMES)) >= 20)[:, None, None] * 200
    person = carry_parts(capture, replace(bare, views=(replace(bare.keypoints, points=points),)), capture.views)
    assert person.hands.keypoints.frames.tolist() == person.face.keypoints.frames.tolist() == list(range(20))
    assert person.angles["left_elbow_pronation"][:20] == pytest.approx(30, abs=1)


def test_the_angles_of_each_part_have_a_default_plot():
    (person,) = capture_with_parts().people
    for part, names in ((person.hands, both_sides("wrist_flexion")), (person.face, person.face.angles.names)):
        assert [line.get_label() for line in part.angles.plot().lines] == list(names)
