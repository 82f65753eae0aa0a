"""What the hands and the head share: their shapes in the world's axes, smoothing, and blending into the body's fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.core.capture import View
from kinetrace.core.geometry import look_along, unit_vector
from kinetrace.core.motion import Motion, State
from kinetrace.core.parts.values import PartKeypoints
from kinetrace.core.time_series import frame_period, in_short_gap, interpolate, moving_average, nearest_rows


@dataclass(frozen=True)
class PartFitConfig:
    """The constants of `attach_hands` and `attach_face`.

    Attributes:
        depth_weight: how much a view's estimate counts along its line of sight, against 1 across it.
        smoothing_radius_s: of the moving averages. The default passes movement up to about 5 Hz.
        max_gap_s: the longest gap that is filled.
        fade_s: the times from the nearest observation between which a segment returns to the body's own estimate.
        max_wrist_deg: of the hand from the forearm's line. An estimate beyond this is a mistake.
        max_head_deg: the same for the head's whole rotation from the thorax.
    """

    depth_weight: float = 0.2
    smoothing_radius_s: float = 0.04
    max_gap_s: float = 0.25
    fade_s: tuple[float, float] = (0.25, 0.75)
    max_wrist_deg: float = 110.0
    max_head_deg: float = 110.0


def world_shapes(
    tracks: Sequence[PartKeypoints], views: Sequence[View], joints: list[int], times: np.ndarray, config: PartFitConfig
) -> np.ndarray:
    """(T, J, 3) these joints in the world's axes, centred and at unit scale; NaN at the times when no view has them.

    Several views are combined by least squares, in which each counts by its confidence and its pixels.
    """
    information, weighted = np.zeros((len(times), 3, 3)), np.zeros((len(times), len(joints), 3))
    for track, view in zip(tracks, views, strict=True):
        track = track.take(track.confidence[:, joints].max(axis=1) > 0)
        if not view.used or view.camera is None or not len(track.frames):
            continue
        points, clock = track.points[:, joints], track.times + view.clock_offset
        low, high = np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)
        rays, to_camera = view.camera.rays(view.camera.undistort((low + high) / 2)), view.camera.rotation
        if view.camera_path is not None:
            rows = np.searchsorted(view.frames, track.frames)
            rays[:, 2], to_camera = view.camera_path.zoom[rows], view.camera_path.rotations[rows]
        to_world = to_camera.swapaxes(-1, -2) @ look_along(unit_vector(rays))
        shapes = track.shapes[:, joints] - track.shapes[:, joints].mean(axis=1, keepdims=True)
        shapes = unit_vector(shapes.reshape(len(shapes), -1)).reshape(shapes.shape) @ to_world.swapaxes(1, 2)
        weights = track.confidence[:, joints].mean(axis=1) * np.linalg.norm(high - low, axis=1)
        own = weights[:, None, None] * (to_world * (1, 1, config.depth_weight)) @ to_world.swapaxes(1, 2)
        rows = nearest_rows(times, clock)
        present = (np.abs(clock[rows] - times) <= 0.51 * frame_period(view.times)) & (weights[rows] > 0)
        present &= np.isfinite(shapes[rows]).all(axis=(1, 2))
        information[present] += own[rows[present]]
        weighted[present] += (shapes @ own)[rows[present]]
    seen, result = information.any(axis=(1, 2)), np.full(weighted.shape, np.nan)
    result[seen] = weighted[seen] @ np.linalg.inv(information[seen])
    return result


def smooth_and_fill(
    values: np.ndarray, measured: np.ndarray, motion: Motion, config: PartFitConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Smooths the (T, ...) values of the (T,) `measured` rows, and interpolates all others. Also returns the states.

    Nothing is smoothed or filled across a cut.
    """
    times = _times_with_cuts(motion, config)
    states = np.where(in_short_gap(measured[:, None], times, config.max_gap_s)[:, 0], State.FILLED, State.UNSEEN)
    known, radius = times[measured], config.smoothing_radius_s

    def blur(signal: np.ndarray) -> np.ndarray:
        return moving_average(moving_average(signal, known, radius), known, radius)

    smooth = blur(values[measured])
    smooth += blur(values[measured] - smooth)  # Tukey's twicing, which keeps the amplitude of a finger's taps
    return interpolate(times, known, smooth), np.where(measured, State.MEASURED, states).astype(np.uint8)


def blend_weights(seen: np.ndarray, motion: Motion, config: PartFitConfig) -> np.ndarray:
    """(T,) from 1 at and near the (T,) rows in which a part is `seen`, to 0 far from any."""
    times = _times_with_cuts(motion, config)
    return fade_weights(times, times[seen], config) if seen.any() else np.zeros(len(times))


def fade_weights(times: np.ndarray, seen_times: np.ndarray, config: PartFitConfig) -> np.ndarray:
    """The same for any `times`, given at least one at which the part is seen."""
    return np.interp(np.abs(times - seen_times[nearest_rows(times, seen_times)]), config.fade_s, (1, 0))


def _times_with_cuts(motion: Motion, config: PartFitConfig) -> np.ndarray:
    """The motion's times with a long pause at each cut."""
    return motion.times + 4 * config.fade_s[1] * np.searchsorted(motion.cuts, motion.times + 1e-6)
