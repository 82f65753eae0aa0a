"""The sizes of the 2D networks, and their pretrained weights."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

from kinetrace import InputError, ModelError
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.train.pose2d.model import NETWORKS, PoseNetwork
from kinetrace.train.pose2d.recipe import Recipe, named


@pytest.mark.parametrize(
    ("arch", "millions"),
    [("simplebaseline-50", 34.0), ("simplebaseline-152", 68.6), ("hrnet-w32", 28.5), ("hrnet-w48", 63.6)],
)
def test_published_networks_have_the_papers_numbers_of_parameters(arch, millions):
    recipe = named(arch, published=True)
    with torch.device("meta"):
        network = NETWORKS[recipe.family](recipe, 17)
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.05)


def test_pretrained_weights_are_loaded_completely_or_rejected(tmp_path, monkeypatch):
    recipe, file = Recipe("simplebaseline", (1, 1, 1, 1), 4, (4, 4, 4), frozen=("conv1",)), tmp_path / "w.safetensors"
    saved = {
        name: value.contiguous() for name, value in PoseNetwork(BLAZEPOSE, recipe).stages.backbone.state_dict().items()
    }
    save_file(saved | {"fc.bias": torch.zeros(9)}, file)
    loaded = PoseNetwork(BLAZEPOSE, replace(recipe, weights=str(file))).stages.backbone
    torch.testing.assert_close(dict(loaded.state_dict()), saved)
    assert [loaded.conv1.weight.requires_grad, loaded.bn1.weight.requires_grad] == [False, True]
    with pytest.raises(InputError, match="another network"):
        PoseNetwork(BLAZEPOSE, replace(recipe, weights=str(file), depth=(1, 1, 1, 2)))

    def offline(*_):
        raise OSError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(ModelError, match="`weights=None`"):
        PoseNetwork(BLAZEPOSE, replace(recipe, weights="timm/absent.in1k"))
