"""Small untrained lifter networks, and random batches for them."""

from dataclasses import replace

import torch

from kinetrace.core.skeleton import H36M
from kinetrace.train.lifters.recipe import named
from kinetrace.train.lifters.training import network_for


def random_batch(recipe, count=6):
    torch.manual_seed(0)
    truth = torch.randn(count, recipe.targets, 17, 3) * 0.3
    return {
        "features": torch.randn(count, recipe.frames, 34) * 0.2,
        "truth": truth - truth[:, :, :1],
        "roots": torch.rand(count, recipe.targets, 1, 3) + 4,
        "weights": torch.ones(count, recipe.targets),
    }


def small_network(name):
    """Returns a recipe and its network, after one forward pass so that batch norm is not the identity."""
    recipe = replace(named(name), channels=32, hidden=32)
    network = network_for(H36M, recipe, random_batch(recipe))
    network.predict(random_batch(recipe))
    return recipe, network.eval()
