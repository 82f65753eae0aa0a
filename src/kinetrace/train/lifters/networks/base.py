"""The base class, layers and losses that the lifter architectures share."""

import torch
from torch import nn

from kinetrace.train.trainer import Batch


class LifterNetwork(nn.Module):
    """Maps (N, T, features) to (N, T - behind - ahead, J, 3) root-relative metres in camera coordinates.

    With `strides`, `predict` computes only every 3**strides-th output.
    """

    behind = ahead = strides = 0

    def predict(self, batch: Batch) -> torch.Tensor:
        """Returns (N, K, J, 3) joints for a batch's K target frames."""
        return self(batch["features"])

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        """A batch has `features`, (N, K, J, 3) root-relative `truth`, and (N, K) `weights` of 0 or 1."""
        return {"mpjpe": mpjpe_loss(self.predict(batch), batch)}


class Standardiser(nn.Module):
    """Standardises each column by a mean and a standard deviation (`spread`), fixed from a sample of the data."""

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
    """Makes (..., 2J) keypoints relative to the root, which keeps its own position, and standardises them.

    The next layer could learn this, but only slowly, because a pose is small compared with its position in the image.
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
    """An unpadded convolution without bias along T, then batch norm, ReLU and dropout, on (N, T, C)."""

    def __init__(self, inputs: int, channels: int, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        # A matrix product over stacked frames equals the convolution, and is much faster on a CPU.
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
    """Folds each block's batch norm into its weight matrix, which is the form that ONNX files store."""
    for block in network.eval().modules():
        if isinstance(block, ConvBlock) and isinstance(block.norm, nn.BatchNorm1d):
            block.linear, block.norm = nn.utils.fuse_linear_bn_eval(block.linear, block.norm), nn.Identity()
    return network


def apply_in_float32(head: nn.Module, x: torch.Tensor) -> torch.Tensor:
    """Runs the output layer in single precision, because bfloat16 would round positions to millimetres."""
    with torch.autocast(x.device.type, enabled=False):
        return head(x.float())


def masked_mean(values: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Averages (N, K, ...) values over the targets whose weight is 1."""
    weights = batch["weights"]
    return (values.reshape(*weights.shape, -1).mean(dim=-1) * weights).sum() / weights.sum().clamp(min=1)


def mpjpe_loss(joints: torch.Tensor, batch: Batch) -> torch.Tensor:
    """The mean per-joint position error, in metres."""
    return masked_mean((joints - batch["truth"]).norm(dim=-1), batch)
