"""2D tracks with their monocular 3D poses, by which views are compared before extrinsics or clocks are known."""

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
from kinetrace.rig.sync.config import DEFAULT_SYNC, SyncConfig
from kinetrace.rig.view import CameraView

SYNC_SKELETON = Skeleton((*LIMB_JOINTS, *both_sides("toe", "heel")))
SYNC_JOINTS_IN_BODY = BODY.indices(SYNC_SKELETON.joints)
_MIN_SMOOTHING_RADIUS_S, _MAX_SMOOTHED_PERIOD_S = 0.02, 0.04  # tracks under 25 frames/s are not smoothed


@dataclass(frozen=True, eq=False)
class LiftedTrack:
    """One person in one view.

    Attributes:
        camera: the camera whose lens distortion was removed from the keypoints.
        lifted: the lifter's 3D poses.
        pixels: (T, J, 2) undistorted keypoints of `SYNC_SKELETON` at the lifted frames; NaN where not confident.
        extent: the person's median size in pixels.
        recorded: as in `CameraView`.
    """

    camera: Camera
    lifted: LiftedPoses
    pixels: np.ndarray
    extent: float
    recorded: tuple[float, float] | None = None

    @property
    def times(self) -> np.ndarray:
        return self.lifted.times

    @cached_property
    def roots(self) -> np.ndarray:
        """(T, 3) the monocular estimate of the pelvis's position, in metres in the camera frame."""
        lifted = self.lifted
        poses, rays = lifted.in_camera_axes(self.camera), unit_vector(self.camera.rays(lifted.pixels))
        observed = CameraSpacePoses(lifted.times, poses, rays, lifted.confidence**2, lifted.states > 0)
        return solve_root_per_frame(observed)[0]

    @property
    def prominence(self) -> float:
        """The person's size in pixels times the seconds for which they are visible."""
        return float(np.mean(~np.isnan(self.pixels))) * len(self.times) * frame_period(self.times) * self.extent

    def moves(self, min_motion: float) -> bool:
        """Whether the most mobile joints stray from their median positions by this fraction of the person's size."""
        often_visible = np.mean(~np.isnan(self.pixels[..., 0]), axis=0) > 0.2
        if not often_visible.any():
            return False
        pixels = self.pixels[:, often_visible]
        ranges = np.nanpercentile(np.linalg.norm(pixels - np.nanmedian(pixels, axis=0), axis=-1), 90, axis=0)
        return bool(np.percentile(ranges, 85) >= min_motion * self.extent)

    def present(self, times: np.ndarray) -> np.ndarray:
        """(N,) whether the track covers each time."""
        return is_covered(times, self.lifted.frames, self.times)

    def at(self, times: np.ndarray) -> np.ndarray:
        """(N, J, 2) interpolated pixels; NaN where not visible."""
        return np.where(self.present(times)[:, None, None], interpolate(times, self.times, self.pixels), np.nan)


def lift_tracks(view: CameraView, lifter: Lifter, config: SyncConfig = DEFAULT_SYNC) -> list[LiftedTrack]:
    """Lifts the view's most prominent people, and returns them in order of prominence."""
    tracks = [track for track in view.tracks if len(track.frames) >= config.min_track_frames]
    tracks = sorted(tracks, key=lambda track: -track.extents.sum())[: config.max_tracks_per_view]
    return sorted((_lift_track(track, view, lifter, config) for track in tracks), key=lambda track: -track.prominence)


def _lift_track(track: Keypoints, view: CameraView, lifter: Lifter, config: SyncConfig) -> LiftedTrack:
    if config.correct_swaps:
        track = correct_swaps(track)[0]
    track = _remove_spikes(track, config.spike_threshold)
    lifted = lifter.lift(replace(track, points=view.camera.undistort(track.points)), view.frames, view.times)
    confident = lifted.confidence[:, SYNC_JOINTS_IN_BODY, None] >= CONFIDENCE_THRESHOLD
    pixels = lifted.pixels[:, SYNC_JOINTS_IN_BODY]
    if config.smooth_keypoints:
        pixels = _smooth(pixels, confident, lifted.times)
    pixels = np.where(confident, pixels, np.nan)
    return LiftedTrack(view.camera, lifted, pixels, float(np.median(track.extents)), view.recorded)


def _remove_spikes(track: Keypoints, threshold: float) -> Keypoints:
    """Removes keypoints that jump away and straight back, which are wrong whatever their confidence."""
    points = track.points
    across, before, after = (
        np.linalg.norm(a - b, axis=-1)
        for a, b in ((points[2:], points[:-2]), (points[1:-1], points[:-2]), (points[1:-1], points[2:]))
    )
    spikes = np.pad(np.minimum(before, after) > across + threshold * np.median(track.extents), ((1, 1), (0, 0)))
    return replace(track, points=np.where(spikes[..., None], np.nan, points), confidence=track.confidence * ~spikes)


def _smooth(pixels: np.ndarray, confident: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Averages (T, J, 2) pixels with their neighbouring frames, wherever all of those are (T, J, 1) confident."""
    radius = max(_MIN_SMOOTHING_RADIUS_S, 1.01 * min(frame_period(times), _MAX_SMOOTHED_PERIOD_S))
    counts = moving_sum(confident, times, radius)
    complete = (counts == moving_sum(np.ones((len(confident), 1, 1)), times, radius)) & (counts > 2)
    return np.where(complete, (moving_sum(pixels, times, radius) + pixels) / (counts + 1), pixels)
