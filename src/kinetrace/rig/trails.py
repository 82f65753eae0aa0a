"""A 2D track in the form in which views are compared before their cameras or clocks are known."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinetrace.body.trajectory import Sighted, frame_by_frame
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit
from kinetrace.core.keypoints import CONFIDENT, Keypoints
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton, both_sides
from kinetrace.core.timeline import covered, frame_period, interpolate, window_sums
from kinetrace.lift.lifted import Lifted
from kinetrace.lift.lifter import Lifter
from kinetrace.lift.swaps import repaired
from kinetrace.rig.sight import Sight

JOINTS = Skeleton((*LIMB_JOINTS, *both_sides("toe", "heel")))
IN_BODY = BODY.indices(JOINTS.joints)
_MOST_TRAILS, _FEWEST_ROWS = 4, 8
_SMOOTHING_S, _SPIKE = 0.02, 0.04  # the latter as a share of the body
_MOVES = 0.07  # of the body


@dataclass(frozen=True, eq=False)
class Trail:
    """Attributes:
    camera: the one whose distortion was taken out.
    pixels: (T, J, 2) of `JOINTS`, at the lifted rows; NaN where not seen clearly.
    extent: the person's usual size in pixels.
    recorded: as its `Sight` has it.
    """

    camera: Camera
    lifted: Lifted
    pixels: np.ndarray
    extent: float
    recorded: tuple[float, float] | None = None

    @classmethod
    def of(cls, track: Keypoints, sight: Sight, lifter: Lifter) -> "Trail":
        track = _without_spikes(repaired(track)[0])
        lifted = lifter.lift(replace(track, points=sight.camera.undistorted(track.points)), sight.frames, sight.times)
        # Flicker goes first: reading between frames averages it, which would draw every offset to half a frame.
        clear = lifted.confidence[:, IN_BODY, None] >= CONFIDENT
        pixels, reach = lifted.pixels[:, IN_BODY], max(_SMOOTHING_S, 1.01 * min(frame_period(lifted.times), 0.04))
        counts = window_sums(clear, lifted.times, reach)
        whole = (counts == window_sums(np.ones((len(clear), 1, 1)), lifted.times, reach)) & (counts > 2)
        means = (window_sums(pixels, lifted.times, reach) + pixels) / (counts + 1)
        pixels = np.where(clear, np.where(whole, means, pixels), np.nan)
        return cls(sight.camera, lifted, pixels, float(np.median(track.extents)), sight.recorded)

    @property
    def times(self) -> np.ndarray:
        return self.lifted.times

    @cached_property
    def roots(self) -> np.ndarray:
        """(T, 3) metres, where this view alone puts the pelvis, in its camera's axes."""
        lifted = self.lifted
        poses, rays = lifted.poses_for(self.camera), unit(self.camera.rays(lifted.pixels))
        return frame_by_frame(Sighted(lifted.times, poses, rays, lifted.confidence**2, lifted.states > 0))[0]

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
        return covered(times, self.lifted.frames, self.times)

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


def trails_of(sight: Sight, lifter: Lifter) -> list[Trail]:
    """Of the view's most prominent people, in that order."""
    tracks = [track for track in sight.tracks if len(track.frames) >= _FEWEST_ROWS]
    tracks = sorted(tracks, key=lambda track: -track.extents.sum())[:_MOST_TRAILS]
    return sorted((Trail.of(track, sight, lifter) for track in tracks), key=lambda trail: -trail.prominence)
