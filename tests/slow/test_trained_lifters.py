"""Trains lifters, exports them and runs them."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from support.bodies import CAMERA, project_keypoints
from support.training.lifter_recipes import TIMES, TRUTH, quick_recipe, write_walks

import kinetrace
from kinetrace import InputError, train
from kinetrace.core.skeleton import BODY, H36M, LIMB_JOINTS, Skeleton
from kinetrace.evaluate.metrics.errors3d import aligned_joint_errors
from kinetrace.evaluate.sets3d import read_set
from kinetrace.lift.lifter import Lifter
from kinetrace.train.lifters import adaptation, training
from kinetrace.train.schedule import Schedule

LIMBS = BODY.indices(LIMB_JOINTS)


def error_of(path, keypoints):
    return aligned_joint_errors(
        Lifter(path).lift(keypoints, keypoints.frames, TIMES).poses[:, LIMBS], TRUTH[:, LIMBS]
    ).mean()


@pytest.fixture(scope="module")
def mocap(tmp_path_factory):
    return write_walks(tmp_path_factory.mktemp("mocap"))


@pytest.fixture(scope="module")
def published(mocap, tmp_path_factory):
    path = tmp_path_factory.mktemp("lifters") / "causal.onnx"
    return path, train.train_lifter(mocap, path, quick_recipe("causal27", noise_px=2))


def test_the_shipped_architecture_learns_from_simulation(mocap, tmp_path):
    train.train_lifter(mocap, tmp_path / "a.onnx", quick_recipe("shipped", blocks=1))
    assert error_of(tmp_path / "a.onnx", project_keypoints(TRUTH, TIMES)) < 0.15


def test_a_published_lifters_evaluation_matches_its_validation_and_it_handles_other_framings(mocap, published):
    path, history = published
    measured = kinetrace.evaluate_3d(mocap, split="val", lifter=path, noise=2, flip=False).metrics["mpjpe_mm"]
    assert measured < 70 and measured == pytest.approx(history.figures["mpjpe_mm"], rel=0.25)
    assert error_of(path, project_keypoints(TRUTH, TIMES, place=(2, 8, 0.4))) < 0.08


def test_a_causal_lifter_does_not_depend_on_future_frames(mocap, published):
    sequence, lifter = read_set(mocap, "val")[0], Lifter(published[0])
    whole, start = (lifter.lift_sequence(H36M, sequence.pixels[:n], TIMES[:n], sequence.camera)[1] for n in (150, 60))
    np.testing.assert_allclose(start, whole[:60], atol=1e-5)


def test_the_error_for_a_lifter_with_other_joints_names_them(published, walking_clip, tmp_path):
    model, spec = onnx.load(published[0]), Lifter(published[0]).spec
    paws = Skeleton(tuple(joint.replace("wrist", "paw") for joint in H36M.joints))
    onnx.helper.set_model_props(model, replace(spec, inputs=paws, outputs=paws).as_metadata())
    onnx.save(model, tmp_path / "dog.onnx")
    with pytest.raises(InputError, match=r"other joints.*does not give left_wrist, right_wrist.*needs left_paw"):
        kinetrace.capture(walking_clip, lifter=tmp_path / "dog.onnx")
    with pytest.raises(InputError, match="needs left_paw, right_paw"):
        Lifter(tmp_path / "dog.onnx").lift_sequence(H36M, np.zeros((3, 17, 2)), TIMES[:3], CAMERA)


def test_adapting_lowers_the_reprojection_error(tmp_path, monkeypatch):
    keypoints = project_keypoints(TRUTH * [1, 1, 1.25], TIMES)
    monkeypatch.setattr(adaptation, "_read_keypoints", lambda *_: [(keypoints, CAMERA)])
    monkeypatch.setattr(adaptation, "_BATCH_SIZE", 4)
    monkeypatch.setattr(adaptation, "write_lifter", lambda *_: None)
    monkeypatch.setattr(adaptation, "_VALIDATION_BATCH_SIZE", 8)
    history = train.adapt_lifter(["a.mp4"], tmp_path / "a.onnx", schedule=Schedule(12, None, 1e-4, "adam"))
    (_, first), *_, (_, last) = history.validation["reprojection_mm"]
    assert last < first and history.losses["mpjpe"][-1][1] < 0.02


def test_reprojection_is_learned_from_the_unlabelled_half(mocap, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "write_lifter", lambda *_: None)
    history = train.train_lifter(
        mocap, tmp_path / "a.onnx", quick_recipe("temporal27", 80, labels=0.25, semi_supervised=True)
    )
    (_, first), *_, (_, last) = history.losses["reprojection"]
    assert last < min(first / 2, 0.03) and set(history.losses) == {"mpjpe", "trajectory", "reprojection", "bones"}
