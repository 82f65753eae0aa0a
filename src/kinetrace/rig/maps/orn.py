"""The orientation regularised network (ORN), which has no learned weights.

It reinforces the heatmap of each end of a limb with that of the other end, using the limb's direction from an IMU.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.rig.maps.stack import Stack


@dataclass(frozen=True)
class Orn:
    """The defaults are ORN+.

    Attributes:
        first: the weight of the highest value along a ray; the second highest has the rest. 1 is plain ORN.
        same_view: each view is fused only with itself.
        near, far, depths: the range in metres from each camera that is sampled, and the number of log-spaced samples.
        faint: cells under this fraction of their map's peak may be skipped, which changes a result by at most half
            that fraction. At 0, the result is exact.
    """

    first: float = 0.7
    same_view: bool = False
    near: float = 10**-0.3
    far: float = 10**0.9
    depths: int = 200
    faint: float = 0.02

    def with_max_depth(self, metres: float) -> "Orn":
        """Scales the depth range, if necessary, so that it extends this far."""
        scale = max(metres / self.far, 1)
        return replace(self, near=self.near * scale, far=self.far * scale)

    def __call__(self, stack: Stack, limbs: Mapping[str, np.ndarray]) -> Stack:
        """`limbs` has the (3,) world vector in metres to each named joint from its parent. Other maps are unchanged."""
        from kinetrace.rig.maps import kernels  # numba is slow to import

        ends = stack.skeleton.indices(limbs)
        starts, vectors = [stack.skeleton.parents[end] for end in ends], np.reshape(list(limbs.values()), (-1, 3))
        joints, partners = np.array(starts + ends, np.int64), np.array(ends + starts, np.int64)
        values, support = np.ascontiguousarray(stack.values, np.float32), np.zeros(stack.values.shape, np.float32)
        kernels.accumulate_support(
            values,
            stack.packed_cameras,
            _cell_rays(stack),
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
        map_weights, support_weights = np.array([1 - (counts > 0) / 2, shares], np.float32)[..., None, None]
        return replace(stack, values=map_weights * values + support_weights * support)


def _cell_rays(stack: Stack) -> np.ndarray:
    """(C, 2, H * W) each cell's normalised image coordinates. A cell that cannot be undistorted is put far away."""
    rows, columns = np.indices(stack.values.shape[2:]).reshape(2, -1)
    cells = np.column_stack([columns, rows, np.ones(len(rows))])
    rays = [
        camera.rays(camera.undistort(cells @ to_pixels.T))[:, :2].T
        for camera, to_pixels in zip(stack.cameras, stack.to_pixels, strict=True)
    ]
    return np.nan_to_num(np.array(rays, np.float32, order="C"), nan=1e3)
