"""Association, 3D tracking and triangulation of simulated walkers."""

import cProfile
import pstats
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.walkers import (
    EXACT,
    LEGS,
    ROOM,
    keep_joints,
    limb_error,
    map_tracks,
    simulate_rig,
    simulate_view,
    walking,
)

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.reconstruction import reconstruct


def rotate_camera(view, degrees, axis):
    turn, camera = Rotation.from_euler(axis, degrees, degrees=True).as_matrix(), view.camera
    return replace(view, camera=replace(camera, rotation=turn @ camera.rotation, translation=turn @ camera.translation))


def test_exact_keypoints_give_the_exact_person():
    result = reconstruct(simulate_rig([walking()], noise=EXACT))
    (person,) = result.people
    assert limb_error(person, walking()) < 1e-5 and not person.repairs and not result.dropped
    assert (result.inlier_ratios == 1).all() and (result.errors_px < 0.01).all()


@pytest.mark.parametrize("scale", [0.01, 1000])
def test_the_result_does_not_depend_on_the_world_frame_or_unit(scale):
    views, shift = (
        simulate_rig([walking(), walking((1, 1), np.pi, phase=0.3)], seconds=1),
        scale * np.array([5.0, -30, 2]),
    )
    turn = Rotation.from_rotvec([1, -2, 0.5]).as_matrix()

    def moved(camera):
        rotation = camera.rotation @ turn.T
        return replace(camera, rotation=rotation, translation=scale * camera.translation - rotation @ shift)

    plain, other = reconstruct(views), reconstruct([replace(view, camera=moved(view.camera)) for view in views])
    for first, second in zip(plain.people, other.people, strict=True):
        np.testing.assert_allclose(first.transformed(scale, turn, shift).points, second.points, atol=1e-3 * scale)
    np.testing.assert_allclose(other.errors, scale * plain.errors, rtol=0.01)


def test_views_may_differ_in_rate_span_and_skeleton():
    rng = np.random.default_rng(0)
    clocks = [(30, 0.0), (50, -0.31), (24, 0.52)]
    cameras = virtual_cameras.place_rig(ROOM, 3, rng)
    views = [simulate_view(c, [walking()], rng, EXACT, 2, *clock) for c, clock in zip(cameras, clocks, strict=True)]
    views[2] = map_tracks(views[2], lambda track: keep_joints(track, LIMB_JOINTS[::-1]))
    (person,) = reconstruct(views).people
    assert len(person.frames) == 60 and limb_error(person, walking()) < 0.001
    for keypoints, view in zip(person.views, views, strict=True):
        np.testing.assert_array_equal(keypoints.points, view.tracks[0].points[keypoints.frames])
        assert np.ptp(keypoints.times) > 1.35


def test_nothing_is_interpolated_across_a_gap():
    first, second = simulate_rig([walking()], 2, noise=EXACT)
    second = map_tracks(second, lambda track: track.take((track.frames < 20) | (track.frames > 22)))
    (person,) = reconstruct([first, replace(second, offset=0.01)]).people
    assert person.frames[np.isnan(person.points).all(axis=(1, 2))].tolist() == [0, 20, 21, 22, 23]


@pytest.mark.parametrize(("camera_count", "seed"), [(2, 0), (3, 1), (4, 2), (8, 3)])
def test_people_who_cross_keep_their_identity_despite_2d_identity_switches(camera_count, seed):
    people = [walking((-1, 0.2)), walking((1, -0.2), np.pi, phase=0.3), walking((1.2, -1.5), np.pi / 2, phase=0.6)]
    views, rng = simulate_rig(people, camera_count, seed), np.random.default_rng(seed)
    for n, view in enumerate(views):
        cut, (a, b, c) = rng.integers(10, 50), view.tracks
        early, late = slice(cut), slice(cut, None)
        mixed = (Keypoints.join([a.take(early), b.take(late)]), Keypoints.join([b.take(early), a.take(late)]))
        views[n] = replace(view, tracks=(*mixed, c.take(early), c.take(late)))
    result = reconstruct(views)
    assert len(result.people) == 3 and not result.dropped
    for person in people:
        nearest = min(result.people, key=lambda candidate: limb_error(candidate, person))
        assert len(nearest.frames) >= 58 and limb_error(nearest, person) < 0.03


def test_a_person_is_reidentified_after_two_seconds_and_the_gap_is_not_filled():
    leaver, stayer = walking((-1.5, 0), speed=0.8), walking((0, 1.5), speed=0, phase=0.4)
    views = simulate_rig([leaver, stayer], seconds=3.5)
    views = [
        replace(s, tracks=(s.tracks[0].take(slice(20)), s.tracks[0].take(slice(80, None)), s.tracks[1])) for s in views
    ]
    stayed, left = reconstruct(views).people
    assert limb_error(stayed, stayer) < 0.02 and limb_error(left, leaver) < 0.02
    assert seen_of(left, views).motion.frames.tolist() == [*range(20), *range(80, 105)]


@pytest.mark.parametrize("seed", range(4))
def test_bystanders_in_single_views_make_no_ghosts(seed):
    rng = np.random.default_rng(seed)
    others = [walking(rng.uniform(-2, 2, 2), rng.uniform(0, 6), 0, rng.random()) for _ in range(4)]
    views = simulate_rig([walking(), *others], seed=seed)
    result = reconstruct([replace(s, tracks=(s.tracks[n + 1], s.tracks[0])) for n, s in enumerate(views)])
    assert len(result.people) == 1 and not result.dropped and result.inlier_ratios.min() > 0.9


