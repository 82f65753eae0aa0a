"""What a lifter learns from labelled stretches, and from unlabelled ones by reprojection (Pavllo et al., 2019)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from kinetrace.core.skeleton import Skeleton
from kinetrace.train.lifters.base import LifterNetwork, mpjpe, weighted
from kinetrace.train.lifters.temporal import TemporalLifter
from kinetrace.train.lifters.trajectory import Trajectory, root_loss
from kinetrace.train.trainer import Batch, Draw, tensors

_UNLABELLED = "unlabelled "
_LABELS_ALONE = 0.1  # of the run; before that, reprojection would only teach it to copy its input


@dataclass(frozen=True)
class Supervised:
    """`held_out` are batches to validate on."""

    network: LifterNetwork
    draw: Draw
    held_out: list[dict[str, np.ndarray]]

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        return self.network.losses(batch)

    def validate(self) -> dict[str, float]:
        errors = []
        for batch in (tensors(arrays, self.network) for arrays in self.held_out):
            truth = batch["roots" if isinstance(self.network, Trajectory) else "truth"]
            errors.append(mpjpe(self.network.predict(batch), batch | {"truth": truth}).item())
        return {"mpjpe_mm": 1000 * float(np.mean(errors))} if errors else {}


@dataclass(frozen=True)
class BothHalves:
    """Draws a labelled batch and an unlabelled one, of which no 3D gets through. See `halves`."""

    labelled: Draw
    unlabelled: Draw

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        flat = {_UNLABELLED + name: v for name, v in self.unlabelled(rng).items() if name not in ("truth", "roots")}
        return self.labelled(rng) | flat


def halves(batch: Batch) -> tuple[Batch, Batch, Batch]:
    """The labelled half, the unlabelled half, and the features of both, so that batch norm sees them together."""
    labelled = {name: value for name, value in batch.items() if not name.startswith(_UNLABELLED)}
    unlabelled = {name.removeprefix(_UNLABELLED): value for name, value in batch.items() if name not in labelled}
    return labelled, unlabelled, {"features": torch.cat([labelled["features"], unlabelled["features"]])}


def bone_lengths(skeleton: Skeleton, joints: torch.Tensor, batch: Batch) -> torch.Tensor:
    """(J - 1,) means over the targets of (N, K, J, 3) joints."""
    lengths = (joints - joints[:, :, skeleton.parents])[:, :, 1:].norm(dim=-1)
    return (lengths * batch["weights"][..., None]).sum(dim=(0, 1)) / batch["weights"].sum().clamp(min=1)


class SemiSupervised:
    """Trains a trajectory model beside the lifter, so that its poses can be projected onto their own input."""

    def __init__(self, labelled: Supervised, trajectory: Trajectory, unlabelled: Draw, skeleton: Skeleton) -> None:
        assert isinstance(labelled.network, TemporalLifter)
        self._poses, self._trajectory, self._skeleton = labelled.network, trajectory, skeleton
        self.network = nn.ModuleList([self._poses, trajectory])
        self.draw, self.validate = BothHalves(labelled.draw, unlabelled), labelled.validate

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        labelled, unlabelled, both = halves(batch)
        if done < _LABELS_ALONE:
            return self._poses.losses(labelled) | self._trajectory.losses(labelled)
        known, poses = self._poses.predict(both).chunk(2)
        known_roots, roots = self._trajectory.predict(both).chunk(2)
        joints = poses + roots
        focal, centre = unlabelled["lenses"][:, None, None].unbind(dim=3)
        projected = (joints[..., :2] / joints[..., 2:].clamp(min=0.1)).clamp(-1, 1) * focal + centre
        seen = unlabelled["features"][:, self._poses.behind :: 3**self._poses.strides][:, : poses.shape[1]]
        lengths = bone_lengths(self._skeleton, known, labelled) - bone_lengths(self._skeleton, poses, unlabelled)
        return {
            "mpjpe": mpjpe(known, labelled),
            "trajectory": root_loss(known_roots, labelled),
            "reprojection": weighted((projected - seen.unflatten(2, (-1, 2))).norm(dim=-1), unlabelled),
            "bones": lengths.abs().mean(),
        }
