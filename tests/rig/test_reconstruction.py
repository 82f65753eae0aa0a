"""From calibrated views of people made from formulas, back to those people."""

import cProfile
import os
import pstats
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import walking_poses

from benchmarks.support import shelf_dataset
from benchmarks.support.shelf_dataset import correct_parts
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS, Skeleton, both_sides
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.reconstruction import reconstruct
from kinetrace.rig.triangulation import triangulate
from kinetrace.rig.view import CameraView

EXACT = virtual_cameras.KeypointNoise(white=0, drift=0, dropped=0)
NOISY = virtual_cameras.KeypointNoise(white=0.005, drift=0.005, outliers=0.05)
ROOM = np.array([[[-2.0, -2, 0], [2, 2, 2], [-2, 2, 0], [2, -2, 2]]])
LIMBS, LEGS = BODY.indices(LIMB_JOINTS), both_sides("knee", "ankle", "toe", "heel")


def walking(start=(-1.0, 0.0), heading=0.0, speed=1.0, phase=0.0, size=1.0):
    """Gives (T, J, 3) metres at any times."""

    def at(times):
        path = np.array([*start, 0.88 * size]) + np.outer(speed * times, [np.cos(heading), np.sin(heading), 0])
        return size * walking_poses(times + phase, heading) + path[:, None]

    return at


def sight_of(camera, people, rng, faults=NOISY, seconds=2.0, rate=30.0, offset=0.0):
    frames = np.arange(round(seconds * rate))
    times = frames / rate
    tracks = tuple(
        virtual_cameras.simulate_keypoints(person(times + offset), times, camera, 1.7, rng, faults) for person in people
    )
    return CameraView("a view", camera, frames, times, tracks, offset)


