"""The inputs, options and checkpoints of lifter training. How well lifters learn is tested in slow/."""

import importlib.util
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.formats import datasets3d
from support.rigs import cameras_around, write_view
from support.training.lifter_recipes import quick_recipe, write_walks
from typer.testing import CliRunner

import kinetrace
from kinetrace import InputError, KinetraceError, train
from kinetrace.cli.main import app
from kinetrace.core.skeleton import COCO_JOINTS, H36M, LIMB_JOINTS
from kinetrace.evaluate.sets3d import read_set
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.features import CONTEXT_COUNT, FEATURE_COUNT
from kinetrace.lift.lifter import CAUSAL_WEIGHTS
from kinetrace.train.history import TrainingHistory
from kinetrace.train.lifters import training
from kinetrace.train.lifters.recipe import named
from kinetrace.train.lifters.windows import WindowSampler
from kinetrace.train.schedule import Schedule


@pytest.fixture(scope="module")
def mocap(tmp_path_factory):
    return write_walks(tmp_path_factory.mktemp("mocap"))


def test_detections_with_other_joints_replace_the_ground_truth_2d(mocap, tmp_path, monkeypatch):
    columns = [H36M.index(joint if joint in LIMB_JOINTS else "head") for joint in COCO_JOINTS]
    sequences = read_set(mocap, "train") + read_set(mocap, "val")
    np.savez(tmp_path / "found.npz", joints=COCO_JOINTS, **{s.name: s.pixels[:, columns] for s in sequences})
    specs = []
    monkeypatch.setattr(training, "write_lifter", lambda _, spec, *__: specs.append(spec))
    monkeypatch.setattr("kinetrace.train.history.TrainingHistory.write_plot", lambda *_: None)
    history = train.train_lifter(
        mocap, tmp_path / "a.onnx", quick_recipe("temporal27", 60), detections=tmp_path / "found.npz"
    )
    assert (specs[0].inputs.joints, specs[0].outputs) == (COCO_JOINTS, H36M) and history.losses["mpjpe"][-1][1] < 0.05
    with pytest.raises(InputError, match="own joints"):
        train.train_lifter(mocap, tmp_path / "b.onnx", quick_recipe("semgcn"), detections=tmp_path / "found.npz")


def test_the_command_trains_a_lifter_that_capture_can_load(mocap, tmp_path, monkeypatch):
    monkeypatch.setattr("kinetrace.train.history.TrainingHistory.write_plot", lambda *_: None)
    command, output = ["train", "lifter", str(mocap), "--arch"], tmp_path / "new" / "mine.onnx"
    options = ("Martinez", "--channels", "8", "--steps", "2", "--batch", "4", "-o", str(output))
    assert "after 2 steps" in CliRunner().invoke(app, [*command, *options]).stdout
    view = write_view(tmp_path / "a.csv", cameras_around(1)[0], seconds=1)
    assert "mine.onnx" in kinetrace.capture(view, lifter=output).models
    with pytest.raises(InputError, match="temporal243"):
        CliRunner().invoke(app, [*command, "lstm"], catch_exceptions=False)


def test_the_command_starts_from_the_weights_of_a_lifter_without_context(mocap, tmp_path, monkeypatch):
    tasks = []
    monkeypatch.setattr(training, "fit", lambda task, *_: tasks.append(task) or TrainingHistory())
    command = ["train", "lifter", str(mocap), "--lifter", str(CAUSAL_WEIGHTS), "-o", str(tmp_path / "a.onnx")]
    CliRunner().invoke(app, [*command, "--arch", "shipped-causal", "--batch", "2"], catch_exceptions=False)
    with_context = replace(named("shipped-causal"), context=True, batch=2)
    train.train_lifter(mocap, tmp_path / "a.onnx", with_context, lifter=CAUSAL_WEIGHTS)
    features = np.random.default_rng(0).normal(size=(1, 90, FEATURE_COUNT + CONTEXT_COUNT)).astype(np.float32)
    (expected,) = OnnxLifterBackend(CAUSAL_WEIGHTS)(features[..., :FEATURE_COUNT].copy())
    for task, columns in zip(tasks, (FEATURE_COUNT, None), strict=True):
        np.testing.assert_allclose(
            task.network(torch.from_numpy(features[..., :columns])).detach(), expected, atol=1e-4
        )
    with pytest.raises(InputError, match="another size"):
        CliRunner().invoke(app, command, catch_exceptions=False)


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(KinetraceError, match=r'extra `train`.*pip install "torch'):
        train.train_lifter("mocap", "a.onnx")


def test_augmentation_keeps_bone_lengths_if_a_datasets_first_joint_is_not_the_pelvis(tmp_path):
    datasets3d.write_panoptic(tmp_path, "160906_band1", [datasets3d.crossing_motion(6)])
    sequences, lengths = read_set(tmp_path, "train"), []
    for augment in (False, True):
        truth = WindowSampler(sequences, replace(named("martinez"), augment=augment))(np.random.default_rng(0))["truth"]
        lengths.append(np.linalg.norm(truth - truth[:, :, sequences[0].skeleton.parents], axis=-1).mean(axis=(0, 1)))
    np.testing.assert_allclose(*lengths, atol=0.01)
    assert sequences[0].skeleton.joints[0] == "pelvis"
    with pytest.raises(InputError, match="For CMU Panoptic, choose a published lifter"):
        train.train_lifter(tmp_path, tmp_path / "a.onnx")


