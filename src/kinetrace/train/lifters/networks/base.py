"""What the lifters' networks have in common."""

import torch
from torch import nn

from kinetrace.train.trainer import Batch


class LifterNetwork(nn.Module):
    """(N, T, features) to (N, T - behind - ahead, J, 3) metres about the root, in the camera's axes.

    With `strides`, only every 3**strides-th output is computed.
    """

    behind = ahead = strides = 0

    def predict(self, batch: Batch) -> torch.Tensor:
        """(N, K, J, 3) for a batch's K targets."""
        return self(batch["features"])

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        """A batch has `features`, (N, K, J, 3) `truth` about the root, and (N, K) `weights` of 0 or 1."""
        return {"mpjpe": mpjpe_loss(self.predict(batch), batch)}


class Standardiser(nn.Module):
    """A mean and a spread for each column, taken from a sample of the data. They are not parameters."""

    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, sample: torch.Tensor) -> None:
        super().__init__()
        rows = sample.reshape(-1, sample.shape[-1])
        self.register_buffer("mean", rows.mean(dim=0))
        self.register_buffer("spread", rows.std(dim=0).clamp(min=1e-3))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return (values - self.mean) / self.spread

    def inverse(self, values: torch.Tensor) -> torch.Tensor:
        return values * self.spread + self.mean


class RootRelativeInput(nn.Module):
    """Standardises (..., 2J) points: the root, and the others about it.

    The next layer is linear and could learn this, but slowly, since a pose is small beside its place in the picture.
    """

    def __init__(self, sample: torch.Tensor) -> None:
        super().__init__()
        self.scales = Standardiser(self._relative(sample))

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        return self.scales(self._relative(points))

    @staticmethod
    def _relative(points: torch.Tensor) -> torch.Tensor:
        pairs = points.unflatten(-1, (-1, 2))
        return torch.cat([pairs[..., :1, :], pairs[..., 1:, :] - pairs[..., :1, :]], dim=-2).flatten(-2)


class ConvBlock(nn.Module):
    """Unpadded, bias-free convolution along the second axis, batch norm, ReLU and dropout, on (N, T, C)."""

    def __init__(self, inputs: int, channels: int, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        # A matrix product over stacked frames is that convolution, and much faster on a CPU.
        self.linear = nn.Linear(inputs * width, channels, bias=False)
        self.norm: nn.Module = nn.BatchNorm1d(channels)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: torch.Tensor, dilation: int = 1, strided: bool = False) -> torch.Tensor:
        if strided:
            x = x.reshape(x.shape[0], -1, self.width * x.shape[2])
        elif self.width == 3:
            x = torch.cat([x[:, : -2 * dilation], x[:, dilation:-dilation], x[:, 2 * dilation :]], dim=2)
        rows = self.dropout(torch.relu(self.norm(self.linear(x.flatten(0, 1)))))
        return rows.reshape(x.shape[0], -1, rows.shape[1])


def fold_batch_norm(network: nn.Module) -> nn.Module:
    """Moves each unit's batch norm into its matrix, as a lifter's file holds it."""
    for unit in network.eval().modules():
        if isinstance(unit, ConvBlock) and isinstance(unit.norm, nn.BatchNorm1d):
            unit.linear, unit.norm = nn.utils.fuse_linear_bn_eval(unit.linear, unit.norm), nn.Identity()
    return network


def apply_in_float32(head: nn.Module, x: torch.Tensor) -> torch.Tensor:
    """In single precision: bfloat16 would round an answer to millimetres."""
    with torch.autocast(x.device.type, enabled=False):
        return head(x.float())


def masked_mean(values: torch.Tensor, batch: Batch) -> torch.Tensor:
    """The mean of (N, K, ...) values over the targets that count."""
    weights = batch["weights"]
    return (values.reshape(*weights.shape, -1).mean(dim=-1) * weights).sum() / weights.sum().clamp(min=1)


def mpjpe_loss(joints: torch.Tensor, batch: Batch) -> torch.Tensor:
    return masked_mean((joints - batch["truth"]).norm(dim=-1), batch)
