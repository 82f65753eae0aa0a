"""The Muon optimiser (Jordan et al., 2024).

torch's own always works in bfloat16, which a CPU without native support emulates a hundred times more slowly.
"""

from collections.abc import Iterable

import torch

_MOMENTUM, _DECAY = 0.95, 0.03
_ITERATIONS, _POLYNOMIAL = 4, (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """For matrices: Nesterov momentum, made nearly orthogonal, and scaled to the size of Adam's steps."""

    def __init__(self, matrices: Iterable[torch.Tensor], dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonal(matrix.grad.lerp(momentum, _MOMENTUM).to(self._dtype))
            matrix.mul_(1 - group["lr"] * _DECAY).add_(direction, alpha=-group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """Newton-Schulz steps, which push every singular value towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
