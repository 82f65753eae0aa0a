"""Each family as its makers' code builds it, with seeded weights, against their own cropping and decoding."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kinetrace.core.geometry import iou
from kinetrace.core.options import NetworkOptions
from kinetrace.media.frame import Frame
from kinetrace.media.source import open_source
from kinetrace.pose2d import loader
from kinetrace.pose2d.estimation import boxes_in
from kinetrace.pose2d.roi import BoxRoi

makers = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "peers" / "reference_models.py"))
BOX = [250.0, 200.0, 400.0, 560.0]
NAMES = ["rtmpose-26", "rtmpose-133", "hrnet", "simplebaseline", "udp", "rtmo", "vitpose", "vitpose-plus"]


@pytest.fixture(scope="module")
def frame(sample):
    """The walker, in a square of RTMO's size: MMPose would centre another picture, where its ONNX users do not."""
    return Frame.from_rgb(
        next(open_source(sample, start=4.3).frames()).crop(np.array([[1, 0, 350], [0, 1, 352]]), (640, 640))
    )


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeded")
    Image.fromarray(frame.rgb()).save(folder / "photo.png")
    makers["seeded"](folder, folder / "photo.png", BOX, NAMES)
    return folder


def ours(frame, path, decoder=None):
    model = loader.load_backend(NetworkOptions("best", str(path), "none", decoder=decoder, flip_test=False)).model
    return model.estimate([BoxRoi(frame, np.array([*BOX, 1]))])[0]


@pytest.mark.parametrize(
    ("name", "decoder"), [("rtmpose-26", None), ("rtmpose-133", None), ("simplebaseline", "quarter")]
)
def test_the_same_points(frame, folder, name, decoder):
    apart = np.linalg.norm(
        ours(frame, folder / f"{name}.onnx", decoder).points - np.load(folder / f"{name}.npy")[0, :, :2], axis=1
    )
    assert np.mean(apart < 0.01) > 0.9  # two bins of a seeded network can tie


@pytest.mark.parametrize(("name", "decoder"), [("hrnet", None), ("udp", "udp")])
def test_the_same_step_wherever_the_map_has_a_peak(frame, folder, name, decoder):
    """Where a seeded map has none, the makers step far away and we stay on the highest cell."""
    pose, (theirs,) = ours(frame, folder / f"{name}.onnx", decoder), np.load(folder / f"{name}.npy")
    np.testing.assert_allclose(pose.peaks, theirs[:, 2].clip(0, 1), atol=0.005)
    assert (np.linalg.norm(pose.points - theirs[:, :2], axis=1) < 0.1).sum() >= 3


@pytest.mark.parametrize("name", ["vitpose", "vitpose-plus"])
def test_vitpose_is_rebuilt_from_a_repository_s_files(frame, folder, name):
    """transformers blurs less than ViTPose's makers before its step, so on seeded maps only the cell is the same."""
    pose, (theirs,) = ours(frame, folder / name, "argmax"), np.load(folder / f"{name}.npy")
    np.testing.assert_allclose(pose.peaks, theirs[:, 2].clip(0, 1), atol=0.002)
    assert np.median(np.linalg.norm(pose.points - theirs[:, :2], axis=1)) < 7  # a cell


def test_rtmo(frame, folder):
    rows = loader.load_backend(NetworkOptions(model=str(folder / "rtmo.onnx"))).model.detect(frame, 0.35)
    theirs = np.load(folder / "rtmo.npy")
    assert len(rows) == len(theirs) > 1
    apart = np.abs(rows[:, None, 5:] - theirs.reshape(len(theirs), -1)).max(axis=2)  # scores tie, so not in order
    assert apart.min(axis=0).max() < 0.05


def test_detr_from_the_hub_boxes_whom_blazepose_finds(frame):
    ours, blazepose = (
        boxes_in(frame, loader.load_backend(NetworkOptions(detector=name)), 0.5) for name in ("detr", "blazepose")
    )
    assert 1 <= len(ours) <= 2  # the walker, and perhaps the jumper
    assert iou(blazepose[0], ours).max() > 0.7
