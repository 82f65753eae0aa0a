"""Pairs each frame of an attempt with the pose of the reference that it is compared with."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.scoring.alignment import TimeWarp, estimate_headings, estimate_tilt
from kinetrace.analysis.scoring.bones import BoneDirections, rotate_about_vertical


@dataclass(frozen=True, eq=False)
class PairedFrames:
    """The T frames of the attempt that lie within the warps.

    Attributes:
        times, reference_times, weights, headings: as in `FrameDeviations`.
        attempt, reference: (T, 16, 3) directions. The reference's are rotated onto the attempt's.
        tilt: (3, 3) the rotation of the reference that follows its headings.
    """

    times: np.ndarray
    reference_times: np.ndarray
    weights: np.ndarray
    headings: np.ndarray
    attempt: np.ndarray
    reference: np.ndarray
    tilt: np.ndarray | None = None

    @classmethod
    def from_warps(
        cls, warps: list[TimeWarp], attempt: BoneDirections, reference: BoneDirections, remove_tilt: bool
    ) -> "PairedFrames":
        passes = (_pair_pass(warp, attempt, reference) for warp in warps)
        paired = cls(*map(np.concatenate, zip(*passes, strict=True)))
        if not remove_tilt:
            return paired
        tilt = estimate_tilt(paired.attempt, paired.reference)
        return replace(paired, reference=paired.reference @ tilt.T, tilt=tilt)

    def rotate(self, reference_directions: np.ndarray) -> np.ndarray:
        """Rotates other (T, 16, 3) directions of the reference onto the attempt."""
        rotated = rotate_about_vertical(reference_directions, self.headings)
        return rotated if self.tilt is None else rotated @ self.tilt.T


def _pair_pass(warp: TimeWarp, attempt: BoneDirections, reference: BoneDirections) -> tuple[np.ndarray, ...]:
    """The arrays of `PairedFrames` for one pass through the reference."""
    section = attempt.between(warp.times[0], warp.times[-1])
    reference_times = np.interp(section.times, warp.times, warp.reference_times)
    reference_poses = reference.at(reference_times)
    fixed_heading = attempt.fixed_heading and reference.fixed_heading
    headings = estimate_headings(section.directions, reference_poses, section.times, fixed_heading)
    # Time counts equally on both clocks. Otherwise a warp could skip quickly over the part that was performed worst.
    advances = np.gradient(reference_times) if np.ptp(reference_times) else np.ones(len(reference_times))
    weights = (1 + advances / advances.mean()) / 2
    rotated = rotate_about_vertical(reference_poses, headings)
    return section.times, reference_times, weights, headings, section.directions, rotated
