import numpy as np
import pytest
import torch
from bodies import filmed, walker

from kinetrace import InputError
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate import cmu
from kinetrace.evaluate.metrics3d import aligned_joint_errors
from kinetrace.lift.features import FEATURES, INPUTS, encode
from kinetrace.lift.lifter import Lifter
from kinetrace.models.runtime import Network
from kinetrace.train import lifter as training
from kinetrace.train.motions import MotionSampler
from kinetrace.train.observations import Observer
from kinetrace.train.onnx_export import write_lifter
from kinetrace.train.recipe import Recipe
from kinetrace.train.temporal import TemporalLifter, Unit

TIMES = np.arange(150) / 30
SMALL = Recipe(blocks=1, channels=64, steps=150, batch=32, learning_rate=0.01)


@pytest.fixture(scope="module")
def mocap(tmp_path_factory):
    """Three walks, stored as the CMU set is: millimetres about a root above the hips, delta-coded, no heels."""
    folder = tmp_path_factory.mktemp("mocap")
    (folder / "cmu").mkdir()
    (folder / "index.csv").write_text("subject,clip,split\n1,a,train\n1,b,train\n1,c,val\n")
    names = [joint for joint in BODY.joints if "heel" not in joint]
    world = 1000 * (
        np.concatenate([walker(TIMES, heading) for heading in (0, 1, 2)])[:, BODY.indices(names)] + [0, 0, 0.9]
    )
    root = world[:, 0] + [0, 0, 100]
    relative = (world - root[:, None]).round().astype(np.int16)
    relative[:, 0] = 0
    arrays = {"root": root, "joints_delta": np.diff(relative, axis=0, prepend=0), "bounds": [0, 150, 300, 450]}
    np.savez(folder / "cmu" / "001.npz", clips=["a", "b", "c"], source_fps=[120] * 3, joint_names=names, **arrays)
    return folder


def shaken(network):
    """With batch statistics that are not the identity."""
    network(torch.randn(4, 2 * network.window, FEATURES) * 2 + 1)
    return network.eval()


def test_the_reader_gives_metres_with_a_mid_hip_pelvis_and_heels(mocap):
    (clip,) = cmu.read_clips(mocap, "val")
    errors = np.linalg.norm(clip.positions - (walker(TIMES, 2) + np.array([0, 0, 0.9])), axis=-1)
    assert errors[:, :-2].max() < 0.001 and errors[:, -2:].max() < 0.03
    with pytest.raises(InputError, match="no clip"):
        cmu.read_clips(mocap, "test")


def test_a_unit_is_a_dilated_convolution():
    unit, x = Unit(5, 7, 3, 0.0).eval(), torch.randn(2, 20, 5)
    kernel = unit.linear.weight.reshape(7, 3, 5).transpose(1, 2)
    expected = torch.relu(unit.norm(torch.conv1d(x.transpose(1, 2), kernel, dilation=3))).transpose(1, 2)
    torch.testing.assert_close(unit(x, dilation=3), expected)


@pytest.mark.parametrize("strides", [1, 2, 4])
def test_strided_training_and_dilated_use_agree(strides):
    network, features = shaken(TemporalLifter(3, 16)), torch.randn(2, 162, FEATURES)
    torch.testing.assert_close(network(features, strides), network(features)[:, :: 3**strides])


def test_onnx_equals_torch_and_names_no_folder(tmp_path):
    network, features = shaken(TemporalLifter(2, 16)), torch.randn(3, 40, FEATURES)
    write_lifter(network, tmp_path / "a.onnx", {})
    (joints,) = Network(tmp_path / "a.onnx", ("joints",), exact=True)(features.numpy())
    np.testing.assert_allclose(joints, network(features).detach(), atol=1e-3)
    assert b"temporal.py" not in (tmp_path / "a.onnx").read_bytes()


def test_features_ignore_place_and_size_and_what_is_masked():
    rng = np.random.default_rng(0)
    points, confidence = rng.normal(size=(30, len(INPUTS), 2)) @ [1, 1j], rng.uniform(-0.2, 1, (30, len(INPUTS)))
    moved = np.where(confidence > 0, 40 * points + 300 - 7j, 999)
    np.testing.assert_allclose(encode(moved, confidence), encode(points, confidence), atol=1e-4)
    assert not encode(points, np.zeros_like(confidence)).any()


def test_faultless_observations_are_a_projection_of_the_target(mocap):
    rng = np.random.default_rng(0)
    joints, travel = MotionSampler(cmu.read_clips(mocap, "train")).draw(rng, 50, 9)
    points, confidence = Observer(rng).observe(joints, travel, faults=0)
    flat = joints[:, :, BODY.indices(LIMB_JOINTS), :2] @ [1, 1j]
    seen, true = (p - p.mean(axis=-1, keepdims=True) for p in (points[..., :12], flat))
    likeness = (seen * true.conj()).sum(-1).real / np.linalg.norm(seen, axis=-1) / np.linalg.norm(true, axis=-1)
    assert np.median(likeness) > 0.995 and np.all(confidence == 1)
    thighs = joints[:, :, BODY.index("left_knee")] - joints[:, :, BODY.index("left_hip")]
    np.testing.assert_allclose(np.linalg.norm(thighs, axis=-1), 0.405, rtol=0.12)


def test_training_learns_and_an_interrupted_run_resumes_to_the_same_file(mocap, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_STEPS", 40)

    def interrupt(stage, done, total):
        if done == 100:
            raise KeyboardInterrupt

    training.train_lifter(mocap, tmp_path / "whole.onnx", SMALL)
    with pytest.raises(KeyboardInterrupt):
        training.train_lifter(mocap, tmp_path / "broken.onnx", SMALL, interrupt)
    with pytest.raises(InputError, match="another recipe"):
        training.train_lifter(mocap, tmp_path / "broken.onnx", Recipe())
    steps = []
    training.train_lifter(mocap, tmp_path / "broken.onnx", SMALL, lambda _, done, __: steps.append(done))
    assert steps[0] == 80 and sorted(path.name for path in tmp_path.iterdir()) == ["broken.onnx", "whole.onnx"]
    assert (tmp_path / "broken.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()

    truth, limbs = walker(TIMES), BODY.indices(LIMB_JOINTS)
    keypoints = filmed(truth, TIMES)
    lifted = Lifter(tmp_path / "whole.onnx").lift(keypoints, keypoints.frames, TIMES)
    assert aligned_joint_errors(lifted.poses[:, limbs], truth[:, limbs]).mean() < 0.15


def test_the_command_trains_a_lifter_that_run_takes(command, mocap, walking_clip, tmp_path):
    small = ("--blocks", 1, "--channels", 8, "--steps", 2, "--batch", 4)
    assert command("train", "lifter", mocap, "-o", tmp_path / "mine.onnx", *small).returncode == 0
    assert (
        command("run", walking_clip, "-o", tmp_path, "--lifter", tmp_path / "mine.onnx", "--end", 0.2).returncode == 0
    )
    assert b"mine.onnx" in (tmp_path / "capture.npz").read_bytes()
