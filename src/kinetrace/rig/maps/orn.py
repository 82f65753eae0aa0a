"""The orientation regularised network, which has no weights: a limb's far end vouches for its near one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.rig.maps.stack import Stack


@dataclass(frozen=True)
class Orn:
    """The defaults are ORN+.

    Attributes:
        first: the weight of the highest value along a ray; the second highest has the rest. 1 is plain ORN.
        same_view: each view hears only from itself.
        near, far, depths: the metres from each camera that are tried, in even ratios.
        faint: cells under this share of their map's top may be passed over, which changes a result by half as much
            at most. At 0 none is.
    """

    first: float = 0.7
    same_view: bool = False
    near: float = 10**-0.3
    far: float = 10**0.9
    depths: int = 200
    faint: float = 0.02

    def with_max_depth(self, metres: float) -> "Orn":
        """With its depths scaled, if need be, to go this far."""
        scale = max(metres / self.far, 1)
        return replace(self, near=self.near * scale, far=self.far * scale)

    def __call__(self, stack: Stack, limbs: Mapping[str, np.ndarray]) -> Stack:
        """`limbs` are (3,) metres in the world from each named joint's parent to it. Other joints keep their maps."""
        from kinetrace.rig.maps import kernels  # numba is slow to import

        ends = stack.skeleton.indices(limbs)
        starts, vectors = [stack.skeleton.parents[end] for end in ends], np.reshape(list(limbs.values()), (-1, 3))
        joints, partners = np.array(starts + ends, np.int64), np.array(ends + starts, np.int64)
        values, support = np.ascontiguousarray(stack.values, np.float32), np.zeros(stack.values.shape, np.float32)
        kernels.vouch(
            values,
            stack.packed_cameras,
            _rays(stack),
            joints,
            partners,
            np.concatenate([vectors, -vectors], dtype=np.float32),
            np.geomspace(self.near, self.far, self.depths, dtype=np.float32),
            np.float32(self.first),
            np.float32(self.faint),
            self.same_view,
            support,
        )
        counts = np.bincount(joints, minlength=len(stack.skeleton))
        shares = (counts > 0) / 2 / np.maximum(counts, 1) / (1 if self.same_view else len(values))
        kept, heard = np.array([1 - (counts > 0) / 2, shares], np.float32)[..., None, None]
        return replace(stack, values=kept * values + heard * support)


def _rays(stack: Stack) -> np.ndarray:
    """(C, 2, H * W) where each cell is on its camera's plane z = 1. One that the lens cannot show is far outside."""
    rows, columns = np.indices(stack.values.shape[2:]).reshape(2, -1)
    cells = np.column_stack([columns, rows, np.ones(len(rows))])
    rays = [
        camera.rays(camera.undistort(cells @ own.T))[:, :2].T
        for camera, own in zip(stack.cameras, stack.to_pixels, strict=True)
    ]
    return np.nan_to_num(np.array(rays, np.float32, order="C"), nan=1e3)
