"""One person as the cameras alone make them out, with what it takes to fit them again."""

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
_NOISE = (0.006, 0.04)  # metres
_ABSORBED = 0.3  # views' worth of a keypoint's variance that the fit takes up, and so hides
_MEDIAN_MISS = 1.177  # standard deviations, in two dimensions
_SPELL_S = 0.1  # a keypoint is judged with those this near to it
_SIDED = [BODY.indices(both_sides(*parts)) for parts in (("elbow", "wrist", "hand"), ("knee", "ankle", "heel", "toe"))]
_PLAINER = 4.0
BodyPose = tuple[np.ndarray, np.ndarray]  # (T, J, 3) positions and (T, J, 4) rotations


@dataclass(frozen=True, eq=False)
class BodyFit:
    """Attributes:
    motion: fitted to the pictures alone, in the cameras' world.
    views: every keypoint, the outvoted ones too. The weights are squared confidences.
    prior: what was inferred and not seen: the trunk from several views, or the lifted pose from one.
    pelvis_tilt: of the pelvis, if `guesses` do not give it.
    static_camera: whether the cameras stood still.
    """

    motion: Motion
    views: tuple[Points2D, ...]
    prior: Points3D
    pelvis_tilt: Direction | None = None
    static_camera: bool = True

    @property
    def skeleton(self) -> tuple[np.ndarray, np.ndarray]:
        """The motion's (J, 3) offsets and (T, J, 4) rotations."""
        assert self.motion.offsets is not None and self.motion.rotations is not None
        return self.motion.offsets, self.motion.rotations

    @cached_property
    def all_positions(self) -> np.ndarray:
        """(T, J, 3) the motion's joints, unseen ones too."""
        return self._whole(self.motion)

    @cached_property
    def keypoint_noise_m(self) -> float:
        """Metres by which a confident keypoint usually misses its joint, along either axis of the picture."""
        misses = [
            (np.linalg.norm(view.residuals(self.all_positions)[0], axis=-1) * np.sqrt(view.weights))[:, _LIMBS][shown]
            for view in self.views
            if (shown := view.weights[:, _LIMBS] > 0).any()
        ]
        if not misses:
            return _NOISE[1]
        usual = np.median(np.concatenate(misses)) / _MEDIAN_MISS
        return float(np.clip(usual / np.sqrt(1 - _ABSORBED / len(misses)), *_NOISE))

    def reweight_views(self, positions: np.ndarray, reach: float) -> list[Points2D]:
        """The views with weights of metres. A keypoint that stays `reach` from (T, J, 3) positions keeps half.

        Arms or legs that plainly lie on each other's keypoints change sides.
        """
        views, times = [], self.motion.times
        for view in self.views:
            crossed = replace(view, pixels=view.pixels[:, BODY.mirror], weights=view.weights[:, BODY.mirror])
            strays, others = (_strays(one, positions, reach) for one in (view, crossed))
            swapped = np.zeros(strays.shape, bool)
            for limbs in _SIDED:
                as_given, as_crossed = (
                    moving_sum(one[:, limbs[:4]].sum(axis=1), times, 0.04) for one in (strays, others)
                )
                swapped[:, limbs] = (_PLAINER * as_crossed + 1 < as_given)[:, None]
            weights, strays = np.where(swapped, crossed.weights, view.weights), np.where(swapped, others, strays)
            view, shown = (
                Points2D(view.camera, np.where(swapped[..., None], crossed.pixels, view.pixels), weights),
                weights > 0,
            )
            lasting = moving_sum(strays, times, _SPELL_S) / np.maximum(moving_sum(shown, times, _SPELL_S), 1)
            views.append(
                replace(view, weights=view.weights / self.keypoint_noise_m**2 / (1 + ((strays + lasting) / 2) ** 3))
            )
        return views

    def to_output(self, motion: Motion) -> Motion:
        """A fit to these, as users get it. If the camera moved, the body stays on the spot and on the floor."""
        if not self.static_camera:
            whole = self._whole(motion)
            lowest = moving_average(whole[..., 2].min(axis=1) - SOLE_HEIGHT_M, motion.times, 0.1)
            shift = np.column_stack([whole[:, 0, :2], lowest])[:, None]
            motion = replace(motion, positions=motion.positions - shift, origin="pelvis")
        return motion.without_empty_rows()

    def _whole(self, motion: Motion) -> np.ndarray:
        offsets = motion.offsets
        assert offsets is not None and motion.rotations is not None
        about = apply_in_chunks(
            lambda turns: forward_kinematics(BODY, offsets, rotation_from_quaternion(turns)), motion.rotations
        )
        roots = np.fmax.reduce(motion.positions - about, axis=1, keepdims=True)
        return np.nan_to_num(interpolate_gaps(roots, motion.times)) + about


def _strays(view: Points2D, positions: np.ndarray, reach: float) -> np.ndarray:
    """(T, J) squared misses, in reaches and of at most three; 0 where there is no keypoint."""
    return np.minimum((view.residuals(positions)[0] ** 2).sum(axis=-1) / reach**2, 9) * (view.weights > 0)
