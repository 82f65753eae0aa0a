"""The velocity of the surface under the feet: a treadmill's belt, or the ground as a travelling camera sees it.

In walking and running the feet that bear weight share one velocity, while a swinging foot's changes all the time. So
the surface's velocity is the mode of the low heels' and toes' velocities.
"""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.geometry import unit_vector, vector_length
from kinetrace.core.time_series import frame_period, moving_average, moving_sum, true_runs

_DEPTH_GAIN = 1.2  # the lifter is unsure of depth, and makes steps along the line of sight too short by this factor
_DEPTH_WEIGHT, _VERTICAL_WEIGHT = 0.45, 1.3  # how much a movement counts along one camera's line of sight, and upwards
_LOW_POINT_M, _FLIGHT_M, _FLIGHT_RADIUS_S = 0.03, 0.06, 0.5  # heights over which a point's weight falls by 1 / e
# A foot on the surface is this close to its velocity: a constant, and a fraction of the body's speed over the surface.
_NOISE_M_S, _SPEED_TOLERANCE = 0.08, 0.25
_KERNEL_WIDTHS = (8, 4, 2, 1, 1, 1)  # of the mean shift, in those tolerances

_BELT_RADIUS_S = 2.0
_MIN_BELT_SPEED_M_S, _MIN_BELT_TRAVEL_M, _MIN_BELT_S = 0.1, 1.0, 1.5
_MIN_SUPPORTED_FRACTION = 0.4  # of the time; a runner has more, and feet on pedals have less
_MAX_WANDER_S = 0.35  # the pelvis's standard deviation on a treadmill, as the belt's travel in this time
_MIN_LEAD_M = 0.05  # each foot gets this far ahead of the other


@dataclass(frozen=True, eq=False)
class FootSamples:
    """The left heel, right heel, left toe and right toe, in metres with Z up.

    Attributes:
        positions, velocities: (T, 4, 3).
        visible: (T, 4).
        pelvis: (T, 3).
        view_direction: (T, 3) unit vectors along the line of sight if there is only one camera, or else None.
    """

    times: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray
    visible: np.ndarray
    pelvis: np.ndarray
    view_direction: np.ndarray | None


def estimate_surface_velocity(feet: FootSamples, radius_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The (T, 3) horizontal velocity within `radius_s`, and the (T,) fraction of that time with a foot moving at it."""
    times, direction = feet.times, feet.view_direction
    usable = feet.visible & np.isfinite(feet.velocities).all(axis=-1)
    heights, velocities = np.where(usable, feet.positions[..., 2], np.nan), np.nan_to_num(feet.velocities)
    lowest = np.nan_to_num(np.fmin.reduce(heights, axis=1))
    lifted = np.maximum(lowest - moving_average(lowest, times, _FLIGHT_RADIUS_S), 0)
    low = np.nan_to_num(np.exp((lowest[:, None] - heights) / _LOW_POINT_M - lifted[:, None] / _FLIGHT_M))
    body = moving_average(np.gradient(np.nan_to_num(feet.pelvis), times, axis=0), times, radius_s) * [1, 1, 0]

    def average(weights: np.ndarray) -> np.ndarray:
        total = moving_sum(np.einsum("tp,tpd->td", weights, velocities), times, radius_s) * [1, 1, 0]
        return total / np.maximum(moving_sum(weights.sum(axis=1), times, radius_s), 1e-6)[:, None]

    surface = average(low)
    for width in _KERNEL_WIDTHS:
        tolerance = _NOISE_M_S + _SPEED_TOLERANCE * vector_length(surface - body)[..., None]
        errors = weighted_norm(velocities - surface[:, None], None if direction is None else direction[:, None])
        surface = average(low / (1 + (errors / (width * tolerance)) ** 2) ** 2)
    supported = moving_average((usable & (errors < tolerance)).any(axis=1), times, radius_s)
    return body + correct_depth_shortening(surface - body, direction) * [1, 1, 0], supported


def estimate_belt_velocity(feet: FootSamples) -> np.ndarray | None:
    """The (T, 3) velocity of a treadmill's belt, which is zero off it. None if the person is never on one.

    On a treadmill the feet take turns to be carried away at a steady speed, while the pelvis stays where it is.
    """
    times = feet.times
    if np.ptp(times) < _MIN_BELT_S:
        return None
    velocity, supported = estimate_surface_velocity(feet, _BELT_RADIUS_S)
    speed, pelvis = vector_length(velocity), np.nan_to_num(feet.pelvis) * [1, 1, 0]
    offsets = weighted_norm(pelvis - moving_average(pelvis, times, _BELT_RADIUS_S), feet.view_direction)
    net_speed = vector_length(moving_average(np.gradient(pelvis, times, axis=0), times, _BELT_RADIUS_S))
    in_place = (moving_average(offsets, times, _BELT_RADIUS_S) < _MAX_WANDER_S * speed) & (net_speed < speed / 3)
    # A window holds only two or three slow steps, so a belt that is clear for most of the time runs on in between.
    clear = in_place & (supported > _MIN_SUPPORTED_FRACTION)
    on_belt = (speed > _MIN_BELT_SPEED_M_S) & (net_speed < 2 * speed / 3)
    stride = (feet.positions[:, ::2] - feet.positions[:, 1::2]).mean(axis=1)
    for run in true_runs(on_belt):
        travel = velocity[run].sum(axis=0) * frame_period(times[run])
        lead = np.nan_to_num(stride[run]) @ unit_vector(travel)
        leader = np.sign(lead[np.abs(lead) > _MIN_LEAD_M])
        steps = np.count_nonzero(np.diff(leader))
        long_enough = np.ptp(times[run]) >= _MIN_BELT_S and np.linalg.norm(travel) > _MIN_BELT_TRAVEL_M and steps >= 3
        on_belt[run] = long_enough and clear[run].mean() > 0.5
    return velocity * on_belt[:, None] if on_belt.any() else None


def integrate_velocity(velocity: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The (T, 3) displacement since the first row."""
    steps = (velocity[1:] + velocity[:-1]) / 2 * np.diff(times)[:, None]
    return np.vstack([np.zeros(3), steps.cumsum(axis=0)])


def correct_depth_shortening(velocity: np.ndarray, view_direction: np.ndarray | None) -> np.ndarray:
    """Lengthens the part along one camera's line of sight of (T, 3) velocities between a lifted foot and the pelvis."""
    if view_direction is None:
        return velocity
    return velocity + (_DEPTH_GAIN - 1) * view_direction * (velocity * view_direction).sum(axis=1, keepdims=True)


def weighted_norm(movements: np.ndarray, view_direction: np.ndarray | None) -> np.ndarray:
    """The length of (..., 3) movements. Along a single camera's line of sight they are mostly error, and count less."""
    if view_direction is not None:
        in_depth = np.einsum("...i,...i->...", movements, view_direction)[..., None]
        movements = movements - (1 - _DEPTH_WEIGHT) * view_direction * in_depth
    return vector_length(movements * [1, 1, _VERTICAL_WEIGHT])
