"""The result of fitting one person to the cameras alone, with the observations that a refit with IMUs needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinetrace.body.ik.observations import Direction, Points2D, Points3D
from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, both_sides
from kinetrace.core.time_series import interpolate_gaps, moving_average, moving_sum

_LIMBS = BODY.indices(LIMB_JOINTS)
_MIN_NOISE_M, _MAX_NOISE_M = 0.006, 0.04
_ABSORBED_VIEWS = 0.3  # the fit absorbs this many views' worth of a keypoint's variance, which the residuals then lack
_RAYLEIGH_MEDIAN = 1.177  # the median length of a 2D Gaussian error, in standard deviations
_OUTLIER_RADIUS_S, _SWAP_RADIUS_S = 0.1, 0.04  # of the time windows in which outliers and swaps are detected
_SWAP_GROUPS = [
    BODY.indices(both_sides(*parts)) for parts in (("elbow", "wrist", "hand"), ("knee", "ankle", "heel", "toe"))
]
_MIN_SWAP_GAIN = 4.0  # the factor by which a left/right swap must reduce the squared residuals
BodyPose = tuple[np.ndarray, np.ndarray]  # (T, J, 3) positions and (T, J, 4) rotations


@dataclass(frozen=True, eq=False)
class BodyFit:
    """One person, fitted to one or more views.

    Attributes:
        motion: the fitted motion, in the cameras' world frame.
        views: all the keypoints, including outliers. The weights are squared confidences.
        prior: positions that were inferred and not observed: the trunk from several views, or the lifted pose from one.
        pelvis_tilt: the direction of the pelvis, if `prior` does not give it.
        travel_known: False if the camera moved in a way that could not be measured.
        place: the X and Y in metres at which the pelvis is then kept.
    """

    motion: Motion
    views: tuple[Points2D, ...]
    prior: Points3D
    pelvis_tilt: Direction | None = None
    travel_known: bool = True
    place: tuple[float, float] = (0.0, 0.0)

    @property
    def static_camera(self) -> bool:
        """Whether the world's heading is free of drift, as it is for a fixed camera and one that only shakes."""
        return self.travel_known and all(view.path is None for view in self.views)

    @property
    def offsets(self) -> np.ndarray:
        """(J, 3) metres, the fitted skeleton."""
        assert self.motion.offsets is not None
        return self.motion.offsets

    @property
    def pose(self) -> BodyPose:
        assert self.motion.rotations is not None
        return self.all_positions, self.motion.rotations

    @cached_property
    def all_positions(self) -> np.ndarray:
        """(T, J, 3) the positions of all the joints, including unseen ones."""
        return _complete_positions(self.motion)

    @cached_property
    def keypoint_noise_m(self) -> float:
        """The standard deviation of a confident keypoint along either image axis, in metres at the joint."""
        residuals = [
            (np.linalg.norm(view.residuals(self.all_positions)[0], axis=-1) * np.sqrt(view.weights))[:, _LIMBS][valid]
            for view in self.views
            if (valid := view.weights[:, _LIMBS] > 0).any()
        ]
        if not residuals:
            return _MAX_NOISE_M
        sigma = np.median(np.concatenate(residuals)) / _RAYLEIGH_MEDIAN
        return float(np.clip(sigma / np.sqrt(1 - _ABSORBED_VIEWS / len(residuals)), _MIN_NOISE_M, _MAX_NOISE_M))

    def reweight_views(self, positions: np.ndarray, threshold_m: float) -> list[Points2D]:
        """The views with inverse-variance weights, in which outliers from these (T, J, 3) positions count less.

        A keypoint that stays `threshold_m` from its joint keeps half its weight. Left and right are swapped wherever
        the arms or the legs clearly lie on each other's keypoints.
        """
        views, times = [], self.motion.times
        for view in self.views:
            mirrored = replace(view, pixels=view.pixels[:, BODY.mirror], weights=view.weights[:, BODY.mirror])
            costs, mirrored_costs = (_truncated_costs(option, positions, threshold_m) for option in (view, mirrored))
            swapped = np.zeros(costs.shape, bool)
            for group in _SWAP_GROUPS:
                cost, cost_if_swapped = (
                    moving_sum(option[:, group[:4]].sum(axis=1), times, _SWAP_RADIUS_S)
                    for option in (costs, mirrored_costs)
                )
                swapped[:, group] = (_MIN_SWAP_GAIN * cost_if_swapped + 1 < cost)[:, None]
            pixels = np.where(swapped[..., None], mirrored.pixels, view.pixels)
            weights, costs = np.where(swapped, mirrored.weights, view.weights), np.where(swapped, mirrored_costs, costs)
            counts = np.maximum(moving_sum(weights > 0, times, _OUTLIER_RADIUS_S), 1)
            mean_costs = moving_sum(costs, times, _OUTLIER_RADIUS_S) / counts
            weights = weights / self.keypoint_noise_m**2 / (1 + ((costs + mean_costs) / 2) ** 3)
            views.append(replace(view, pixels=pixels, weights=weights))
        return views

    def to_output(self, motion: Motion) -> Motion:
        """Prepares this fit's motion, or a refit of it, for a capture.

        Empty rows are dropped. If travel is unknown, the body is kept in its place and on the ground.
        """
        if not self.travel_known:
            positions = _complete_positions(motion)
            lowest = moving_average(positions[..., 2].min(axis=1) - SOLE_HEIGHT_M, motion.times, 0.1)
            shift = np.column_stack([positions[:, 0, :2] - self.place, lowest])[:, None]
            motion = replace(motion, positions=motion.positions - shift, origin="pelvis")
        return motion.without_empty_rows()


def _complete_positions(motion: Motion) -> np.ndarray:
    """(T, J, 3) all the joints of a fitted motion, by forward kinematics."""
    offsets = motion.offsets
    assert offsets is not None and motion.rotations is not None
    relative = apply_in_chunks(
        lambda chunk: forward_kinematics(BODY, offsets, rotation_from_quaternion(chunk)), motion.rotations
    )
    roots = np.fmax.reduce(motion.positions - relative, axis=1, keepdims=True)
    return np.nan_to_num(interpolate_gaps(roots, motion.times)) + relative


def _truncated_costs(view: Points2D, positions: np.ndarray, threshold_m: float) -> np.ndarray:
    """(T, J) squared residuals in units of the threshold, truncated at three thresholds; 0 for a missing keypoint."""
    return np.minimum((view.residuals(positions)[0] ** 2).sum(axis=-1) / threshold_m**2, 9) * (view.weights > 0)
