"""The lifted prior for cameras that constrain depth weakly."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.walkers import EXACT, LIMBS, simulate_view, walking

from kinetrace.core.camera import Camera
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY
from kinetrace.evaluate.simulation.virtual_cameras import KeypointNoise
from kinetrace.lift.lifter import Lifter
from kinetrace.rig import bodies, pose_prior
from kinetrace.rig.reconstruction import reconstruct

WALKER = walking(start=(-0.3, 0), speed=0.3)


def views_at(azimuths_deg, noise=EXACT, roll_deg=0):
    """Level cameras 4 m from the origin. The first azimuth, 0, is in front of the walker."""
    rng, views, level = np.random.default_rng(0), [], Camera.assume((1280, 1280))
    for azimuth in azimuths_deg:
        turn = Rotation.from_euler("z", 90 + azimuth, degrees=True).as_matrix()
        rotation = Rotation.from_euler("z", roll_deg, degrees=True).as_matrix() @ level.rotation @ turn.T
        camera = Camera(level.size, level.matrix, level.distortion, rotation, -rotation @ turn @ [0, -4, 1], False)
        views.append(simulate_view(camera, [WALKER], rng, noise))
    return views


@pytest.mark.parametrize(("azimuths", "expected"), [((0, 30), 0.13), ((0, 90), 1), ((0, 120, 240), 1.5)])
def test_depth_information_follows_the_angles_between_cameras(azimuths, expected):
    views = views_at(azimuths)
    information = pose_prior.depth_information(reconstruct(views).people[0], views)
    assert np.median(information) == pytest.approx(expected, abs=0.08)
    assert pose_prior.needs_pose_prior(information) == (len(views) == 2)


def test_the_lifted_poses_do_not_depend_on_the_cameras_roll():
    upright, sideways = (
        pose_prior.mean_lifted_poses(reconstruct(views).people[0], views, views[0].times, Lifter())
        for views in (views_at((0, 40)), views_at((0, 40), roll_deg=90))
    )
    np.testing.assert_allclose(sideways, upright, atol=0.01)


def test_the_prior_reduces_the_error_of_close_cameras(monkeypatch):
    views = views_at((20, 35), KeypointNoise(white=0.005, drift=0.01, dropped=0))
    (person,) = reconstruct(views).people

    def error():
        motion = bodies.seen_of(person, views).motion
        differences = (motion.positions - WALKER(motion.times))[:, LIMBS]
        return np.nanmean(np.linalg.norm(differences - np.nanmean(differences, axis=1, keepdims=True), axis=-1))

    with_prior = error()
    monkeypatch.setattr(bodies, "needs_pose_prior", lambda information: False)
    assert with_prior < 0.9 * error()


def test_a_keypoint_that_is_wrong_along_the_epipolar_line_is_not_measured():
    views, knee = views_at((0, 30)), BODY.index("left_knee")
    track = views[1].tracks[0]
    track.points[15:45, track.skeleton.index("left_knee"), 0] += 110
    motion = bodies.seen_of(reconstruct(views).people[0], views).motion
    assert (motion.states[15:45, knee] == State.FILLED).all() and (motion.states[:10, knee] == State.MEASURED).all()
    assert (
        np.linalg.norm(motion.positions - WALKER(motion.times), axis=-1)[:, knee].max() < 0.25
    )  # the rays meet 0.6 m away


def test_a_view_that_mistakes_front_for_back_is_corrected():
    views = views_at((0, 50), KeypointNoise(white=0.003, drift=0.003, dropped=0))
    track = views[1].tracks[0]
    track.points[20:42] = track.points[20:42, track.skeleton.mirror]
    (person,) = reconstruct(views).people
    assert [(repair.first_frame, repair.last_frame) for repair in person.repairs] == [(20, 41)] * 4
