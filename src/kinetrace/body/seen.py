"""One person as the cameras alone make them out, with what it takes to fit them again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinetrace.body.observations import Direction, Points2D, Points3D
from kinetrace.body.shape import SOLE
from kinetrace.core.arrays import in_chunks
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.kinematics import joint_positions
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, both_sides
from kinetrace.core.timeline import bridged, window_means, window_sums

_LIMBS = BODY.indices(LIMB_JOINTS)
_NOISE = (0.006, 0.04)  # metres
_ABSORBED = 0.3  # views' worth of a keypoint's variance that the fit takes up, and so hides
_MEDIAN_MISS = 1.177  # standard deviations, in two dimensions
_SPELL_S = 0.1  # a keypoint is judged with those this near to it
_SIDED = [BODY.indices(both_sides(*parts)) for parts in (("elbow", "wrist", "hand"), ("knee", "ankle", "heel", "toe"))]
_PLAINER = 4.0
Pose = tuple[np.ndarray, np.ndarray]  # (T, J, 3) positions and (T, J, 4) rotations


@dataclass(frozen=True, eq=False)
class Seen:
    """Attributes:
    motion: fitted to the pictures alone, in the cameras' world.
    views: every keypoint, the outvoted ones too. The weights are squared confidences.
    guesses: what was inferred and not seen: the trunk from several views, or the lifted pose from one.
    tilt: of the pelvis, if `guesses` do not give it.
    fixed: whether the cameras stood still.
    """

    motion: Motion
    views: tuple[Points2D, ...]
    guesses: Points3D
    tilt: Direction | None = None
    fixed: bool = True

    @property
    def skeleton(self) -> tuple[np.ndarray, np.ndarray]:
        """The motion's (J, 3) offsets and (T, J, 4) rotations."""
        assert self.motion.offsets is not None and self.motion.rotations is not None
        return self.motion.offsets, self.motion.rotations

    @cached_property
    def whole(self) -> np.ndarray:
        """(T, J, 3) the motion's joints, unseen ones too."""
        return self._whole(self.motion)

    @cached_property
    def noise(self) -> float:
        """Metres by which a confident keypoint usually misses its joint, along either axis of the picture."""
        misses = [
            (np.linalg.norm(view.misses(self.whole)[0], axis=-1) * np.sqrt(view.weights))[:, _LIMBS][shown]
            for view in self.views
            if (shown := view.weights[:, _LIMBS] > 0).any()
        ]
        if not misses:
            return _NOISE[1]
        usual = np.median(np.concatenate(misses)) / _MEDIAN_MISS
        return float(np.clip(usual / np.sqrt(1 - _ABSORBED / len(misses)), *_NOISE))

    def believed(self, positions: np.ndarray, reach: float) -> list[Points2D]:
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
                    window_sums(one[:, limbs[:4]].sum(axis=1), times, 0.04) for one in (strays, others)
                )
                swapped[:, limbs] = (_PLAINER * as_crossed + 1 < as_given)[:, None]
            weights, strays = np.where(swapped, crossed.weights, view.weights), np.where(swapped, others, strays)
            view, shown = (
                Points2D(view.camera, np.where(swapped[..., None], crossed.pixels, view.pixels), weights),
                weights > 0,
            )
            lasting = window_sums(strays, times, _SPELL_S) / np.maximum(window_sums(shown, times, _SPELL_S), 1)
            views.append(replace(view, weights=view.weights / self.noise**2 / (1 + ((strays + lasting) / 2) ** 3)))
        return views

    def placed(self, motion: Motion) -> Motion:
        """A fit to these, as users get it. If the camera moved, the body stays on the spot and on the floor."""
        if not self.fixed:
            whole = self._whole(motion)
            lowest = window_means(whole[..., 2].min(axis=1) - SOLE, motion.times, 0.1)
            shift = np.column_stack([whole[:, 0, :2], lowest])[:, None]
            motion = replace(motion, positions=motion.positions - shift, origin="pelvis")
        return motion.without_empty_rows()

    def _whole(self, motion: Motion) -> np.ndarray:
        offsets = motion.offsets
        assert offsets is not None and motion.rotations is not None
        about = in_chunks(
            lambda turns: joint_positions(BODY, offsets, rotation_from_quaternion(turns)), motion.rotations
        )
        roots = np.fmax.reduce(motion.positions - about, axis=1, keepdims=True)
        return np.nan_to_num(bridged(roots, motion.times)) + about


def _strays(view: Points2D, positions: np.ndarray, reach: float) -> np.ndarray:
    """(T, J) squared misses, in reaches and of at most three; 0 where there is no keypoint."""
    return np.minimum((view.misses(positions)[0] ** 2).sum(axis=-1) / reach**2, 9) * (view.weights > 0)
