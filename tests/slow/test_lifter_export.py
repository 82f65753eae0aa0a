"""The lifters' networks, as ONNX files."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from train.lifters.test_networks import small

from kinetrace.core.skeleton import H36M
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.spec import LifterSpec
from kinetrace.train.lifters.training import write_lifter


@pytest.mark.parametrize("name", ["trajectory", "transformer", "martinez", "semgcn"])
def test_onnx_equals_torch_and_names_no_folder(name, tmp_path):
    recipe, network = small(name)
    features = torch.randn(3, 40, 34) * 0.2
    expected = network(features).detach()
    outputs = replace(H36M, joints=H36M.joints[: expected.shape[2]], bones=())
    write_lifter(
        network, LifterSpec("picture", H36M, outputs, 30, recipe.behind, recipe.ahead), recipe, tmp_path / "a.onnx", {}
    )
    np.testing.assert_allclose(OnnxLifterBackend(tmp_path / "a.onnx")(features.numpy())[0], expected, atol=2e-3)
    assert (
        b".py" not in (tmp_path / "a.onnx").read_bytes()[:2000]
        and b"site-packages" not in (tmp_path / "a.onnx").read_bytes()
    )
