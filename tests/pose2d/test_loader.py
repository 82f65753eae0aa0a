"""How options and presets choose a backend."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import toy_networks

from kinetrace import InputError
from kinetrace.core.options import NetworkOptions
from kinetrace.media.source import open_source
from kinetrace.models.runtimes import cuda
from kinetrace.pose2d import loader
from kinetrace.pose2d.estimation import estimate_keypoints
from kinetrace.pose2d.presets import PRESETS, find_default_assets


@pytest.mark.parametrize(
    ("given", "backend_name"),
    [
        ({}, "BlazePoseBackend"),
        ({"detector": True}, "BlazePoseBackend"),
        ({"model": True}, "TwoPassBackend"),
        ({"model": True, "detector": True}, "TopDownBackend"),
    ],
)
def test_the_named_networks_choose_the_backend(sample, files, given, backend_name):
    backend = loader.load_backend(NetworkOptions("fast", **{name: files[name] for name in given}))
    assert type(backend).__name__ == backend_name
    assert (backend.box_detector is not None) == ("detector" in given)
    assert backend.confidence_scale.calibrated == ("model" not in given)


def test_a_preset_can_make_another_backend_the_default(sample, files, clip, monkeypatch):
    monkeypatch.setitem(PRESETS, "fast", replace(PRESETS["fast"], **files))
    backend = loader.load_backend(NetworkOptions("fast"))
    assert set(backend.hashes) == {"maps.onnx", "boxes.onnx"} and find_default_assets(NetworkOptions("fast")) is None
    assert len(estimate_keypoints(open_source(clip, fps=30, end=0.35), backend).keypoints) == 1
    assert loader.load_backend(NetworkOptions("fast", "blazepose")).box_detector is None


@pytest.mark.parametrize("quality", PRESETS)
def test_a_preset_lists_the_weights_that_its_backend_loads(sample, quality):
    expected = {asset.filename: asset.sha256 for asset in find_default_assets(NetworkOptions(quality))}
    assert loader.load_backend(NetworkOptions(quality)).hashes == expected


def test_the_default_backend_imports_no_model_family(sample):
    code = "import sys, kinetrace; kinetrace.load_pose_networks(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "kinetrace.pose2d.blazepose.backend" in modules
    assert not [name for name in modules if name.startswith("kinetrace.pose2d.families")]


def test_unusable_networks_and_options_are_rejected_with_the_reason(tmp_path, files):
    unknown = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 224, 224), np.zeros((1, 1000)))
    (tmp_path / "b.onnx").write_text("<html>not found</html>")
    for options, message in (
        ({"model": unknown}, r"(?s)input \(1, 3, 224, 224\).*output0 \(1, 1000\).*YOLOX.*RTMPose.*HRNet"),
        ({"detector": str(tmp_path / "b.onnx")}, "b.onnx: this is not an ONNX network"),
        ({"model": "models/typo.onnx"}, "no such model or file.*rtmpose-m"),
        ({"model": str(tmp_path)}, "it holds no model.onnx"),
        ({"model": files["detector"]}, "Pass it as `detector`"),
        ({"detector": files["model"]}, "Pass it as `model`"),
        ({"decoder": "dark"}, "`decoder` is for.*BlazePose"),
        ({"detector": "none"}, "top-down"),
        ({"model": "blazepose-heavy"}, "`quality`"),
        (
            {"model": toy_networks.heatmaps(tmp_path / "c.onnx", joints='["a", "b"]')},
            "kinetrace.joints must be a list of 17",
        ),
        ({"model": toy_networks.heatmaps(tmp_path / "d.onnx", std="[0, 1, 1]")}, "kinetrace.std must be like"),
        ({"model": toy_networks.heatmaps(tmp_path / "e.onnx", bones='[["nose", "tail"]]')}, "kinetrace.bones"),
    ):
        with pytest.raises(InputError, match=message):
            loader.load_backend(NetworkOptions(**options))


@pytest.mark.parametrize("claims_cuda", [False, True])
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_without_a_gpu_is_an_error(files, monkeypatch, claims_cuda):
    """The build for CUDA lists its provider on any machine, and then quietly starts on the CPU."""
    ort = cuda.import_onnxruntime("CPUExecutionProvider")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(ort, "get_available_providers", lambda: [cuda.CUDA_PROVIDER] * claims_cuda)
    with pytest.raises(InputError, match=r'device="cuda".*Otherwise pass `device="cpu"`'):
        loader.load_backend(NetworkOptions(**files, device="cuda"))
