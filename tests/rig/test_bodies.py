"""The body fit to triangulated walkers."""

from dataclasses import replace

import numpy as np
import pytest
from support.walkers import EXACT, LEGS, LIMBS, NOISY, keep_joints, limb_error, map_tracks, simulate_rig, walking

from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, both_sides
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.reconstruction import reconstruct


def hide_joints(track, joints, rows=slice(None)):
    points, confidence, columns = track.points.copy(), track.confidence.copy(), track.skeleton.indices(joints)
    points[rows, columns], confidence[rows, columns] = np.nan, 0
    return replace(track, points=points, confidence=confidence)


def test_the_fit_is_more_accurate_than_the_triangulated_points():
    views = simulate_rig([walking()])
    (person,) = reconstruct(views).people
    motion = seen_of(person, views).motion
    errors = np.linalg.norm(motion.positions - walking()(motion.times), axis=-1)
    assert errors[:, LIMBS].mean() < limb_error(person, walking()) < 0.015 and errors.mean(axis=0).max() < 0.03
    assert np.mean(motion.states == State.MEASURED) > 0.98 and motion.contacts is not None


def test_occluded_joints_are_filled_or_unseen():
    views = simulate_rig([walking()], 3, noise=EXACT)
    views = [
        map_tracks(s, lambda t: hide_joints(hide_joints(t, ["left_wrist"], slice(10, 16)), LEGS[2::2], slice(20, 50)))
        for s in views
    ]
    views[1:] = [map_tracks(s, lambda t: hide_joints(t, ["right_wrist", "right_hand", "left_ear"])) for s in views[1:]]
    motion = seen_of(reconstruct(views).people[0], views).motion
    states = dict(zip(BODY.joints, motion.states.T, strict=True))
    assert (states["left_wrist"][10:16] == State.FILLED).all() and (states["right_wrist"] == State.FILLED).all()
    assert (states["left_ankle"][20:50] == State.UNSEEN).all() and (states["head"] == State.MEASURED).all()
    errors = np.linalg.norm(motion.positions - walking()(motion.times), axis=-1)
    assert errors[motion.states == State.MEASURED].max() < 0.05 and errors[motion.states == State.FILLED].mean() < 0.08


def test_frames_that_only_one_view_shows_are_not_fitted():
    first, second = simulate_rig([walking()], 2, noise=EXACT)
    views = [first, map_tracks(second, lambda track: track.take(slice(30)))]
    (person,) = reconstruct(views).people
    assert len(person.views[0].frames) == 60 and seen_of(person, views).motion.frames.tolist() == list(range(30))


def test_knuckles_give_hands_and_a_model_without_feet_gives_contacts():
    joints = (*LIMB_JOINTS, *both_sides("hand"))
    still = lambda times: walking(speed=0)(0 * times + 0.5)  # noqa: E731
    views = [
        map_tracks(s, lambda t: keep_joints(t, joints, (*LIMB_JOINTS, *both_sides("index"))))
        for s in simulate_rig([still], seconds=1)
    ]
    motion = seen_of(reconstruct(views).people[0], views).motion
    assert (motion.states[:, BODY.indices(both_sides("hand"))] != State.UNSEEN).all() and motion.contacts.any(
        axis=1
    ).all()
    assert (motion.states[:, BODY.indices(("head", "left_toe"))] == State.UNSEEN).all()


@pytest.mark.parametrize("seed", range(8))
def test_any_joints_may_be_missing(seed):
    rng = np.random.default_rng(seed)
    parts = ["shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "toe", "heel", "ear"]
    absent = both_sides(*rng.choice(parts, 3, replace=False))
    views = simulate_rig([walking()], 2 + seed % 3, seed, seconds=1, noise=replace(NOISY, dropped=0.15))
    views = [map_tracks(view, lambda track: hide_joints(track, absent).take(rng.random(30) < 0.9)) for view in views]
    (person,) = reconstruct(views).people
    motion = seen_of(person, views).motion
    errors = np.linalg.norm(motion.positions - walking()(motion.times), axis=-1)
    assert np.isfinite(motion.rotations).all() and np.median(errors[motion.states == State.MEASURED]) < 0.025
    np.testing.assert_array_equal(np.isnan(errors), motion.states == State.UNSEEN)
