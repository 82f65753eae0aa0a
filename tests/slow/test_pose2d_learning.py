"""Each architecture and each supervision fits a few images, and its ONNX file gives the same outputs as torch."""

import functools
import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.training.puppets import write_puppets
from torch.onnx._internal.exporter._registration import ONNXRegistry

from kinetrace import InputError, KinetraceError
from kinetrace.core.options import NetworkOptions
from kinetrace.media.frame import Frame
from kinetrace.media.images import read_image
from kinetrace.pose2d.families.table import open_model
from kinetrace.pose2d.roi import BoxRoi
from kinetrace.train import trainer
from kinetrace.train.history import TrainingHistory
from kinetrace.train.onnx_export import write_onnx
from kinetrace.train.pose2d import training
from kinetrace.train.pose2d.crops import CropSampler
from kinetrace.train.pose2d.dataset import load_dataset
from kinetrace.train.pose2d.model import NETWORKS, PoseNetwork, normalise_images
from kinetrace.train.pose2d.networks.blocks import conv_bn, output_head
from kinetrace.train.pose2d.recipe import Augmentation, Recipe, Sources
from kinetrace.train.pose2d.training import PoseTask
from kinetrace.train.schedule import Schedule

OPERATORS = functools.cache(ONNXRegistry.from_torchlib)  # torch takes half a second to list them for each export
SHARED = {"size": (64, 64), "margin": 1.3, "batch": 4, "holdout": 0, "augmentation": Augmentation().only(())}
TINY = {
    "simplebaseline": Recipe("simplebaseline", (1, 1, 1, 1), 8, (16, 16, 16), skips=True, **SHARED),
    "hrnet": Recipe("hrnet", (1, 1, 1, 1), 8, (8,), **SHARED),
    "hourglass": Recipe("hourglass", (2, 1), 16, **SHARED),
    "cpm": Recipe("cpm", (2, 1), 32, **SHARED),
    "shallow": Recipe("shallow", (), 16, **SHARED),
}


class Shallow(torch.nn.Sequential):
    """A minimal architecture for the remaining supervisions, because exporting a real one takes seconds."""

    def __init__(self, recipe, maps):
        super().__init__(conv_bn(3, 16, 7, 4), conv_bn(16, 16, 5), conv_bn(16, 16, 5), output_head(16, maps))

    def forward(self, images):
        return [super().forward(images)]


def tiny(name, steps, **changes):
    return replace(TINY[name], schedule=Schedule(steps, learning_rate=0.03, optimizer="adamw"), **changes)


@pytest.fixture(autouse=True)
def exported(monkeypatch):
    """Collects the exported networks. To save time, plots are skipped and only one export has a dynamic batch size."""

    def write_quickly(network, example, outputs, dynamic_axes, *rest):
        write_onnx(network, example, outputs, dynamic_axes * (network.recipe.target == "integral"), *rest)

    monkeypatch.setattr("kinetrace.train.pose2d.model.write_onnx", write_quickly)
    monkeypatch.setattr(ONNXRegistry, "from_torchlib", staticmethod(OPERATORS))
    models, write = [], PoseNetwork.write
    monkeypatch.setattr(PoseNetwork, "write", lambda model, *rest: models.append(model) or write(model, *rest))
    monkeypatch.setattr(TrainingHistory, "write_plot", lambda *_: None)
    monkeypatch.setitem(NETWORKS, "shallow", Shallow)
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])  # with pytest's, torch prints every graph
    return models


def assert_matches_torch(path, model, image):
    network = open_model(path, NetworkOptions("best", flip_test=False))
    crops = np.stack([Frame.from_rgb(image).rgb(model.recipe.size)] * 2)
    with torch.no_grad():
        for actual, expected in zip(
            network.network(crops), model(normalise_images(torch.from_numpy(crops))), strict=True
        ):
            np.testing.assert_allclose(actual, expected, atol=0.01 * expected.abs().max().item())  # float16 weights
    assert network.skeleton == model.skeleton
    return network


