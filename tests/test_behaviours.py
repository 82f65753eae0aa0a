"""What users expect of video, people and 3D, where no other test holds it to its figure."""

from dataclasses import replace

import numpy as np
import pytest
from bodies import filmed
from dances import write_joints
from gait import jointed
from test_one_view import CLEAN, SOLES, TIMES, strolling, through_camera

import kinetrace
from kinetrace import State
from kinetrace.core.camera import Camera
from kinetrace.core.recording import Recording
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, both_sides
from kinetrace.core.timeline import runs
from kinetrace.evaluate import simulator
from kinetrace.formats.csv_tables import write_keypoints
from kinetrace.pipeline import people
from kinetrace.pipeline.options import Options


def person_of(keypoints):
    recording = Recording(keypoints.frames, keypoints.times, (keypoints,))
    return people.from_keypoints(recording, Camera.assume((1280, 720)), True, people.lifter_for(None), Options())[0][0]


def test_speeds_in_slow_motion_are_real_once_the_rate_is_given(tmp_path):
    truth = strolling(np.arange(720) / 240)
    gait = kinetrace.measure(kinetrace.capture(write_joints(tmp_path / "a.csv", truth), fps=240).people[0]).gait
    assert gait.cadence_per_min == pytest.approx(120, rel=0.02)
    assert gait.speed_m_s == pytest.approx(np.linalg.norm(truth[-1, 0, :2] - truth[0, 0, :2]) / 3, rel=0.1)


def test_a_leap_that_falls_too_slowly_is_warned_of_until_the_rate_is_given(tmp_path):
    leap = strolling()[:1] + np.maximum(0, 0.45 - 9.81 / 2 * ((TIMES - 2) / 4) ** 2)[:, None, None] * [0, 0, 1]
    write_keypoints(tmp_path / "a.csv", {1: filmed(leap, TIMES, LIMB_JOINTS, (0, 5, -1))})
    for fps, warned in ((None, True), (120, False)):
        assert any("too slowly" in note for note in kinetrace.capture(tmp_path / "a.csv", fps=fps).notes) == warned


@pytest.mark.parametrize("heading", [90, 270, 50])
def test_a_cartwheel_keeps_its_sides(heading):
    """The left elbow is bent and the right is straight, all the way round."""
    times = np.arange(75) / 30
    turn = 180 * (1 - np.cos(np.pi * np.clip((times - 0.5) / 1.5, 0, 1)))
    spread = {
        f"{side}_{part}": ("X", sign * size)
        for side, sign in (("left", 1), ("right", -1))
        for part, size in (("shoulder", 150), ("hip", 30))
    }
    truth = jointed(times, spread | {"pelvis": ("ZX", heading, turn), "left_elbow": ("X", 60)}, (0, 0, 0)).positions
    keypoints = filmed(truth, times)
    noise = np.random.default_rng(0).normal(0, 1.5, keypoints.points.shape)
    person = person_of(replace(keypoints, points=keypoints.points + noise))
    wrists = BODY.indices(both_sides("wrist"))
    ours, true = (one[:, wrists] - one[:, :1] for one in (person.motion.positions, truth))
    own, crossed = (np.linalg.norm(ours - one, axis=-1).sum(axis=1) for one in (true, true[:, ::-1]))
    assert person.repairs == () and np.all(own < crossed)


def test_one_hidden_toe_stops_nothing(tmp_path):
    rng = np.random.default_rng(0)
    whole = simulator.film(strolling(), TIMES, simulator.place_camera(strolling(), rng), 1.7, rng, CLEAN)
    points, confidence, toe = whole.points.copy(), whole.confidence.copy(), whole.skeleton.index("left_toe")
    points[:, toe], confidence[:, toe] = np.nan, 0
    write_keypoints(tmp_path / "a.csv", {1: replace(whole, points=points, confidence=confidence)})
    capture = kinetrace.capture(tmp_path / "a.csv")
    (person,) = capture.people
    assert np.flatnonzero((person.motion.states == State.UNSEEN).all(axis=0)).tolist() == [BODY.index("left_toe")]
    assert np.isfinite(person.angles["left_knee_flexion"]).all() and kinetrace.measure(person).gait.step_count >= 6
    assert all(path.stat().st_size for path in capture.export(tmp_path / "out", "csv,trc,mot,bvh,glb"))


@pytest.mark.parametrize("seed", range(3))
def test_every_planted_foot_drifts_under_two_centimetres(seed):
    motion = through_camera(strolling(), seed=seed, faults=simulator.Faults(), height=1.7)[0][0].motion
    drifts = []
    for side, down in enumerate(motion.contacts.T):
        for run in runs(down):
            sole = motion.positions[run][:, [SOLES[side], SOLES[side + 2]], :2]
            drifts.append(np.linalg.norm(np.diff(sole, axis=0), axis=-1).min(axis=1, initial=9).sum())
    assert len(drifts) >= 7 and max(drifts) < 0.02, drifts