def rig(people, views=4, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [sight_of(camera, people, rng, **options) for camera in virtual_cameras.place_rig(ROOM, views, rng)]


def with_tracks(sight, change):
    return replace(sight, tracks=tuple(map(change, sight.tracks)))


def hidden(track, joints, rows=slice(None)):
    points, confidence, columns = track.points.copy(), track.confidence.copy(), track.skeleton.indices(joints)
    points[rows, columns], confidence[rows, columns] = np.nan, 0
    return replace(track, points=points, confidence=confidence)


def only(track, joints, names=None):
    columns = track.skeleton.indices(joints)
    skeleton = Skeleton(tuple(names or joints))
    return replace(track, skeleton=skeleton, points=track.points[:, columns], confidence=track.confidence[:, columns])


def turned(sight, degrees, axis):
    turn, camera = Rotation.from_euler(axis, degrees, degrees=True).as_matrix(), sight.camera
    return replace(
        sight, camera=replace(camera, rotation=turn @ camera.rotation, translation=turn @ camera.translation)
    )


def error(found, person):
    """Mean metres of the limb joints."""
    points = found.points[:, found.skeleton.indices(LIMB_JOINTS)]
    return np.nanmean(np.linalg.norm(points - person(found.times)[:, LIMBS], axis=-1))


def scattered(seed, views, lens=(0, 0, 0, 0, 0)):
    """Cameras, (N, J, 3) points and their (N, J, C, 2) pixels by OpenCV."""
    rng = np.random.default_rng(seed)
    cameras = [
        replace(camera, distortion=np.array(lens, float)) for camera in virtual_cameras.place_rig(ROOM, views, rng)
    ]
    points = rng.uniform([-1.5, -1.5, 0], [1.5, 1.5, 2], (10, 33, 3))
    pixels = [
        cv2.projectPoints(points.reshape(-1, 3), cv2.Rodrigues(c.rotation)[0], c.translation, c.matrix, c.distortion)[0]
        for c in cameras
    ]
    return cameras, points, np.concatenate(pixels, axis=1).reshape(10, 33, views, 2)


def test_two_views_give_what_opencv_gives():
    cameras, _, pixels = scattered(0, 2)
    pixels += np.random.default_rng(0).normal(0, 0.3, pixels.shape)
    matrices = [camera.matrix @ np.column_stack([camera.rotation, camera.translation]) for camera in cameras]
    theirs = cv2.triangulatePoints(*matrices, *pixels.reshape(-1, 2, 2).transpose(1, 2, 0))
    ours = triangulate(cameras, pixels, np.ones(pixels.shape[:3]), 0.1).points
    np.testing.assert_allclose(ours.reshape(-1, 3), (theirs[:3] / theirs[3]).T, atol=2e-3)


@pytest.mark.parametrize("views", [4, 5, 9, 16])
def test_outliers_are_rejected_through_a_distorting_lens(views):
    cameras, points, pixels = scattered(views, views, lens=(-0.1, 0.05, 0.002, -0.001, 0.01))
    wrong = np.random.default_rng(views).random(pixels.shape[:3]).argsort(axis=-1) < views // 4
    pixels[wrong] += [0, 150]
    found = triangulate(cameras, pixels, np.ones(wrong.shape), 0.05)
    np.testing.assert_allclose(found.points, points, atol=1e-6)
    np.testing.assert_array_equal(found.agreed, ~wrong)


def test_a_point_needs_two_views_that_agree_and_cross():
    cameras, points, pixels = scattered(1, 2)
    pixels[0, 0, 0], pixels[0, 1, 0, 1] = np.nan, pixels[0, 1, 0, 1] + 200
    weights = np.ones(pixels.shape[:3])
    weights[0, 2, 1] = 0
    found = triangulate(cameras, pixels, weights, 0.05).points
    assert np.isnan(found[0, :3]).all()
    np.testing.assert_allclose(found[1:], points[1:], atol=1e-6)
    assert np.isnan(triangulate(cameras[:1] * 2, pixels[:, :, [0, 0]], weights, 0.05).points).all()


def test_a_surer_view_counts_for_more():
    cameras, _, pixels = scattered(2, 2)
    pixels[..., 0, 1] += 4
    misses = triangulate(cameras, pixels, np.tile([1, 0.25], (10, 33, 1)), 0.1).misses
    np.testing.assert_allclose(misses[..., 1], 4 * misses[..., 0], rtol=1e-3)


@pytest.mark.parametrize(("views", "crossed"), [(3, [0]), (4, [2]), (5, [0, 3])])
def test_swapped_views_are_outvoted(views, crossed):
    cameras, points, pixels = scattered(views, views)
    legs = BLAZEPOSE.indices(LEGS)
    for view in crossed:
        pixels[:, legs, view] = pixels[:, np.array(BLAZEPOSE.mirror)[legs], view]
    found = triangulate(cameras, pixels, np.ones(pixels.shape[:3]), 0.05, BLAZEPOSE)
    np.testing.assert_allclose(found.points, points, atol=1e-6)
    assert found.swapped[:, legs][..., crossed].all() and found.swapped.sum() == 10 * len(legs) * len(crossed)


def test_exact_views_give_the_exact_person():
    found = reconstruct(rig([walking()], faults=EXACT))
    (person,) = found.people
    assert error(person, walking()) < 1e-5 and not person.repairs and not found.dropped
    assert (found.inlier_ratios == 1).all() and (found.errors_px < 0.01).all()


@pytest.mark.parametrize("scale", [0.01, 1000])
def test_axes_and_unit_change_nothing(scale):
    sights, shift = rig([walking(), walking((1, 1), np.pi, phase=0.3)], seconds=1), scale * np.array([5.0, -30, 2])
    turn = Rotation.from_rotvec([1, -2, 0.5]).as_matrix()

    def moved(camera):
        rotation = camera.rotation @ turn.T
        return replace(camera, rotation=rotation, translation=scale * camera.translation - rotation @ shift)

    plain, other = reconstruct(sights), reconstruct([replace(sight, camera=moved(sight.camera)) for sight in sights])
    for first, second in zip(plain.people, other.people, strict=True):
        np.testing.assert_allclose(first.transformed(scale, turn, shift).points, second.points, atol=1e-3 * scale)
    np.testing.assert_allclose(other.errors, scale * plain.errors, rtol=0.01)


def test_views_may_differ_in_rate_span_and_skeleton():
    rng = np.random.default_rng(0)
    clocks = [(30, 0.0), (50, -0.31), (24, 0.52)]
    cameras = virtual_cameras.place_rig(ROOM, 3, rng)
    sights = [sight_of(c, [walking()], rng, EXACT, 2, *clock) for c, clock in zip(cameras, clocks, strict=True)]
    sights[2] = with_tracks(sights[2], lambda track: only(track, LIMB_JOINTS[::-1]))
    (person,) = reconstruct(sights).people
    assert len(person.frames) == 60 and error(person, walking()) < 0.001
    for view, sight in zip(person.views, sights, strict=True):
        np.testing.assert_array_equal(view.points, sight.tracks[0].points[view.frames])
        assert np.ptp(view.times) > 1.35


def test_nothing_is_interpolated_across_a_gap():
    first, second = rig([walking()], 2, faults=EXACT)
    second = with_tracks(second, lambda track: track.take((track.frames < 20) | (track.frames > 22)))
    (person,) = reconstruct([first, replace(second, offset=0.01)]).people
    assert person.frames[np.isnan(person.points).all(axis=(1, 2))].tolist() == [0, 20, 21, 22, 23]


@pytest.mark.parametrize(("views", "seed"), [(2, 0), (3, 1), (4, 2), (8, 3)])
def test_people_who_cross_keep_their_identity_though_the_tracks_do_not(views, seed):
    people = [walking((-1, 0.2)), walking((1, -0.2), np.pi, phase=0.3), walking((1.2, -1.5), np.pi / 2, phase=0.6)]
    sights, rng = rig(people, views, seed), np.random.default_rng(seed)
    for view, sight in enumerate(sights):
        cut, (a, b, c) = rng.integers(10, 50), sight.tracks
        early, late = slice(cut), slice(cut, None)
        mixed = (Keypoints.join([a.take(early), b.take(late)]), Keypoints.join([b.take(early), a.take(late)]))
        sights[view] = replace(sight, tracks=(*mixed, c.take(early), c.take(late)))
    found = reconstruct(sights)
    assert len(found.people) == 3 and not found.dropped
    for person in people:
        nearest = min(found.people, key=lambda one: error(one, person))
        assert len(nearest.frames) >= 58 and error(nearest, person) < 0.03


def test_two_seconds_away_keep_one_identity_and_are_not_filled():
    leaver, stayer = walking((-1.5, 0), speed=0.8), walking((0, 1.5), speed=0, phase=0.4)
    sights = rig([leaver, stayer], seconds=3.5)
    sights = [
        replace(s, tracks=(s.tracks[0].take(slice(20)), s.tracks[0].take(slice(80, None)), s.tracks[1])) for s in sights
    ]
    stayed, left = reconstruct(sights).people
    assert error(stayed, stayer) < 0.02 and error(left, leaver) < 0.02
    assert seen_of(left, sights).motion.frames.tolist() == [*range(20), *range(80, 105)]


@pytest.mark.parametrize("seed", range(4))
def test_bystanders_of_one_camera_are_nobody(seed):
    rng = np.random.default_rng(seed)
    others = [walking(rng.uniform(-2, 2, 2), rng.uniform(0, 6), 0, rng.random()) for _ in range(4)]
    sights = rig([walking(), *others], seed=seed)
    found = reconstruct([replace(s, tracks=(s.tracks[n + 1], s.tracks[0])) for n, s in enumerate(sights)])
    assert len(found.people) == 1 and not found.dropped and found.inlier_ratios.min() > 0.9


@pytest.mark.parametrize("views", [2, 4])
def test_swapped_legs_are_put_right_and_logged(views):
    sights = rig([walking(heading=0.5)], views, faults=replace(EXACT, white=0.003))
    (track,) = sights[1].tracks
    legs, points = track.skeleton.indices(LEGS), track.points.copy()
    points[20:30, legs] = points[20:30, np.array(track.skeleton.mirror)[legs]]
    sights[1] = replace(sights[1], name="side", tracks=(replace(track, points=points),))
    (person,) = reconstruct(sights).people
    assert [(r.kind, r.first_frame, r.last_frame) for r in person.repairs] == [
        ("left and right swapped in side", 20, 29)
    ]
    np.testing.assert_array_equal(person.views[1].points, track.points)


FAULTY = {
    "panned": lambda sight: turned(sight, 3, "y"),
    "tilted": lambda sight: turned(sight, 15, "x"),
    "late": lambda sight: replace(sight, offset=0.25),
}


@pytest.mark.parametrize(("views", "bad"), [(3, 1), (3, 2), (5, 3)])
@pytest.mark.parametrize("fault", FAULTY)
def test_one_bad_camera_is_dropped(views, bad, fault):
    sights = rig([walking()], views, seed=bad)
    sights[bad] = FAULTY[fault](sights[bad])
    found = reconstruct(sights)
    (without,) = reconstruct(sights[:bad] + sights[bad + 1 :]).people
    assert found.dropped == (bad,) and found.inlier_ratios.argmin() == bad
    np.testing.assert_allclose(found.people[0].points, without.points, atol=1e-9)


def test_sixteen_cameras_take_at_most_five_times_the_work_of_four():
    """Counted in calls, which no other program disturbs. `benchmarks/views.py` has the times."""

    def calls(views):
        sights = rig([walking()], views, seconds=1.0)
        with cProfile.Profile() as profile:
            reconstruct(sights)
        return pstats.Stats(profile).total_calls

    calls(2)  # loads the compiled loops
    assert calls(16) <= 5 * calls(4)


def test_of_two_cameras_neither_is_dropped_and_they_disagree():
    first, second = rig([walking()], 2)
    found = reconstruct([first, turned(second, 3, "x")])
    assert not found.dropped and found.inlier_ratios.max() < 0.3


def test_nobody_in_view_and_a_single_frame():
    sights = rig([walking()], 3, faults=EXACT, seconds=1 / 30)
    assert np.isfinite(seen_of(reconstruct(sights).people[0], sights).motion.positions).all()
    for kept in (0, 1):
        found = reconstruct([sight if n < kept else replace(sight, tracks=()) for n, sight in enumerate(sights)])
        assert not found.people and np.isnan(found.errors).all() and not found.inlier_ratios.any()


def test_the_fit_is_near_the_truth_and_beats_its_points():
    sights = rig([walking()])
    (person,) = reconstruct(sights).people
    motion = seen_of(person, sights).motion
    errors = np.linalg.norm(motion.positions - walking()(motion.times), axis=-1)
    assert errors[:, LIMBS].mean() < error(person, walking()) < 0.015 and errors.mean(axis=0).max() < 0.03
    assert np.mean(motion.states == State.MEASURED) > 0.98 and motion.contacts is not None


def test_what_is_hidden_is_filled_or_unseen():
    sights = rig([walking()], 3, faults=EXACT)
    sights = [
        with_tracks(s, lambda t: hidden(hidden(t, ["left_wrist"], slice(10, 16)), LEGS[2::2], slice(20, 50)))
        for s in sights
    ]
    sights[1:] = [with_tracks(s, lambda t: hidden(t, ["right_wrist", "right_hand", "left_ear"])) for s in sights[1:]]
    motion = seen_of(reconstruct(sights).people[0], sights).motion
    states = dict(zip(BODY.joints, motion.states.T, strict=True))
    assert (states["left_wrist"][10:16] == State.FILLED).all() and (states["right_wrist"] == State.FILLED).all()
    assert (states["left_ankle"][20:50] == State.UNSEEN).all() and (states["head"] == State.MEASURED).all()
    errors = np.linalg.norm(motion.positions - walking()(motion.times), axis=-1)
    assert errors[motion.states == State.MEASURED].max() < 0.05 and errors[motion.states == State.FILLED].mean() < 0.08


def test_one_view_alone_places_nobody_for_long():
    first, second = rig([walking()], 2, faults=EXACT)
    sights = [first, with_tracks(second, lambda track: track.take(slice(30)))]
    (person,) = reconstruct(sights).people
    assert len(person.views[0].frames) == 60 and seen_of(person, sights).motion.frames.tolist() == list(range(30))


def test_knuckles_give_hands_and_a_model_without_feet_gives_contacts():
    joints = (*LIMB_JOINTS, *both_sides("hand"))
    still = lambda times: walking(speed=0)(0 * times + 0.5)  # noqa: E731
    sights = [
        with_tracks(s, lambda t: only(t, joints, (*LIMB_JOINTS, *both_sides("index")))) for s in rig([still], seconds=1)
    ]
    motion = seen_of(reconstruct(sights).people[0], sights).motion
    assert (motion.states[:, BODY.indices(both_sides("hand"))] != State.UNSEEN).all() and motion.contacts.any(
        axis=1
    ).all()
    assert (motion.states[:, BODY.indices(("head", "left_toe"))] == State.UNSEEN).all()


def test_a_part_is_correct_within_half_its_length():
    truth = np.array([[0.0, 0, 0], [0, 0, 1]])
    guesses = truth + np.array([[0.4, 0.59], [0.4, 0.61], [0, np.nan]])[..., None] * [1, 0, 0]
    assert correct_parts(guesses, truth, np.array([[0, 1]]))[:, 0].tolist() == [True, False, False]


def test_shelf_is_read_and_a_missing_frame_is_wrong(tmp_path):
    poses = [shelf_dataset.to_shelf_joints(BODY, walking((n, 0))(np.arange(2) / 25)) for n in range(3)]
    lines = ["15 2"]
    for frame in range(2):
        lines += ["3", *(" ".join(map(str, [n, *pose[frame].T.ravel(), *[1] * 15])) for n, pose in enumerate(poses))]
    (tmp_path / "gt.txt").write_text("\n".join(lines))
    people = [(np.arange(2), poses[2]), (np.arange(1), poses[1][:1]), (np.arange(2), poses[0])]
    assert shelf_dataset.pcp(shelf_dataset.match_actors(people, shelf_dataset.read_truth(tmp_path))).tolist() == [
        100,
        50,
        100,
    ]


def test_numba_is_imported_late_and_needs_no_cache():
    script = (
        "import sys, kinetrace.rig.bodies, kinetrace.rig.reconstruction; assert 'numba' not in sys.modules;"
        "from kinetrace.rig.triangulation_kernels import triangulate_batch as intersect; assert intersect.stats.cache_path is None"
    )
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | nowhere)


@pytest.mark.parametrize("seed", range(8))
def test_any_parts_may_be_missing(seed):
    rng = np.random.default_rng(seed)
    parts = ["shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "toe", "heel", "ear"]
    absent = both_sides(*rng.choice(parts, 3, replace=False))
    sights = rig([walking()], 2 + seed % 3, seed, seconds=1, faults=replace(NOISY, dropped=0.15))
    sights = [with_tracks(sight, lambda track: hidden(track, absent).take(rng.random(30) < 0.9)) for sight in sights]
    (person,) = reconstruct(sights).people
    motion = seen_of(person, sights).motion
    errors = np.linalg.norm(motion.positions - walking()(motion.times), axis=-1)
    assert np.isfinite(motion.rotations).all() and np.median(errors[motion.states == State.MEASURED]) < 0.025
    np.testing.assert_array_equal(np.isnan(errors), motion.states == State.UNSEEN)
