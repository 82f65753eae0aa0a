"""Jumps of known height, measured from the keypoints of simulated cameras."""

import numpy as np
import pytest
from support.movements import GRAVITY, drop_jump_positions, standing_positions

from kinetrace.analysis.measures.measure import measure
from kinetrace.core.capture import Person
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, SIDES, both_sides
from kinetrace.evaluate.imu_ablation import fit_from_cameras
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.evaluate.simulation.imu_scenes import ImuScene
from kinetrace.rig.view import CameraView

CONTACT_S = 0.3


def reconstruct(truth, times, cameras):
    rng, frames, faults = np.random.default_rng(0), np.arange(len(times)), virtual_cameras.KeypointNoise(0.003, 0.003)
    views = [
        CameraView(
            str(n),
            camera,
            frames,
            times,
            (virtual_cameras.simulate_keypoints(truth, times, camera, DEFAULT_STATURE_M, rng, faults),),
        )
        for n, camera in enumerate(virtual_cameras.place_rig(truth, cameras, rng))
    ]
    return fit_from_cameras(ImuScene("jump", truth, views, []))[0].motion


@pytest.mark.parametrize(("rate", "height"), [(30, 0.45), (60, 0.35), (120, 0.2)])
@pytest.mark.parametrize(("cameras", "tolerance"), [(1, 0.02), (3, 0.006)])
def test_a_drop_jump_at_any_frame_rate(rate, height, cameras, tolerance):
    times = np.arange(0, 2.6, 1 / rate)
    motion = reconstruct(drop_jump_positions(times, 0.3, height, CONTACT_S, step_off=0.81), times, cameras)
    jump = measure(Person(1, (), motion)).jumps[-1]
    expected = CONTACT_S, np.sqrt(8 * height / GRAVITY), height
    assert (jump.contact_s, jump.flight_s, jump.height_m) == pytest.approx(expected, abs=tolerance)


def test_one_camera_keeps_feet_pointed_in_the_air():
    times = np.arange(0, 2.6, 1 / 30)
    truth = drop_jump_positions(times, 0, 0.45, 0.55, step_off=0.6)
    pointed = np.clip((truth[..., 2].min(axis=1) - standing_positions(times[:1])[..., 2].min() - 0.1) / 0.15, 0, 1)
    rotations = rotation_from_vector(np.outer(pointed, [0, np.radians(50), 0])).swapaxes(1, 2)
    for side in SIDES:
        ankle, sole = truth[:, [BODY.index(f"{side}_ankle")]], BODY.indices((f"{side}_heel", f"{side}_toe"))
        truth[:, sole] = ankle + (truth[:, sole] - ankle) @ rotations
    errors = (reconstruct(truth, times, 1).positions - truth)[pointed == 1][:, BODY.indices(both_sides("toe")), 2]
    assert abs(errors.mean()) < 0.04  # The toes point 0.1 m down, and the lifter alone recovers little of that.
