"""The pictorial structure model (PSM): the 3D joints that best fit the heatmaps, bone lengths and limb directions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kinetrace.core.geometry import unit_vector
from kinetrace.rig.maps.stack import Stack


@dataclass(frozen=True)
class Pictorial:
    """The defaults are ORPSM+. Lengths are in metres.

    Attributes:
        softness: how much a bone's likelihood falls as its length error approaches `slack`. 0 is plain ORPSM.
        slack: the largest allowed error in a bone's length.
        oriented: whether the sensors' directions are used. If not, and with no softness, this is PSM.
        side, cells: the size of the first search grid, and its number of cells along each axis.
        refinements: how many times the grid's step is then halved.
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
        """Returns the (J, 3) joints in the world.

        Args:
            centre: (3,) of the search grid.
            lengths: (J,) the distance of each joint from its parent.
            limbs: as for `Orn`.
            rival: (J, 3) a second starting pose. A real heatmap's peak is narrower than the first grid's step, so the
                grid often picks a cell on one view's ray, too far from where the rays meet for the refinements to
                recover. This pose is refined too, and each joint comes from whichever gives the higher likelihood.
        """
        from kinetrace.rig.maps import kernels, tree_kernels

        bones = np.zeros((len(stack.skeleton), 6), np.float32)  # direction (or zeros), length, slack and softness
        bones[:, 3], bones[:, 4], bones[:, 5] = lengths, self.slack, self.softness
        for joint, vector in limbs.items() if self.oriented else ():
            bones[stack.skeleton.index(joint), :3] = unit_vector(vector)
        values, parents = np.ascontiguousarray(stack.values, np.float32), np.array(stack.skeleton.parents, np.int64)

        def log_likelihoods(points: np.ndarray) -> np.ndarray:
            return np.log(
                np.maximum(kernels.likelihoods(values, stack.packed_cameras, points), tree_kernels.MIN_LIKELIHOOD)
            )

        ticks = np.linspace(-self.side / 2, self.side / 2, self.cells)
        grid = (centre + _grid_points(ticks)).astype(np.float32)
        scores = log_likelihoods(grid[None])
        step, chosen = np.float32(ticks[1] - ticks[0]), np.empty(len(parents), np.int64)
        if not tree_kernels.search_grid(scores.copy(), parents, bones, self.cells, step, False, chosen):
            tree_kernels.search_grid(scores, parents, bones, self.cells, step, True, chosen)

        def select_best(candidates: np.ndarray) -> np.ndarray:
            tree_kernels.search_candidates(log_likelihoods(candidates), parents, bones, candidates, chosen)
            return candidates[np.arange(len(chosen)), chosen]

        poses = [grid[chosen], *([] if rival is None else [rival.astype(np.float32, order="C")])]
        corners = (_grid_points(np.array([-0.5, 0.5])) * self.side / self.cells).astype(np.float32)
        for level in range(self.refinements):
            poses = [select_best(joints[:, None] + corners / 2**level) for joints in poses]
        return select_best(np.stack(poses, axis=1)).astype(float)


def _grid_points(ticks: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(ticks, ticks, ticks, indexing="ij"), axis=-1).reshape(-1, 3)