def test_an_unusable_output_is_rejected_before_training(tmp_path):
    (tmp_path / "folder.onnx").mkdir()
    (tmp_path / "clip.mp4").touch()
    for output, cause in (
        ("folder.onnx", "ends in"),
        ("clip.mp4", "ends in"),
        ("clip.mp4/a.onnx", "cannot be written"),
    ):
        for start, data in ((train.train_lifter, "absent"), (train.adapt_lifter, ["absent"])):
            with pytest.raises(InputError, match=cause):
                start(data, tmp_path / output)
    with pytest.raises(InputError, match="would be lost"):
        train.adapt_lifter(["absent"], tmp_path / "a.onnx", lifter=tmp_path / "a.onnx")


def test_a_time_limit_replaces_a_papers_epochs(mocap, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "fit", lambda _, schedule, *__: schedule)
    paper = replace(named("martinez", published=True), channels=8)
    assert train.train_lifter(mocap, tmp_path / "a.onnx", paper).steps == 200 * 1200 / 64
    assert train.train_lifter(mocap, tmp_path / "a.onnx", replace(paper, schedule=Schedule(minutes=5))).steps is None


def interrupted(stage, done, total):
    if stage == "Training" and done == 10:
        raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["martinez", "shipped"])
def test_other_data_of_the_same_length_does_not_resume(name, tmp_path, monkeypatch):
    monkeypatch.setattr("kinetrace.train.trainer._CHECKPOINT_INTERVAL_S", 0)
    recipe, output = replace(quick_recipe(name, 20, blocks=1), channels=8, batch=4), tmp_path / "a.onnx"
    write_walks(tmp_path)
    for _ in range(2):  # the second run resumes the first
        with pytest.raises(KeyboardInterrupt):
            train.train_lifter(tmp_path, output, recipe, progress=interrupted)
    arrays = dict(np.load(tmp_path / "cmu" / "001.npz"))
    arrays["joints_delta"][70:72, 7, 0] += np.array([60, -60], np.int16)  # one joint of one frame
    np.savez(tmp_path / "cmu" / "001.npz", **arrays)
    with pytest.raises(InputError, match="another run, with other data"):
        train.train_lifter(tmp_path, output, recipe)


def test_a_checkpoint_from_before_lifters_had_context_resumes_without_it(mocap, tmp_path, monkeypatch):
    monkeypatch.setattr("kinetrace.train.trainer._CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr("kinetrace.train.history.TrainingHistory.write_plot", lambda *_: None)
    recipe, output = replace(quick_recipe("shipped", 20, blocks=1), channels=8, batch=4), tmp_path / "a.onnx"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "calibrate_subjects", lambda clips: clips)
        train.train_lifter(mocap, output, replace(recipe, context=False), progress=interrupted)
    state = torch.load(checkpoint := tmp_path / "a.onnx.checkpoint")
    del state["settings"]["context"]
    torch.save(state, checkpoint)
    specs = []
    monkeypatch.setattr(training, "write_lifter", lambda _, spec, *__: specs.append(spec))
    assert train.train_lifter(mocap, output, recipe).steps == 20 and not specs[0].context


def test_a_checkpoint_of_a_users_module_resumes_only_with_the_same_architecture(mocap, tmp_path, monkeypatch):
    def module_with(activation):
        layers = torch.nn.Flatten(2), activation(), torch.nn.Linear(34, 51), torch.nn.Unflatten(2, (17, 3))
        return lambda: torch.nn.Sequential(*layers)

    monkeypatch.setattr("kinetrace.train.trainer._CHECKPOINT_INTERVAL_S", 0)
    recipe, output = quick_recipe("martinez", 20), tmp_path / "a.onnx"
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train.train_lifter(mocap, output, recipe, network=module_with(torch.nn.Tanh), progress=interrupted)
    with pytest.raises(InputError, match="another run, with module"):
        train.train_lifter(mocap, output, recipe, network=module_with(torch.nn.ReLU))


def test_options_and_networks_that_do_not_fit_the_recipe_are_refused(mocap, tmp_path):
    with pytest.raises(InputError, match="`augment=False`"):
        replace(named("shipped"), augment=False)
    with pytest.raises(InputError, match="supervised recipe"):
        train.train_lifter(mocap, tmp_path / "a.onnx", network=torch.nn.Identity)
    with pytest.raises(InputError, match=r"Identity: .* window of 27 frames, it must return \(2, 3, 17, 3\)"):
        train.train_lifter(mocap, tmp_path / "a.onnx", named("temporal27"), network=torch.nn.Identity)
