"""Saving the work on bystanders, with the real networks."""

import cv2
import numpy as np
import pytest
from support.media.cutouts import recolour_walker
from support.media.videos import stage, write_video

import kinetrace
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS
from kinetrace.media.source import open_source
from kinetrace.pose2d.estimation import estimate_keypoints
from kinetrace.pose2d.prominence import measure_prominence
from kinetrace.pose2d.tracking import roi_tracker, subjects

LIMBS = BLAZEPOSE.indices(LIMB_JOINTS)


@pytest.fixture(scope="module")
def clip(tmp_path_factory, cutout):
    """A large walker on the left, and a smaller, still bystander."""
    bystander = recolour_walker(cutout(0))
    actors = [lambda n: (cv2.resize(cutout(n), None, fx=1.5, fy=1.5), 150, 180), lambda _: (bystander, 480, 180)]
    return write_video(tmp_path_factory.mktemp("subjects") / "scene.mp4", stage(actors, 72))


@pytest.fixture(scope="module")
def walker_among_all(clip, blazepose):
    return max(estimate_keypoints(open_source(clip), blazepose).keypoints, key=measure_prominence)


def test_the_subject_is_unchanged_while_the_bystander_is_followed_sparsely(clip, blazepose, walker_among_all):
    recording = estimate_keypoints(open_source(clip), blazepose.for_subjects(1))
    assert recording.ids == (1, 2), "IDs are given only when someone was followed sparsely"
    assert [len(person.frames) for person in recording.keypoints] == [72, 72]
    distances = np.linalg.norm(recording.keypoints[0].points - walker_among_all.points, axis=-1)[:, LIMBS]
    assert np.median(distances) < 1


def test_a_subject_who_was_taken_for_a_bystander_is_estimated_afterwards(
    clip, blazepose, walker_among_all, monkeypatch
):
    monkeypatch.setattr(roi_tracker, "choose_bystanders", lambda tracks, *_: [True] * len(tracks))
    subject = estimate_keypoints(open_source(clip), blazepose.for_subjects(1)).keypoints[0]
    assert subject.frames.tolist() == list(range(72))
    distances = np.linalg.norm(subject.points - walker_among_all.points, axis=-1)[:, BLAZEPOSE.index("left_ankle")]
    assert np.percentile(distances, 80) < 0.03 * np.median(subject.box_heights)


def test_a_subject_who_is_lost_for_a_moment_is_not_taken_for_a_bystander(tmp_path, cutout, blazepose, monkeypatch):
    def subject(n):
        return None if 100 <= n < 115 else (cutout(n), 150, 180)

    def passer_by(n):
        return (cv2.resize(recolour_walker(cutout(n)), None, fx=1.25, fy=1.25), 480, 180) if n >= 90 else None

    completed = []
    monkeypatch.setattr(
        subjects, "_replace_interpolated", lambda person, poses, _: completed.extend(poses) or person.keypoints
    )
    video = write_video(tmp_path / "a.mp4", stage([subject, passer_by], 200))
    first = max(estimate_keypoints(open_source(video), blazepose.for_subjects(1)).keypoints, key=measure_prominence)
    assert first.frames[[0, -1]].tolist() == [0, 199] and not completed


def test_a_larger_person_who_comes_in_later_becomes_the_subject(tmp_path, cutout):
    def newcomer(n):
        return (cv2.resize(recolour_walker(cutout(n)), None, fx=1.6, fy=1.6), 480, 180) if n >= 40 else None

    video = write_video(tmp_path / "a.mp4", stage([lambda n: (cutout(n), 150, 180), newcomer], 140))
    (person,) = kinetrace.capture(video, people=1).people
    assert person.keypoints.frames.tolist() == list(range(40, 140))
