"""Exporting the lifter networks to ONNX."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.training.lifter_networks import small_network

from kinetrace.core.skeleton import H36M
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.spec import LifterSpec
from kinetrace.train.lifters.training import write_lifter


@pytest.mark.parametrize("name", ["trajectory", "transformer", "martinez", "semgcn"])
def test_the_onnx_file_matches_torch_and_contains_no_local_paths(name, tmp_path):
    recipe, network = small_network(name)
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
