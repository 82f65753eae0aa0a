"""Supervised training of a lifter, and semi-supervised training by reprojection (Pavllo et al., 2019)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from kinetrace.core.skeleton import BODY, Skeleton, both_sides
from kinetrace.train.lifters.networks.base import LifterNetwork, masked_mean, mpjpe_loss
from kinetrace.train.lifters.networks.temporal import TemporalLifter
from kinetrace.train.lifters.networks.trajectory import TrajectoryNetwork, root_loss
from kinetrace.train.trainer import Batch, BatchSampler, to_tensors

_UNLABELLED_PREFIX = "unlabelled "
_SUPERVISED_WARMUP_FRACTION = 0.1  # earlier, reprojection would only teach the network to copy its input
# The bones whose directions give the angles of a gait analysis, and the metres of loss for each radian of their error.
_GAIT_BONES = [(BODY.parents[joint], joint) for joint in BODY.indices(both_sides("knee", "ankle", "toe"))]
_GAIT_BONES += [(BODY.index(f"left_{part}"), BODY.index(f"right_{part}")) for part in ("hip", "shoulder")]
_DIRECTION_WEIGHT_M = 0.2


@dataclass(frozen=True)
class SupervisedTask:
    """Minimises the network's own losses on labelled batches, and validates by MPJPE."""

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


class BodyTask(SupervisedTask):
    """Adds a loss on bone directions to MPJPE, which hardly notices short bones such as the feet and the pelvis."""

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        joints, (starts, ends) = self.network.predict(batch), map(list, zip(*_GAIT_BONES, strict=True))
        predicted, true = (
            nn.functional.normalize(points[:, :, ends] - points[:, :, starts], dim=-1, eps=0.01)
            for points in (joints, batch["truth"])
        )
        directions = _DIRECTION_WEIGHT_M * masked_mean((predicted - true).norm(dim=-1), batch)
        return {"mpjpe": mpjpe_loss(joints, batch), "directions": directions}


@dataclass(frozen=True)
class SemiSupervisedSampler:
    """Samples a labelled batch together with an unlabelled one, whose 3D is removed. See `split_batch`."""

    labelled: BatchSampler
    unlabelled: BatchSampler

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        unlabelled = {
            _UNLABELLED_PREFIX + name: value
            for name, value in self.unlabelled(rng).items()
            if name not in ("truth", "roots")
        }
        return self.labelled(rng) | unlabelled


def split_batch(batch: Batch) -> tuple[Batch, Batch, Batch]:
    """Returns the labelled half, the unlabelled half, and the features of both, for batch norm to see together."""
    labelled = {name: value for name, value in batch.items() if not name.startswith(_UNLABELLED_PREFIX)}
    unlabelled = {name.removeprefix(_UNLABELLED_PREFIX): value for name, value in batch.items() if name not in labelled}
    return labelled, unlabelled, {"features": torch.cat([labelled["features"], unlabelled["features"]])}


def mean_bone_lengths(skeleton: Skeleton, joints: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Returns (J - 1,) bone lengths, averaged over the targets of (N, K, J, 3) joints."""
    lengths = (joints - joints[:, :, skeleton.parents])[:, :, 1:].norm(dim=-1)
    return (lengths * batch["weights"][..., None]).sum(dim=(0, 1)) / batch["weights"].sum().clamp(min=1)


class SemiSupervisedTask:
    """Also trains a trajectory network, so that predicted poses can be reprojected onto the input keypoints."""

    def __init__(
        self, labelled: SupervisedTask, trajectory: TrajectoryNetwork, unlabelled: BatchSampler, skeleton: Skeleton
    ) -> None:
        assert isinstance(labelled.network, TemporalLifter)
        self._poses, self._trajectory, self._skeleton = labelled.network, trajectory, skeleton
        self.network = nn.ModuleList([self._poses, trajectory])
        self.sampler, self.validate = SemiSupervisedSampler(labelled.sampler, unlabelled), labelled.validate

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        labelled, unlabelled, combined = split_batch(batch)
        if done < _SUPERVISED_WARMUP_FRACTION:
            return self._poses.losses(labelled) | self._trajectory.losses(labelled)
        labelled_poses, poses = self._poses.predict(combined).chunk(2)
        labelled_roots, roots = self._trajectory.predict(combined).chunk(2)
        joints = poses + roots
        focal, centre = unlabelled["intrinsics"][:, None, None].unbind(dim=3)
        projected = (joints[..., :2] / joints[..., 2:].clamp(min=0.1)).clamp(-1, 1) * focal + centre
        observed = unlabelled["features"][:, self._poses.behind :: 3**self._poses.strides][:, : poses.shape[1]]
        labelled_lengths = mean_bone_lengths(self._skeleton, labelled_poses, labelled)
        length_errors = labelled_lengths - mean_bone_lengths(self._skeleton, poses, unlabelled)
        return {
            "mpjpe": mpjpe_loss(labelled_poses, labelled),
            "trajectory": root_loss(labelled_roots, labelled),
            "reprojection": masked_mean((projected - observed.unflatten(2, (-1, 2))).norm(dim=-1), unlabelled),
            "bones": length_errors.abs().mean(),
        }
