"""Bottom-up grouping, on the maps that training uses as targets."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kinetrace.core.skeleton import Skeleton
from kinetrace.pose2d import grouping
from kinetrace.train.pose2d.recipe import STRIDE, named
from kinetrace.train.pose2d.supervision.bottom_up import PafSupervision, TagSupervision

ARM = Skeleton(("shoulder", "elbow", "wrist", "hand"), (("shoulder", "elbow"), ("elbow", "wrist"), ("wrist", "hand")))
RECIPE = replace(named(target="paf"), size=(256, 128))


def make_batch(points):
    """From (P, J, 2) cells."""
    values = {
        "points": STRIDE * np.nan_to_num(points),
        "weights": np.isfinite(points[..., 0]),
        "loss_mask": np.ones((32, 64)),
    }
    return {name: torch.tensor(value[None]).float() for name, value in values.items()}


def sort_left_to_right(people):
    return people[np.argsort(people[:, 0, 0]), :, :2]


@pytest.mark.parametrize("seed", range(5))
def test_ideal_maps_recover_everyone_even_with_a_hidden_joint(seed):
    rng = np.random.default_rng(seed)
    points = np.array([[[10 + 11 * person, 4 + 7.5 * joint] for joint in range(4)] for person in range(5)])
    points += rng.uniform(-2, 2, points.shape)
    points[2, rng.integers(1, 4)] = np.nan
    targets, batch = PafSupervision(ARM, RECIPE), make_batch(points)
    maps, fields = targets.heatmaps(batch)[0].numpy(), targets.fields(batch)[0].flatten(0, 1).numpy()
    tags = np.broadcast_to(2 * np.round((np.arange(64) - 10) / 11), maps.shape) + rng.uniform(-0.3, 0.3, maps.shape)
    for people in (
        grouping.decode_affinity_fields(maps, fields, grouping.skeleton_limbs(ARM)),
        grouping.decode_tags(maps, tags),
    ):
        np.testing.assert_allclose(sort_left_to_right(people), points, atol=1e-3)


def test_crossed_limbs_follow_their_fields_and_not_the_nearest_joint():
    points = np.full((2, 4, 2), np.nan)
    points[:, :2] = [[(20, 5), (30, 25)], [(30, 5), (20, 25)]]
    targets, batch = PafSupervision(ARM, RECIPE), make_batch(points)
    maps, fields = targets.heatmaps(batch)[0].numpy(), targets.fields(batch)[0].flatten(0, 1).numpy()
    np.testing.assert_allclose(fields[:2, 15, 25], [0, 2 / 5**0.5], atol=1e-6)  # the mean of both directions
    np.testing.assert_allclose(
        sort_left_to_right(grouping.decode_affinity_fields(maps, fields, grouping.skeleton_limbs(ARM))),
        points,
        atol=1e-3,
    )


def test_a_weak_link_never_gives_someone_a_joint_twice():
    candidates = [np.array([[0, 0, 1.0], [9, 0, 1]]), np.array([[0, 5, 1.0]]), np.array([[9, 9, 1.0]])]
    people = grouping.group_by_affinity(
        candidates, [(0, 1), (0, 2), (1, 2)], [np.array(s) for s in ([[0.9], [0.1]], [[0], [0.8]], [[0.3]])]
    )
    assert np.isfinite(sort_left_to_right(people)[..., 0]).tolist() == [[True, True, False], [True, False, True]]


def test_empty_maps_give_nobody_and_a_flat_peak_gives_one_candidate():
    maps = np.zeros((4, 8, 8))
    assert grouping.decode_tags(maps, maps).shape == (0, 4, 3)
    assert grouping.decode_affinity_fields(maps, np.zeros((10, 8, 8)), grouping.skeleton_limbs(ARM)).shape == (0, 4, 3)
    maps[0, 3, 3:5] = 1
    np.testing.assert_allclose(grouping.find_peaks(maps)[0], [[3.5, 3, 1]])


def test_the_pull_and_push_losses_are_as_published():
    points = np.array([[[10.0 + 20 * person, 4 + 6 * joint] for joint in range(4)] for person in range(2)])
    maps = torch.zeros(1, 8, 32, 64)
    maps[0, 4:, :, 20:] = torch.tensor([1.0, 1, 3, 3])[:, None, None]
    losses = TagSupervision(ARM, replace(RECIPE, target="tags")).losses(maps, make_batch(points))
    assert [losses["pull"].item(), losses["push"].item()] == pytest.approx([0.5, np.exp(-2)])
