"""An edited video, from exact keypoints of one set of squats seen from two sides."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support.bodies import CAMERA, project_keypoints
from support.movements import exercise_motion, frame_times, measure_motion, transform_motion

from kinetrace.body.ik.fit import fit_motion
from kinetrace.body.monocular.reconstruction import reconstruct
from kinetrace.body.monocular.shots import reconstruct_shots
from kinetrace.core.capture import Recording
from kinetrace.core.skeleton import BODY
from kinetrace.lift.lifter import Lifter

TIMES, CUT = frame_times(6), 80
SQUATS = exercise_motion(TIMES, squat=np.sin(np.pi * np.clip(TIMES - 0.6, 0, 4.8) / 1.2) ** 2)


@pytest.fixture(scope="module")
def edit():
    near = project_keypoints(SQUATS.positions, TIMES, place=(-1, 4, -1))
    far = project_keypoints(transform_motion(SQUATS, heading=-2.4).positions, TIMES, place=(2, 7, -1.5))
    track = replace(near, points=np.concatenate([near.points[:CUT], far.points[CUT:]]))
    recording = Recording(track.frames, TIMES, (track,), size=CAMERA.size, cuts=(CUT,))
    one_shot = partial(reconstruct, camera=CAMERA, lift=Lifter().lift, intrinsics_known=True)
    return track, reconstruct_shots([track], recording, 1.8, one_shot), one_shot


def test_a_shot_is_the_same_as_when_it_is_filmed_alone(edit):
    track, scene, one_shot = edit
    shot = track.take(slice(CUT, None))
    (alone,) = one_shot([shot], Recording(shot.frames, shot.times, size=CAMERA.size), height=1.8).motions
    assert np.allclose(scene.motions[0].rotations[CUT:], alone.rotations)


def test_the_person_keeps_one_skeleton_and_every_repetition(edit):
    (motion,) = edit[1].motions
    shanks = motion.positions[:, BODY.index("left_knee")] - motion.positions[:, BODY.index("left_ankle")]
    assert np.ptp(np.linalg.norm(shanks, axis=1)) < 1e-4
    assert motion.cuts == (TIMES[CUT],) and len(measure_motion(motion).repetitions) == 4


def test_each_shot_has_the_camera_that_projects_the_body_onto_its_keypoints(edit):
    track, scene, _ = edit
    for row in (CUT - 1, CUT):
        joints = scene.motions[0].positions[row, BODY.indices(track.skeleton.joints)]
        pixels = scene.camera_path.camera_at(row, scene.camera).project(joints)
        assert np.linalg.norm(pixels - track.points[row], axis=1).mean() < 0.04 * track.extents[row]


def test_a_refit_does_not_smooth_across_the_cut(edit):
    (motion,) = edit[1].motions
    noisy = motion.positions + np.random.default_rng(0).normal(0, 0.004, motion.positions.shape)
    refitted = fit_motion(replace(motion, positions=noisy))
    assert np.array_equal(refitted.times, TIMES)
    assert np.nanmax(np.abs(refitted.positions - motion.positions)[CUT - 2 : CUT + 2]) < 0.02
