"""A camera that changes its place: its path from people's feet, and where to stand people if that is unknown."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.support_surface import estimate_belt_velocity, estimate_surface_velocity, integrate_velocity
from kinetrace.body.monocular.ground_plane import GroundPlane, world_to_camera_rotation
from kinetrace.body.monocular.stabilisation import Stabilisation
from kinetrace.body.monocular.trajectory import TrajectorySolver
from kinetrace.core.time_series import frame_period, moving_average, true_runs

_STRIDE_RADIUS_S = 0.7  # a window that holds a stride, and the contacts on both sides of a jump
_MIN_SUPPORTED_FRACTION = 0.2
_MAX_UNKNOWN_FRACTION = 0.25  # of the time; with more, no travel is given at all
_MIN_SPACING_M = 0.6  # between the pelvises of people who are shown on the spot

UNKNOWN_TRAVEL_NOTE = (
    "The camera moves, and neither the background nor the feet show how, so travel and jump height cannot be "
    "measured, and each body is shown on the spot. Joint angles are still valid."
)


def estimate_camera_travel(
    stabilisation: Stabilisation, people: Iterable[Iterable[tuple[np.ndarray, TrajectorySolver]]], up: np.ndarray
) -> tuple[Stabilisation, np.ndarray]:
    """Moves the camera horizontally, where it may travel, by as much as planted feet seem to slide.

    Args:
        people: the frames and solver of each window of each person. A later one is used only where the earlier ones
            give nothing.
        up: (3,) in the stabilised axes.

    Returns:
        The stabilisation with its centres, and (T,) the frames in which the camera's motion stays unknown.
    """
    times, to_camera = stabilisation.times, world_to_camera_rotation(up)
    velocity, pending = np.zeros((len(times), 3)), stabilisation.travelling | stabilisation.lost
    travelling = stabilisation.travelling.copy()
    for index, frames, solver in ((n, *window) for n, windows in enumerate(people) for window in windows):
        rows = np.searchsorted(stabilisation.frames, frames)
        if len(rows) < 2 or not pending[rows].any():
            continue
        feet = solver.observe_feet(solver.solve(GroundPlane(up)), to_camera)
        if not index and (belt := estimate_belt_velocity(feet)) is not None:
            # A walker who stays in place in the picture is either followed all the way, or on a treadmill.
            for run in true_runs(np.linalg.norm(belt, axis=1) > 0):
                walk = rows[run]
                travelling[walk] = travelling[walk].any() and stabilisation.travels_throughout(walk)
                pending[walk] = travelling[walk] | stabilisation.lost[walk]
        sliding, supported = estimate_surface_velocity(feet, _STRIDE_RADIUS_S)
        usable = pending[rows] & (supported > _MIN_SUPPORTED_FRACTION)
        velocity[rows[usable]], pending[rows[usable]] = -sliding[usable] @ to_camera.T, False
    if pending.any() and not pending.all():
        velocity[pending] = np.column_stack(
            [np.interp(times[pending], times[~pending], v) for v in velocity[~pending].T]
        )
    centres = integrate_velocity(moving_average(velocity, times, _STRIDE_RADIUS_S / 4), times)
    return replace(stabilisation, centres=centres, travelling=travelling), pending | stabilisation.lost


def is_travel_known(unknown: np.ndarray) -> bool:
    """From (T,) whether the camera's motion is unknown, in the frames that show someone."""
    return bool(unknown.mean() <= _MAX_UNKNOWN_FRACTION)


def describe_camera_motion(stabilisation: Stabilisation, unknown: np.ndarray) -> list[str]:
    """The notes on a stabilised camera, whose motion is `unknown` in some of the (T,) frames."""
    times = stabilisation.times
    notes = ["The camera moves. Its rotation and zoom were measured from the background, and removed."]
    if stabilisation.travelling.any():
        metres = np.linalg.norm(np.diff(stabilisation.centres, axis=0), axis=1).sum()
        notes.append(
            f"The camera moves about {metres:.1f} m over the ground. That was estimated from foot contacts, so "
            "travel and its direction are less exact."
        )
    if runs := true_runs(unknown):
        seconds = unknown.sum() * frame_period(times)
        notes.append(
            f"The camera moves in a way that could not be measured for {seconds:.1f} s, between "
            f"{times[runs[0].start]:.1f} and {times[runs[-1].stop - 1]:.1f} s. Travel and jumps are unreliable there."
        )
    return notes


def keep_on_the_spot(fits: Sequence[BodyFit]) -> list[BodyFit]:
    """The same fits with unknown travel, each in the place that the picture shows relative to the others."""
    places = place_people([fit.motion.frames for fit in fits], [fit.all_positions[:, 0, :2] for fit in fits])
    return [replace(fit, travel_known=False, place=(x, y)) for fit, (x, y) in zip(fits, places.tolist(), strict=True)]


def place_people(frames: Sequence[np.ndarray], pelvises: Sequence[np.ndarray]) -> np.ndarray:
    """(N, 2) metres: a fixed place for each person, from their frames and their (T, 2) pelvis as the camera sees it.

    The first stands at the origin. Each of the others keeps their median offset from someone who is in view with them.
    """
    places, spans = np.zeros((len(frames), 2)), np.array([rows[[0, -1]] for rows in frames])
    for index, (first, last) in enumerate(spans):
        together = np.flatnonzero((spans[:index, 0] <= last) & (spans[:index, 1] >= first))
        if not len(together):
            continue
        anchor = together[0]
        rows = np.searchsorted(frames[anchor], frames[index]).clip(max=len(frames[anchor]) - 1)
        shared = (frames[index] >= spans[anchor, 0]) & (frames[index] <= spans[anchor, 1])
        offsets = pelvises[index] - pelvises[anchor][rows]
        offset = np.median(offsets[shared] if shared.any() else offsets, axis=0)
        places[index] = places[anchor] + offset
        while (np.linalg.norm(places[together] - places[index], axis=1) < _MIN_SPACING_M).any():
            places[index, 0] += np.copysign(_MIN_SPACING_M / 4, offset[0])
    return places