def test_a_person_who_is_detected_twice_is_one_person():
    result = reconstruct(simulate_rig([walking(), walking()], 3, seconds=1))
    assert len(result.people) == 1


def test_a_child_who_appears_where_an_adult_left_is_another_person():
    views = simulate_rig([walking(speed=0), walking(speed=0, size=0.7)], 3)
    views = [replace(v, tracks=(v.tracks[0].take(slice(20)), v.tracks[1].take(slice(40, None)))) for v in views]
    assert [person.frames[0] for person in reconstruct(views).people] == [0, 40]


def test_a_2d_track_is_not_followed_to_another_person_while_only_one_view_shows_them():
    first, second = simulate_rig([walking(speed=0), walking((1, 0), speed=0)], 2)
    switched = Keypoints.join([first.tracks[0].take(slice(40)), first.tracks[1].take(slice(40, None))])
    views = [replace(first, tracks=(switched,)), replace(second, tracks=(second.tracks[0].take(slice(30)),))]
    (person,) = reconstruct(views).people
    assert person.views[0].frames.tolist() == list(range(40))


def test_the_main_person_is_not_a_ghost_because_a_bystander_fits_better():
    noisy = simulate_rig([walking()], noise=replace(EXACT, white=0.035))
    exact = simulate_rig([walking((1, 1.5), speed=0)], noise=EXACT, seconds=1)
    views = [replace(view, tracks=view.tracks + other.tracks) for view, other in zip(noisy, exact, strict=True)]
    assert [len(person.frames) for person in reconstruct(views).people] == [60, 30]


@pytest.mark.parametrize("camera_count", [2, 4])
def test_swapped_legs_are_corrected_and_recorded(camera_count):
    views = simulate_rig([walking(heading=0.5)], camera_count, noise=replace(EXACT, white=0.003))
    (track,) = views[1].tracks
    legs, points = track.skeleton.indices(LEGS), track.points.copy()
    points[20:30, legs] = points[20:30, np.array(track.skeleton.mirror)[legs]]
    views[1] = replace(views[1], name="side", tracks=(replace(track, points=points),))
    (person,) = reconstruct(views).people
    assert [(r.kind, r.first_frame, r.last_frame) for r in person.repairs] == [
        ("left and right swapped in side", 20, 29)
    ]
    np.testing.assert_array_equal(person.views[1].points, track.points)


FAULTY = {
    "panned": lambda view: rotate_camera(view, 3, "y"),
    "tilted": lambda view: rotate_camera(view, 15, "x"),
    "late": lambda view: replace(view, offset=0.25),
}


@pytest.mark.parametrize(("camera_count", "bad"), [(3, 1), (3, 2), (5, 3)])
@pytest.mark.parametrize("fault", FAULTY)
def test_one_bad_camera_is_dropped(camera_count, bad, fault):
    views = simulate_rig([walking()], camera_count, seed=bad)
    views[bad] = FAULTY[fault](views[bad])
    result = reconstruct(views)
    (without,) = reconstruct(views[:bad] + views[bad + 1 :]).people
    assert result.dropped == (bad,) and result.inlier_ratios.argmin() == bad
    np.testing.assert_allclose(result.people[0].points, without.points, atol=1e-9)


def test_sixteen_cameras_take_at_most_five_times_the_work_of_four():
    """Work is counted in function calls, which do not depend on the machine's load."""

    def calls(camera_count):
        views = simulate_rig([walking()], camera_count, seconds=1.0)
        with cProfile.Profile() as profile:
            reconstruct(views)
        return pstats.Stats(profile).total_calls

    calls(2)  # loads the compiled loops
    assert calls(16) <= 5 * calls(4)


def test_two_cameras_that_disagree_are_both_kept_with_low_inlier_ratios():
    first, second = simulate_rig([walking()], 2)
    result = reconstruct([first, rotate_camera(second, 3, "x")])
    assert not result.dropped and result.inlier_ratios.max() < 0.3


def test_a_single_frame_works_and_fewer_than_two_views_give_nobody():
    views = simulate_rig([walking()], 3, noise=EXACT, seconds=1 / 30)
    assert np.isfinite(seen_of(reconstruct(views).people[0], views).motion.positions).all()
    for tracked_count in (0, 1):
        result = reconstruct([view if n < tracked_count else replace(view, tracks=()) for n, view in enumerate(views)])
        assert not result.people and np.isnan(result.errors).all() and not result.inlier_ratios.any()


@pytest.mark.parametrize(("same_track", "people"), [(True, 1), (False, 2)])
def test_a_newcomer_in_other_clothes_does_not_take_the_id_of_someone_who_has_just_left(same_track, people):
    def with_absence(view):
        (track,) = view.tracks
        before, after = track.take(track.times < 1), track.take(track.times > 2)
        return replace(
            view, tracks=(track.join([before, after]),) if same_track else (before, after), reidentified=True
        )

    views = simulate_rig([walking(speed=0.3)], seconds=3.0)
    assert len(reconstruct([with_absence(view) for view in views]).people) == people
