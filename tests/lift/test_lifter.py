"""The bundled lifters, on a synthetic walk."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.bodies import CAMERA, project_keypoints, walking_poses

from kinetrace import InputError, Motion, State
from kinetrace.core.capture import Recording
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS, both_sides
from kinetrace.evaluate.metrics.errors3d import joint_errors
from kinetrace.lift import backends
from kinetrace.lift.lifter import CAUSAL_WEIGHTS, DEFAULT_WEIGHTS, Lifter, find_weights, lift_in_blocks
from kinetrace.lift.preprocessing import lifter_inputs
from kinetrace.train.lifters.recipe import named

LIMBS = BODY.indices(LIMB_JOINTS)
TIMES = np.arange(90) / 30
TRUTH = walking_poses(TIMES)
PUBLISHED = {f"shipped-{name}": find_weights(Path(name)) for name in ("temporal243", "transformer")}


@pytest.fixture(scope="module")
def lift():
    lifter = Lifter()

    def in_world_axes(keypoints, times=None):
        timeline = (keypoints.frames, keypoints.times) if times is None else (np.arange(len(times)), times)
        lifted = lifter.lift(keypoints, *timeline)
        return Motion(
            BODY, lifted.frames, lifted.times, lifted.in_camera_axes(CAMERA) @ CAMERA.rotation, lifted.states, "pelvis"
        )

    return in_world_axes


def mpjpe(motion, truth, joints=LIMBS):
    """MPJPE in metres with no alignment, so that the axes and the scale are tested too."""
    return joint_errors(motion.positions[:, joints], truth[motion.frames][:, joints]).mean()


@pytest.mark.parametrize("heading", [0, 0.7, 1.6, 2.6, 4.0, 4.7])
def test_a_walk_is_lifted_from_any_side(lift, heading):
    truth = walking_poses(TIMES, heading)
    motion = lift(project_keypoints(truth, TIMES))
    assert mpjpe(motion, truth) < 0.07
    assert np.all(motion.positions[:, 0] == 0) and np.all(motion.states[:, LIMBS] == State.MEASURED)


@pytest.mark.parametrize("rate", [5, 12, 25, 50, 240, "variable"])
def test_a_walk_is_lifted_at_any_frame_rate(lift, rate):
    times = (
        np.cumsum(np.random.default_rng(0).uniform(0.01, 0.07, 80))
        if rate == "variable"
        else np.arange(3 * rate) / rate
    )
    assert mpjpe(lift(project_keypoints(walking_poses(times), times)), walking_poses(times)) < 0.07


def test_a_single_photo_is_lifted(lift):
    assert mpjpe(lift(project_keypoints(TRUTH[7:8], TIMES[:1])), TRUTH[7:8]) < 0.09


def test_a_person_at_the_edge_of_the_image_is_not_rotated(lift):
    assert mpjpe(lift(project_keypoints(TRUTH, TIMES, place=(2.2, 5, 0.4))), TRUTH) < 0.07


def test_a_mirrored_image_gives_the_mirrored_body(lift):
    keypoints = project_keypoints(TRUTH, TIMES, place=(1, 5, 0))
    mirrored = replace(keypoints, points=keypoints.points[:, keypoints.skeleton.mirror] * [-1, 1] + [1280, 0])
    expected = lift(keypoints).positions[:, BODY.mirror] * [-1, 1, 1]
    np.testing.assert_allclose(lift(mirrored).positions, expected, atol=1e-4)


def test_a_short_gap_is_filled_and_a_long_gap_is_left_out(lift):
    detected = np.r_[0:20, 25:45, 70:90]
    motion = lift(project_keypoints(TRUTH, TIMES).take(detected), TIMES)
    assert motion.frames.tolist() == [*range(45), *range(70, 90)]
    assert np.all(motion.states[20:25, LIMBS] == State.FILLED)
    assert mpjpe(motion.take(slice(20, 25)), TRUTH) < 0.09


def test_a_waist_up_shot_lifts_the_arms_and_marks_the_legs_unseen(lift):
    motion = lift(project_keypoints(TRUTH, TIMES, both_sides("shoulder", "elbow", "wrist", "hip")))
    legs = BODY.indices(both_sides("knee", "ankle", "toe", "heel"))
    assert np.all(motion.states[:, legs] == State.UNSEEN)
    assert mpjpe(motion, TRUTH, BODY.indices(both_sides("shoulder", "elbow", "wrist"))) < 0.09


def test_a_low_confidence_keypoint_is_marked_as_filled(lift):
    keypoints = project_keypoints(TRUTH, TIMES)
    keypoints.confidence[:, keypoints.skeleton.index("left_wrist")] = 0.2
    assert np.all(lift(keypoints).states[:, BODY.index("left_wrist")] == State.FILLED)


def test_the_result_does_not_depend_on_the_chunk_size(lift, monkeypatch):
    expected = lift(project_keypoints(TRUTH, TIMES)).positions
    monkeypatch.setattr(backends, "_CHUNK_FRAMES", 17)
    np.testing.assert_allclose(lift(project_keypoints(TRUTH, TIMES)).positions, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "path"), [("shipped", DEFAULT_WEIGHTS), ("shipped-causal", CAUSAL_WEIGHTS), *PUBLISHED.items()]
)
def test_the_bundled_weights_are_small_and_store_their_recipe_and_credit(name, path):
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    recipe, expected = json.loads(metadata["recipe"]), json.loads(json.dumps(asdict(named(name))))
    recipe["schedule"]["minutes"] = None
    if "started_from" in metadata:  # fine-tuning has its own batch size and schedule
        del recipe["batch"], recipe["schedule"]
    assert recipe.items() <= expected.items() and "mocap.cs.cmu.edu" in metadata["credit"]
    assert DEFAULT_WEIGHTS.stat().st_size + CAUSAL_WEIGHTS.stat().st_size < 10_000_000
    assert sum(file.stat().st_size for file in PUBLISHED.values()) < 10_000_000


@pytest.mark.parametrize(("name", "window"), [("temporal243", 243), ("transformer", 1)])
@pytest.mark.parametrize("heading", [0, 1.6, 4.0])
def test_the_published_lifters_lift_a_walk_by_name(name, window, heading):
    lifter, truth = Lifter(Path(name)), walking_poses(TIMES, heading)
    keypoints = project_keypoints(truth, TIMES)
    _, poses = lifter.lift_sequence(keypoints.skeleton, keypoints.points, TIMES, CAMERA)
    assert joint_errors((poses @ CAMERA.rotation)[:, LIMBS], truth[:, LIMBS]).mean() < 0.08
    assert lifter.spec.behind + 1 + lifter.spec.ahead == window


@pytest.mark.parametrize("length", [2, 30, 200])
def test_predict_latest_agrees_with_predict_track(length):
    times, network = np.arange(200) / 30, Lifter(CAUSAL_WEIGHTS).network
    keypoints = project_keypoints(walking_poses(times), times)
    points, confidence = lifter_inputs(keypoints, keypoints.frames)
    track = points @ [1, 1j], confidence, times
    latest = network.predict_latest(*(part[:length] for part in track), flip=True)
    np.testing.assert_allclose(latest, network.predict_track(*track, flip=True)[length - 1], atol=1e-4)


def test_a_file_that_is_not_a_lifter_is_refused(tmp_path):
    (tmp_path / "a.onnx").write_bytes(b"nonsense")
    with pytest.raises(InputError, match="not a lifter"):
        Lifter(tmp_path / "a.onnx")


def test_lifting_in_blocks_equals_lifting_the_whole_track(monkeypatch):
    times = np.arange(150) / 30
    track = project_keypoints(walking_poses(times), times).take(np.delete(np.arange(150), [50, 51]))
    recording, lift = Recording(np.arange(150), times), Lifter(DEFAULT_WEIGHTS).lift
    whole = lift(track, recording.frames, times)
    monkeypatch.setattr("kinetrace.lift.lifter._BLOCK_ROWS", 49)
    blocks = lift_in_blocks(lift, track, recording)
    assert blocks.frames.tolist() == list(range(150))
    np.testing.assert_array_equal(blocks.poses, whole.poses)


def blazepose_track():
    track = project_keypoints(TRUTH, TIMES)
    points = np.repeat(track.points[:, :1], len(BLAZEPOSE), axis=1)
    shared = [joint for joint in track.skeleton.joints if joint in BLAZEPOSE.joints]
    points[:, BLAZEPOSE.indices(shared)] = track.points[:, track.skeleton.indices(shared)]
    steady = np.ones(points.shape[:2]) * np.isin(BLAZEPOSE.joints, shared) * 0.85
    return replace(track, skeleton=BLAZEPOSE, points=points, confidence=steady)


def limb_distance(first, second):
    poses = [Lifter().lift(track, track.frames, TIMES).poses[:, LIMBS] for track in (first, second)]
    return np.linalg.norm(poses[0] - poses[1], axis=-1).mean()


def test_a_flicker_of_blazeposes_confidence_hardly_moves_the_pose():
    track = blazepose_track()
    flicker = 1 + 0.17 * np.random.default_rng(0).uniform(-1, 1, (len(TIMES) // 3, len(BLAZEPOSE))).repeat(3, axis=0)
    assert limb_distance(track, replace(track, confidence=track.confidence * flicker)) < 0.0012


def test_doubtful_feet_do_not_bend_the_legs():
    track, feet = blazepose_track(), BLAZEPOSE.indices(both_sides("toe", "heel"))
    track.confidence[:, feet] = 0.4
    points = track.points.copy()
    points[:, feet, 1] -= 0.1 * np.median(track.extents)
    assert limb_distance(track, replace(track, points=points)) < 0.001
