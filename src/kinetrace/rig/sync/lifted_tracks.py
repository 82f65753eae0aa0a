"""A 2D track in the form in which views are compared before their cameras or clocks are known."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinetrace.body.monocular.trajectory import CameraSpacePoses, solve_root_per_frame
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton, both_sides
from kinetrace.core.time_series import frame_period, interpolate, is_covered, moving_sum
from kinetrace.lift.lifter import LiftedPoses, Lifter
from kinetrace.lift.swaps import correct_swaps
from kinetrace.rig.view import CameraView

JOINTS = Skeleton((*LIMB_JOINTS, *both_sides("toe", "heel")))
IN_BODY = BODY.indices(JOINTS.joints)
_MOST_TRAILS, _FEWEST_ROWS = 4, 8
_SMOOTHING_S, _SPIKE = 0.02, 0.04  # the latter as a share of the body
_MOVES = 0.07  # of the body


@dataclass(frozen=True, eq=False)
class LiftedTrack:
    """Attributes:
    camera: the one whose distortion was taken out.
    pixels: (T, J, 2) of `JOINTS`, at the lifted rows; NaN where not seen clearly.
    extent: the person's usual size in pixels.
    recorded: as its `CameraView` has it.
    """

    camera: Camera
    lifted: LiftedPoses
    pixels: np.ndarray
    extent: float
    recorded: tuple[float, float] | None = None

    @classmethod
    def of(cls, track: Keypoints, sight: CameraView, lifter: Lifter) -> "LiftedTrack":
        track = _without_spikes(correct_swaps(track)[0])
        lifted = lifter.lift(replace(track, points=sight.camera.undistort(track.points)), sight.frames, sight.times)
        # Flicker goes first: reading between frames averages it, which would draw every offset to half a frame.
        clear = lifted.confidence[:, IN_BODY, None] >= CONFIDENCE_THRESHOLD
        pixels, reach = lifted.pixels[:, IN_BODY], max(_SMOOTHING_S, 1.01 * min(frame_period(lifted.times), 0.04))
        counts = moving_sum(clear, lifted.times, reach)
        whole = (counts == moving_sum(np.ones((len(clear), 1, 1)), lifted.times, reach)) & (counts > 2)
        means = (moving_sum(pixels, lifted.times, reach) + pixels) / (counts + 1)
        pixels = np.where(clear, np.where(whole, means, pixels), np.nan)
        return cls(sight.camera, lifted, pixels, float(np.median(track.extents)), sight.recorded)

    @property
    def times(self) -> np.ndarray:
        return self.lifted.times

    @cached_property
    def roots(self) -> np.ndarray:
        """(T, 3) metres, where this view alone puts the pelvis, in its camera's axes."""
        lifted = self.lifted
        poses, rays = lifted.in_camera_axes(self.camera), unit_vector(self.camera.rays(lifted.pixels))
        return solve_root_per_frame(
            CameraSpacePoses(lifted.times, poses, rays, lifted.confidence**2, lifted.states > 0)
        )[0]

    @property
    def prominence(self) -> float:
        return float(np.mean(~np.isnan(self.pixels))) * len(self.times) * frame_period(self.times) * self.extent

    @cached_property
    def moves(self) -> bool:
        """Whether the liveliest joints go far enough to show anything of the cameras."""
        often = np.mean(~np.isnan(self.pixels[..., 0]), axis=0) > 0.2
        if not often.any():
            return False
        pixels = self.pixels[:, often]
        away = np.nanpercentile(np.linalg.norm(pixels - np.nanmedian(pixels, axis=0), axis=-1), 90, axis=0)
        return bool(np.percentile(away, 85) >= _MOVES * self.extent)

    def present(self, times: np.ndarray) -> np.ndarray:
        return is_covered(times, self.lifted.frames, self.times)

    def at(self, times: np.ndarray) -> np.ndarray:
        """(N, J, 2) pixels, NaN where not seen."""
        return np.where(self.present(times)[:, None, None], interpolate(times, self.times, self.pixels), np.nan)


def _without_spikes(track: Keypoints) -> Keypoints:
    """A joint that leaps away and straight back was misplaced, whatever its confidence."""
    points = track.points
    apart, before, after = (
        np.linalg.norm(a - b, axis=-1)
        for a, b in ((points[2:], points[:-2]), (points[1:-1], points[:-2]), (points[1:-1], points[2:]))
    )
    spikes = np.pad(np.minimum(before, after) > apart + _SPIKE * np.median(track.extents), ((1, 1), (0, 0)))
    return replace(track, points=np.where(spikes[..., None], np.nan, points), confidence=track.confidence * ~spikes)


def lift_tracks(sight: CameraView, lifter: Lifter) -> list[LiftedTrack]:
    """Of the view's most prominent people, in that order."""
    tracks = [track for track in sight.tracks if len(track.frames) >= _FEWEST_ROWS]
    tracks = sorted(tracks, key=lambda track: -track.extents.sum())[:_MOST_TRAILS]
    return sorted((LiftedTrack.of(track, sight, lifter) for track in tracks), key=lambda trail: -trail.prominence)
