"""The pictorial structure model: the 3D joints that best suit the heatmaps, the bones' lengths and their directions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kinetrace.core.geometry import unit_vector
from kinetrace.rig.maps.stack import Stack


@dataclass(frozen=True)
class Pictorial:
    """The defaults are ORPSM+. Lengths are metres.

    Attributes:
        softness: how much less a bone counts as its length nears the `slack`. 0 is plain ORPSM.
        oriented: whether sensors' directions count. If not, and with no softness, it is PSM.
        side, cells: of the cube that is searched first.
        refinements: how often the step is then halved.
    """

    softness: float = 0.7
    slack: float = 0.2
    oriented: bool = True
    side: float = 2.0
    cells: int = 16
    refinements: int = 10

    def __call__(
        self,
        stack: Stack,
        centre: np.ndarray,
        lengths: np.ndarray,
        limbs: Mapping[str, np.ndarray],
        rival: np.ndarray | None = None,
    ) -> np.ndarray:
        """(J, 3) in the world, about a (3,) centre. `lengths` are (J,) from each parent; `limbs` as for `Orn`.

        A real map's peak is narrower than the first grid's step, so the grid often picks a cell on one view's ray,
        beyond the refinements' reach of where the rays meet. A (J, 3) `rival` pose is therefore refined too, and each
        joint is taken from whichever of the two makes the whole product larger.
        """
        from kinetrace.rig.maps import (
            kernels,
            tree_kernels,  # numba is slow to import
        )

        bones = np.zeros((len(stack.skeleton), 6), np.float32)  # a direction or zeros, a length, slack and softness
        bones[:, 3], bones[:, 4], bones[:, 5] = lengths, self.slack, self.softness
        for joint, vector in limbs.items() if self.oriented else ():
            bones[stack.skeleton.index(joint), :3] = unit_vector(vector)
        values, parents = np.ascontiguousarray(stack.values, np.float32), np.array(stack.skeleton.parents, np.int64)

        def scores_at(points: np.ndarray) -> np.ndarray:
            return np.log(np.maximum(kernels.likelihoods(values, stack.packed_cameras, points), tree_kernels.FLOOR))

        line = np.linspace(-self.side / 2, self.side / 2, self.cells)
        grid = (centre + _cube(line)).astype(np.float32)
        scores = scores_at(grid[None])
        step, chosen = np.float32(line[1] - line[0]), np.empty(len(parents), np.int64)
        if not tree_kernels.on_grid(scores.copy(), parents, bones, self.cells, step, False, chosen):
            tree_kernels.on_grid(scores, parents, bones, self.cells, step, True, chosen)

        def best_of(candidates: np.ndarray) -> np.ndarray:
            tree_kernels.among(scores_at(candidates), parents, bones, candidates, chosen)
            return candidates[np.arange(len(chosen)), chosen]

        poses = [grid[chosen], *([] if rival is None else [rival.astype(np.float32, order="C")])]
        corners = (_cube(np.array([-0.5, 0.5])) * self.side / self.cells).astype(np.float32)
        for level in range(self.refinements):
            poses = [best_of(joints[:, None] + corners / 2**level) for joints in poses]
        return best_of(np.stack(poses, axis=1)).astype(float)


def _cube(line: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(line, line, line, indexing="ij"), axis=-1).reshape(-1, 3)
