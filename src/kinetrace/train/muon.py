"""The Muon optimiser (Jordan et al., 2024).

torch's implementation always uses bfloat16, which is a hundred times slower on a CPU without native support.
"""

from collections.abc import Iterable

import torch

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.03
_NEWTON_SCHULZ_STEPS, _NEWTON_SCHULZ_COEFFICIENTS = 4, (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """For weight matrices and kernels: orthogonalised Nesterov momentum, scaled to match the size of Adam's updates."""

    def __init__(self, matrices: Iterable[torch.Tensor], dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape: dict[torch.Size, list[torch.Tensor]] = {}  # matrices of the same shape are processed as one batch
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape.setdefault(matrix.shape, []).append(matrix)
        for shape, matrices in by_shape.items():
            gradients = torch.stack([matrix.grad for matrix in matrices]).flatten(2)  # type: ignore[misc]
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            directions = _orthogonalise(gradients.lerp_(momentum, _MOMENTUM).to(self._dtype))
            step_size = group["lr"] * 0.2 * max(gradients.shape[1:]) ** 0.5
            for matrix, direction in zip(matrices, directions, strict=True):
                matrix.mul_(1 - group["lr"] * _WEIGHT_DECAY).add_(direction.reshape(shape), alpha=-step_size)


def _orthogonalise(matrices: torch.Tensor) -> torch.Tensor:
    """Applies Newton-Schulz iterations to (N, rows, columns) matrices, moving every singular value towards 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
