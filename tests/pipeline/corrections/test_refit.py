"""Edits change what they name and nothing else, and the fit obeys them."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from support.media.videos import write_video

import kinetrace
from kinetrace import Edit, InputError, State
from kinetrace.core.skeleton import BODY
from kinetrace.pipeline.corrections.tracks import EditedTracks

LEG = ("left_knee", "left_ankle", "left_heel", "left_toe")
KNEE = BODY.index("left_knee")


def assert_same_people(first, second, tolerance=1e-3):
    assert [person.id for person in first.people] == [person.id for person in second.people]
    for one, other in zip(first.people, second.people, strict=True):
        np.testing.assert_array_equal(one.keypoints.points, other.keypoints.points)
        np.testing.assert_allclose(one.angles.degrees, other.angles.degrees, atol=tolerance)
        np.testing.assert_allclose(one.motion.positions, other.motion.positions, atol=tolerance / 10)


def drag_knee(capture, frames, pixels):
    track = capture.people[0].keypoints
    points = track.points[frames, track.skeleton.index("left_knee")] + pixels
    return Edit("move", 1, track.frames[frames][0], joints=("left_knee",), points=points)


def test_a_keypoint_that_is_moved_in_one_frame_moves_its_joint(pair):
    distance = 0.1 * np.median(pair.people[0].keypoints.extents)
    edit = drag_knee(pair, slice(30, 31), [distance, 0])
    edited = pair.edited(edit)
    before, after = (c.views[0].camera.project(c.people[0].motion.positions[:, KNEE]) for c in (pair, edited))
    assert np.linalg.norm(after[30] - edit.points[0]) < 0.2 * distance
    assert np.abs(after - before)[np.r_[:20, 40:60]].max() < 0.1 * distance
    assert np.argwhere(edited.people[0].keypoints.edited).tolist() == [
        [30, pair.people[0].keypoints.skeleton.index("left_knee")]
    ]
    assert edited.notes[0] == "Edited by the user: 1 moved keypoint." and not pair.edits


def test_a_swap_is_kept_and_a_second_one_undoes_it(pair):
    swap = Edit("swap", 1, 20, 24, joints=LEG)
    swapped, original = pair.edited(swap), pair.people[0].keypoints
    left, right = original.skeleton.indices(("left_knee", "right_knee"))
    np.testing.assert_array_equal(swapped.people[0].keypoints.points[20:25, left], original.points[20:25, right])
    restored = swapped.edited(swap)
    assert_same_people(restored, pair)
    assert restored.edits == (swap, swap) and sum("Edited" in note for note in restored.notes) == 1


def test_an_unseen_joint_is_not_filled_in(pair):
    person = pair.edited(Edit("hide", 1, 10, 12, joints=("left_knee",))).people[0]
    assert np.flatnonzero(person.motion.states[:, KNEE] == State.UNSEEN).tolist() == [10, 11, 12]
    assert np.flatnonzero(np.isnan(person.angles["left_knee_flexion"])).tolist() == [10, 11, 12]


def test_ids_are_split_joined_and_exchanged(pair):
    split = pair.edited(Edit("split", 2, 40))
    assert {person.id: person.keypoints.frames[[0, -1]].tolist() for person in split.people} == {
        1: [0, 59],
        2: [0, 39],
        3: [40, 59],
    }
    assert_same_people(split.edited(Edit("join", 3, other=2)), pair)
    crossed = pair.edited(exchange := Edit("exchange", 1, 30, other=2))
    np.testing.assert_array_equal(crossed.people[0].keypoints.points[30:], pair.people[1].keypoints.points[30:])
    assert_same_people(crossed.edited(exchange), pair)


def test_the_height_does_not_pass_to_another_person(pair):
    alone = pair.edited(Edit("remove", 1))
    again = alone.edited(Edit("hide", 2, 3, 3, joints=("nose",)))
    assert [person.quality["stature_m"] for person in again.people] == pytest.approx([1.7], abs=0.01)


def test_edits_are_stored_and_can_be_continued(pair, tmp_path):
    first, second = drag_knee(pair, slice(5, 8), [10, 0]), Edit("hide", 2, 3, 9, joints=("right_wrist",))
    pair.edited(first).export(tmp_path, [])
    continued, at_once = kinetrace.load(tmp_path).edited(second), pair.edited(first, second)
    assert_same_people(continued, at_once)
    assert continued.edits == at_once.edits and len(continued.edits) == 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (Edit("hide", 7), "no person 7"),
        (Edit("hide", 1, 100, 110), "not in the frames"),
        (Edit("hide", 1, joints=("left_tail",)), "left_tail"),
        (Edit("hide", 1, view=2), "no camera 2"),
        (Edit("move", 1, 3, joints=("nose",), points=((1e6, 0),)), "outside the picture"),
        (Edit("move", 1, 3, joints=("nose",), points=((np.nan, 0),)), "outside the picture"),
        (Edit("move", 1, 59, joints=("nose",), points=((1, 1), (2, 2))), "outside the capture's frames"),
        (Edit("join", 1, other=2), "seen together"),
        (Edit("split", 1), "nothing to split"),
        (Edit("split", 1, 5, other=2), "a new one"),
        (Edit("drag", 1), "not a kind of edit"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(pair, edit, message):
    with pytest.raises(InputError, match=message):
        pair.edited(edit)


@pytest.mark.parametrize("seed", range(20))
def test_random_edits_of_ids_keep_every_pose_and_leave_the_capture_alone(pair, seed):
    def poses(tracks):
        return sorted(points.tobytes() for track in tracks for points in track.points)

    rng, tracks = np.random.default_rng(seed), EditedTracks(pair)
    expected = poses(person.keypoints for person in pair.people)
    for _ in range(8):
        (person, other), (first, last) = rng.choice(tracks.ids, 2, replace=False), np.sort(rng.integers(0, 60, 2))
        edits = Edit("split", person, first, last), Edit("exchange", person, first, last, other=other)
        try:
            tracks.apply(edits[rng.integers(2)])
        except InputError as error:
            assert "not in the frames" in str(error) or "nothing to split" in str(error)
    assert poses(views[0] for views in tracks.people.values()) == expected
    tracks.apply(Edit("swap", tracks.ids[0]))
    assert poses(person.keypoints for person in pair.people) == expected


def test_with_several_cameras_only_the_edited_person_changes(fused):
    damaged = fused.edited(*(swaps := [Edit("swap", 1, 30, 60, joints=LEG, view=view) for view in (1, 2, 3)]))
    assert damaged.people[1].motion is fused.people[1].motion
    right_knee = fused.people[0].motion.positions[40:50, BODY.index("right_knee")]
    np.testing.assert_allclose(damaged.people[0].motion.positions[40:50, KNEE], right_knee, atol=0.06)
    restored = damaged.edited(*swaps).people[0]
    np.testing.assert_allclose(restored.motion.positions, fused.people[0].motion.positions, atol=0.005)


def test_a_joint_is_unseen_only_when_no_camera_shows_it(fused):
    hides = [Edit("hide", 1, 30, 33, joints=("left_knee",), view=view) for view in (1, 2, 3)]
    assert (fused.edited(hides[0]).people[0].motion.states[30:34, KNEE] != State.UNSEEN).all()
    assert (fused.edited(*hides).people[0].motion.states[30:34, KNEE] == State.UNSEEN).all()


def test_a_split_applies_to_every_camera(fused):
    *_, new = fused.edited(Edit("split", 2, 45)).people
    assert new.id == 3 and [track.frames[0] for track in new.views] == [45] * 3


def test_the_options_and_the_picture_are_kept(walking, tmp_path):
    clip = write_video(tmp_path / "sideways.mp4", [np.ascontiguousarray(np.rot90(image)) for image in walking])
    capture = kinetrace.capture(clip, rotate=90, mirrored=True, cutoff=5, height=1.6, start=0.1)
    edited = capture.edited(Edit("swap", 1), Edit("swap", 1))
    assert_same_people(edited, capture)
    view = edited.views[0]
    assert (view.rotation, view.mirrored, view.start, view.source) == (90, True, 0.1, str(clip))
    assert edited.settings == capture.settings and edited.notes[1:] == capture.notes


def test_a_moving_camera_is_kept(sample_images, tmp_path):
    panned = [
        np.ascontiguousarray(image[256:, 100 + 4 * n : 460 + 4 * n]) for n, image in enumerate(sample_images[120:150])
    ]
    kinetrace.capture(write_video(tmp_path / "pan.mp4", panned)).export(tmp_path, [])
    with warnings.catch_warnings(action="error"):
        capture = kinetrace.load(tmp_path)
    edited = capture.edited(Edit("swap", 1), Edit("swap", 1))
    assert_same_people(edited, capture)
    np.testing.assert_allclose(edited.views[0].camera_path.rotations, capture.views[0].camera_path.rotations, atol=1e-6)


def test_nothing_is_smoothed_across_a_cut(pair):
    context = pair.views[0].fit_context
    context = replace(context, recording=replace(context.recording, cuts=(30,)))
    cut = replace(pair, views=(replace(pair.views[0], cuts=(30,), fit_context=context),))
    plain, moved = cut.edited(Edit("swap", 2), Edit("swap", 2)), cut.edited(drag_knee(pair, slice(30, 33), [30, 0]))
    np.testing.assert_allclose(moved.people[0].angles.degrees[:30], plain.people[0].angles.degrees[:30], atol=0.01)


def test_a_capture_from_an_earlier_release_is_edited_with_a_note(pair):
    earlier = replace(
        pair, views=(replace(pair.views[0], fit_context=None),), settings=pair.settings | {"version": "0.1.0"}
    )
    edited = earlier.edited(Edit("hide", 1, 3, 3, joints=("nose",)))
    assert sum("earlier release" in note for note in edited.notes) == 1
    assert np.nanmedian(np.abs(edited.people[0].angles.degrees - pair.people[0].angles.degrees)) < 1
