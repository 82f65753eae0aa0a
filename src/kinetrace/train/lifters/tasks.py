"""What a lifter learns from labelled stretches, and from unlabelled ones by reprojection (Pavllo et al., 2019)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.lifters.networks.base import LifterNetwork, masked_mean, mpjpe_loss
from kinetrace.train.lifters.networks.temporal import TemporalLifter
from kinetrace.train.lifters.networks.trajectory import TrajectoryNetwork, root_loss
from kinetrace.train.trainer import Batch, BatchSampler, to_tensors

_UNLABELLED_PREFIX = "unlabelled "
_SUPERVISED_WARMUP_FRACTION = 0.1  # of the run; before that, reprojection would only teach it to copy its input


@dataclass(frozen=True)
class SupervisedTask:
    """`held_out` are batches to validate on."""

    network: LifterNetwork
    sampler: BatchSampler
    validation_batches: list[dict[str, np.ndarray]]

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        return self.network.losses(batch)

    def validate(self) -> dict[str, float]:
        errors = []
        for batch in (to_tensors(arrays, self.network) for arrays in self.validation_batches):
            truth = batch["roots" if isinstance(self.network, TrajectoryNetwork) else "truth"]
            errors.append(mpjpe_loss(self.network.predict(batch), batch | {"truth": truth}).item())
        return {"mpjpe_mm": 1000 * float(np.mean(errors))} if errors else {}


@dataclass(frozen=True)
class SemiSupervisedSampler:
    """Draws a labelled batch and an unlabelled one, of which no 3D gets through. See `split_batch`."""

    labelled: BatchSampler
    unlabelled: BatchSampler

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        flat = {
            _UNLABELLED_PREFIX + name: v for name, v in self.unlabelled(rng).items() if name not in ("truth", "roots")
        }
        return self.labelled(rng) | flat


def split_batch(batch: Batch) -> tuple[Batch, Batch, Batch]:
    """The labelled half, the unlabelled half, and the features of both, so that batch norm sees them together."""
    labelled = {name: value for name, value in batch.items() if not name.startswith(_UNLABELLED_PREFIX)}
    unlabelled = {name.removeprefix(_UNLABELLED_PREFIX): value for name, value in batch.items() if name not in labelled}
    return labelled, unlabelled, {"features": torch.cat([labelled["features"], unlabelled["features"]])}


def mean_bone_lengths(skeleton: Skeleton, joints: torch.Tensor, batch: Batch) -> torch.Tensor:
    """(J - 1,) means over the targets of (N, K, J, 3) joints."""
    lengths = (joints - joints[:, :, skeleton.parents])[:, :, 1:].norm(dim=-1)
    return (lengths * batch["weights"][..., None]).sum(dim=(0, 1)) / batch["weights"].sum().clamp(min=1)


class SemiSupervisedTask:
    """Trains a trajectory model beside the lifter, so that its poses can be projected onto their own input."""

    def __init__(
        self, labelled: SupervisedTask, trajectory: TrajectoryNetwork, unlabelled: BatchSampler, skeleton: Skeleton
    ) -> None:
        assert isinstance(labelled.network, TemporalLifter)
        self._poses, self._trajectory, self._skeleton = labelled.network, trajectory, skeleton
        self.network = nn.ModuleList([self._poses, trajectory])
        self.sampler, self.validate = SemiSupervisedSampler(labelled.sampler, unlabelled), labelled.validate

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        labelled, unlabelled, both = split_batch(batch)
        if done < _SUPERVISED_WARMUP_FRACTION:
            return self._poses.losses(labelled) | self._trajectory.losses(labelled)
        known, poses = self._poses.predict(both).chunk(2)
        known_roots, roots = self._trajectory.predict(both).chunk(2)
        joints = poses + roots
        focal, centre = unlabelled["lenses"][:, None, None].unbind(dim=3)
        projected = (joints[..., :2] / joints[..., 2:].clamp(min=0.1)).clamp(-1, 1) * focal + centre
        seen = unlabelled["features"][:, self._poses.behind :: 3**self._poses.strides][:, : poses.shape[1]]
        lengths = mean_bone_lengths(self._skeleton, known, labelled) - mean_bone_lengths(
            self._skeleton, poses, unlabelled
        )
        return {
            "mpjpe": mpjpe_loss(known, labelled),
            "trajectory": root_loss(known_roots, labelled),
            "reprojection": masked_mean((projected - seen.unflatten(2, (-1, 2))).norm(dim=-1), unlabelled),
            "bones": lengths.abs().mean(),
        }
