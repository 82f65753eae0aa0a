"""The temporal convolution lifter of Pavllo et al. (CVPR 2019), written from the paper."""

import torch
from torch import nn

from kinetrace.core.skeleton import BODY
from kinetrace.lift.features import FEATURES


class Unit(nn.Module):
    """Unpadded, bias-free convolution over time, batch norm, ReLU and dropout, on (N, T, C)."""

    def __init__(self, inputs: int, channels: int, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        # A matrix product over stacked frames is that convolution, and much faster on a CPU.
        self.linear = nn.Linear(inputs * width, channels, bias=False)
        self.norm = nn.BatchNorm1d(channels)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: torch.Tensor, dilation: int = 1, strided: bool = False) -> torch.Tensor:
        if strided:
            x = x.reshape(x.shape[0], -1, self.width * x.shape[2])
        elif self.width == 3:
            x = torch.cat([x[:, : -2 * dilation], x[:, dilation:-dilation], x[:, 2 * dilation :]], dim=2)
        rows = self.dropout(torch.relu(self.norm(self.linear(x.flatten(0, 1)))))
        return rows.reshape(x.shape[0], -1, rows.shape[1])


class TemporalLifter(nn.Module):
    """(N, T, FEATURES) to (N, T - window + 1, J, 3) metres about the pelvis, in camera axes."""

    def __init__(self, blocks: int, channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.window = 3 ** (blocks + 1)
        self.stem = Unit(FEATURES, channels, 3, dropout)
        self.wide = nn.ModuleList(Unit(channels, channels, 3, dropout) for _ in range(blocks))
        self.narrow = nn.ModuleList(Unit(channels, channels, 1, dropout) for _ in range(blocks))
        self.head = nn.Linear(channels, 3 * len(BODY))

    def forward(self, features: torch.Tensor, strides: int = 0) -> torch.Tensor:
        """With the first `strides` wide layers strided, only every 3**strides-th output is computed."""
        x = self.stem(features, strided=strides > 0)
        for level, (wide, narrow) in enumerate(zip(self.wide, self.narrow, strict=True), start=1):
            if level < strides:
                x = x[:, 1::3] + narrow(wide(x, strided=True))
            else:
                dilation = 3 ** (level - strides)
                x = x[:, dilation:-dilation] + narrow(wide(x, dilation))
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round to millimetres
            return 0.1 * self.head(x.float()).reshape(x.shape[0], -1, len(BODY), 3)