@pytest.mark.parametrize(
    ("name", "target", "changes"),
    [
        ("simplebaseline", "laplace", {"squared_error": True}),
        ("hrnet", "offsets", {}),
        ("hourglass", "simcc", {}),
        ("cpm", "gaussian", {}),
        ("shallow", "integral", {}),
        ("shallow", "coordinates", {}),
    ],
)
def test_a_top_down_network_learns_and_runs(name, target, changes, tmp_path, exported):
    labels, points = write_puppets(tmp_path, count=4)
    training.train_pose2d(
        labels, tmp_path / "model.onnx", tiny(name, {"shallow": 150, "cpm": 90}.get(name, 50), target=target, **changes)
    )
    images = [read_image(tmp_path / "images" / f"{n}.png") for n in range(4)]
    network = assert_matches_torch(tmp_path / "model.onnx", exported[0], images[0])
    poses = network.estimate([BoxRoi(Frame.from_rgb(image), np.array([4, 4, 60, 60, 1.0])) for image in images])
    errors = np.array([pose.points for pose in poses]) - points[:, 0]
    # The mean pose would be 3.3 pixels off.
    assert np.linalg.norm(errors, axis=-1).mean() < 2
    assert np.abs(errors.mean(axis=(0, 1))).max() < 0.7
    assert np.mean([pose.peaks for pose in poses]) > 0.4


@pytest.mark.parametrize("target", ["paf", "tags"])
def test_a_bottom_up_network_learns_two_people_and_runs(target, tmp_path, exported):
    labels, points = write_puppets(tmp_path, count=2, places=((26, 32), (70, 32)), size=(96, 64))
    recipe = tiny("shallow", 120, target=target, size=(96, 64), margin=1.0, batch=2)
    training.train_pose2d(labels, tmp_path / "model.onnx", recipe)
    image = read_image(tmp_path / "images" / "0.png")
    rows = assert_matches_torch(tmp_path / "model.onnx", exported[0], image).detect(Frame.from_rgb(image), 0.3)
    found = rows[np.argsort(rows[:, 0]), 5:].reshape(-1, 5, 3)
    np.testing.assert_allclose(found[..., :2] - 0.5, points[0], atol=2.5)


@pytest.mark.parametrize("name", ["hourglass", "cpm"])
def test_every_stage_is_supervised(name, tmp_path):
    recipe = TINY[name]
    dataset = load_dataset(write_puppets(tmp_path, count=2)[0], recipe)
    model = PoseNetwork(dataset.skeleton, recipe)
    torch.nn.init.zeros_(model.stages.heads[1].weight)  # so that nothing reaches the first stage through the second
    batch = trainer.to_tensors(dataset.sampler(recipe)(np.random.default_rng(0)), model)
    sum(PoseTask(model, None, []).losses(batch, 0).values()).backward()
    assert all(head.weight.grad.abs().sum() > 0 for head in model.stages.heads)


@pytest.fixture
def unexported(monkeypatch):
    models = []
    monkeypatch.setattr(PoseNetwork, "write", lambda model, *_: models.append(model))
    monkeypatch.setattr(trainer, "_CHECKPOINT_INTERVAL_S", 0)
    return models


def test_a_killed_run_resumes_to_the_same_network(tmp_path, unexported):
    labels, _ = write_puppets(tmp_path, count=4)
    recipe, output, steps = tiny("shallow", 14, augmentation=Augmentation()), tmp_path / "model.onnx", []
    whole = training.train_pose2d(Sources(labels, validation=labels), output, recipe)
    assert 0 <= whole.figures["pck_box@0.05"] <= 100

    def killed(stage, done, total):
        if stage == "Training" and done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.train_pose2d(labels, output, recipe, progress=killed)
    with pytest.raises(InputError, match="another run, with labels"):
        training.train_pose2d(write_puppets(tmp_path / "more", count=5)[0], output, recipe)
    redrawn = write_puppets(tmp_path / "redrawn", count=4)[0]
    for image in (path for path in redrawn.parent.rglob("*") if path.suffix in (".png", ".jpg")):
        image.write_bytes(image.read_bytes() + b"\0")
    with pytest.raises(InputError, match="another run, with labels"):
        training.train_pose2d(redrawn, output, recipe)
    training.train_pose2d(labels, output, recipe, progress=lambda stage, done, _: steps.append((stage, done)))
    assert min(done for stage, done in steps if stage == "Training") == 10
    torch.testing.assert_close(*(model.state_dict() for model in unexported), rtol=0, atol=0)


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, unexported, monkeypatch):
    sample, steps = CropSampler.__call__, iter(range(99))

    def sample_with_nan(*arguments):
        batch = sample(*arguments)
        return batch | {"points": batch["points"] * (np.nan if next(steps) > 12 else 1)}

    monkeypatch.setattr(CropSampler, "__call__", sample_with_nan)
    with pytest.raises(KinetraceError, match="not a number"):
        training.train_pose2d(write_puppets(tmp_path, count=2)[0], tmp_path / "model.onnx", tiny("shallow", 30))
    checkpoint = torch.load(tmp_path / "model.onnx.checkpoint")
    assert checkpoint["history"]["steps"] == 10
    assert all(value.isfinite().all() for value in checkpoint["parts"][0].values())
    assert not unexported
