"""The lifters' networks, against their papers' formulas."""

import numpy as np
import pytest
import torch
from support.training.lifter_networks import random_batch, small_network

from kinetrace.core.skeleton import H36M
from kinetrace.train.lifters.networks.base import ConvBlock, fold_batch_norm
from kinetrace.train.lifters.recipe import LIFTER_NAMES, named
from kinetrace.train.lifters.training import network_for


def test_the_published_243_frame_model_has_the_papers_parameters():
    recipe = named("temporal243", published=True)
    network = network_for(H36M, recipe, random_batch(recipe))
    assert sum(p.numel() for p in network.parameters()) == 16_952_371
    assert (recipe.frames, recipe.behind, recipe.dropout, recipe.augment) == (243, 121, 0.25, False)


def test_a_conv_block_equals_a_dilated_convolution():
    block, x = ConvBlock(5, 7, 3, 0.0).eval(), torch.randn(2, 20, 5)
    kernel = block.linear.weight.reshape(7, 3, 5).transpose(1, 2)
    expected = torch.relu(block.norm(torch.conv1d(x.transpose(1, 2), kernel, dilation=3))).transpose(1, 2)
    torch.testing.assert_close(block(x, dilation=3), expected)


@pytest.mark.parametrize("name", ["temporal243", "causal243"])
@pytest.mark.parametrize("strides", [1, 2, 5])
def test_strided_training_and_dilated_inference_agree(name, strides):
    network, features = small_network(name)[1], torch.randn(2, 486, 34)
    dilated = network(features)
    torch.testing.assert_close(network(features, strides), dilated[:, :: 3**strides])
    torch.testing.assert_close(fold_batch_norm(network)(features), dilated)


@pytest.mark.parametrize("name", ["temporal27", "temporal81", "temporal243", "causal27", "causal243"])
def test_an_output_depends_only_on_its_receptive_field(name):
    recipe, network = small_network(name)
    features = torch.randn(1, 600, 34, requires_grad=True)
    network(torch.nn.functional.pad(features, (0, 0, recipe.behind, recipe.ahead)))[0, 300].sum().backward()
    used, frames = np.flatnonzero(features.grad[0].abs().sum(dim=1)), int(name.rpartition("l")[2])
    assert len(used) == frames and used[-1] == 300 + (0 if "causal" in name else frames // 2)


def test_the_transformers_bones_point_away_from_the_chest_and_add_up_to_the_pose():
    network, truth = small_network("transformer")[1], random_batch(named("transformer"))["truth"]
    bones = list(zip(network.ends.argmin(dim=1).tolist(), network.ends.argmax(dim=1).tolist(), strict=True))
    assert len(bones) == 20 and {(8, 7), (7, 0), (0, 1), (8, 9)} <= set(bones)
    assert bones[16:] == [(8, 3), (8, 6), (8, 13), (8, 16)]
    torch.testing.assert_close(network.paths @ (network.ends @ truth), truth)
    assert len(small_network("transformer-no-virtual")[1].ends) == 16


def test_the_transformers_loss_matches_the_papers_formula():
    recipe, network = small_network("transformer")
    batch = random_batch(recipe)
    depth, true = (
        network._predict_bones(batch["features"])[..., 2].detach().numpy(),
        (network.ends @ batch["truth"]).numpy(),
    )
    observed = (network.ends @ batch["features"].unflatten(2, (-1, 2))).norm(dim=-1).numpy()
    metres_per_unit = np.hypot(true[..., 0], true[..., 1]).sum(-1, keepdims=True) / observed.sum(-1, keepdims=True)
    length = np.hypot(metres_per_unit * observed, depth)
    paper = 0.3 * np.mean((depth - true[..., 2]) ** 2) + 0.7 * np.mean((length - np.linalg.norm(true, axis=-1)) ** 2)
    losses = network.losses(batch)
    assert (losses["depth"] + losses["length"]).item() == pytest.approx(paper, rel=1e-4)
    assert "length" not in small_network("transformer-no-length")[1].losses(batch)


def test_a_graph_convolution_mixes_only_neighbours():
    head, x = small_network("semgcn")[1].head, torch.randn(1, 17, 32, requires_grad=True)
    head(x)[0, H36M.index("right_knee")].sum().backward()
    assert np.flatnonzero(x.grad[0].abs().sum(dim=1)).tolist() == [1, 2, 3]


@pytest.mark.parametrize("name", [name for name in LIFTER_NAMES if "shipped" not in name and "81" not in name])
def test_every_lifter_learns_a_fixed_batch(name):
    recipe, network = small_network(name)
    batch, optimizer, losses = random_batch(recipe, 4), torch.optim.Adam(network.train().parameters(), 0.01), []
    for _ in range(15):
        losses.append(sum(network.losses(batch).values()))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.9 * losses[0]
