"""Compares our preprocessing and decoding with each model family's reference implementation, using seeded weights."""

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
from kinetrace.pose2d.roi import BoxRoi

makers = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "peers" / "reference_models.py"))
BOX = [250.0, 200.0, 400.0, 560.0]
NAMES = ["rtmpose-26", "rtmpose-133", "hrnet", "simplebaseline", "udp", "rtmo", "vitpose", "vitpose-plus"]


@pytest.fixture(scope="module")
def frame(sample):
    """A crop of the walker at RTMO's input size. MMPose would centre any other size, unlike its ONNX users."""
    return Frame.from_rgb(
        next(open_source(sample, start=4.3).frames()).crop(np.array([[1, 0, 350], [0, 1, 352]]), (640, 640))
    )


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeded")
    Image.fromarray(frame.rgb()).save(folder / "photo.png")
    makers["write_seeded_models"](folder, folder / "photo.png", BOX, NAMES)
    return folder


def estimate_pose(frame, path, decoder=None):
    model = loader.load_backend(NetworkOptions("best", str(path), "none", decoder=decoder, flip_test=False)).model
    return model.estimate([BoxRoi(frame, np.array([*BOX, 1]))])[0]


@pytest.mark.parametrize(
    ("name", "decoder"), [("rtmpose-26", None), ("rtmpose-133", None), ("simplebaseline", "quarter")]
)
def test_keypoints_match_the_reference(frame, folder, name, decoder):
    errors = np.linalg.norm(
        estimate_pose(frame, folder / f"{name}.onnx", decoder).points - np.load(folder / f"{name}.npy")[0, :, :2],
        axis=1,
    )
    assert np.mean(errors < 0.01) > 0.9  # two bins of a seeded network can tie


@pytest.mark.parametrize(("name", "decoder"), [("hrnet", None), ("udp", "udp")])
def test_subpixel_refinement_matches_wherever_the_heatmap_has_a_peak(frame, folder, name, decoder):
    """Where a seeded heatmap has no peak, the reference's refinement diverges and ours stays at the argmax."""
    pose, (reference,) = estimate_pose(frame, folder / f"{name}.onnx", decoder), np.load(folder / f"{name}.npy")
    np.testing.assert_allclose(pose.peaks, reference[:, 2].clip(0, 1), atol=0.005)
    assert (np.linalg.norm(pose.points - reference[:, :2], axis=1) < 0.1).sum() >= 3


@pytest.mark.parametrize("name", ["vitpose", "vitpose-plus"])
def test_vitpose_is_rebuilt_from_a_repositorys_files(frame, folder, name):
    """transformers blurs less than the original ViTPose before refinement, so only the argmax cell is the same."""
    pose, (reference,) = estimate_pose(frame, folder / name, "argmax"), np.load(folder / f"{name}.npy")
    np.testing.assert_allclose(pose.peaks, reference[:, 2].clip(0, 1), atol=0.002)
    assert np.median(np.linalg.norm(pose.points - reference[:, :2], axis=1)) < 7  # one heatmap cell


def test_rtmo_detections_match_the_reference(frame, folder):
    rows = loader.load_backend(NetworkOptions(model=str(folder / "rtmo.onnx"))).model.detect(frame, 0.35)
    reference = np.load(folder / "rtmo.npy")
    assert len(rows) == len(reference) > 1
    # scores tie, so the order may differ
    errors = np.abs(rows[:, None, 5:] - reference.reshape(len(reference), -1)).max(axis=2)
    assert errors.min(axis=0).max() < 0.05


def test_detr_from_the_hub_detects_the_person_that_blazepose_detects(frame):
    detr, blazepose = (
        loader.load_backend(NetworkOptions(detector=name)).detect_boxes(frame, 0.5) for name in ("detr", "blazepose")
    )
    assert 1 <= len(detr) <= 2  # the walker, and perhaps the jumper
    assert iou(blazepose[0], detr).max() > 0.7
