"""The trajectory of a root bone, which game engines move a character by."""

import numpy as np

from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.time_series import moving_average

_UP = np.array([0.0, 1, 0])
_SMOOTHING_RADIUS_S = 0.25  # applied twice, this leaves the sway of each step to the hips


def root_trajectory(hips: np.ndarray, rotations: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the root's (T, 3) positions on the floor below the hips, and its (T, 3, 3) rotations about Y.

    Args:
        hips: (T, 3) positions with Y up.
        rotations: (T, 3, 3) of the pelvis, from facing +Z.
    """
    # The heading of the nearest rotation about Y. This vector shrinks to zero for someone who is upside down, so that
    # a somersault or a cartwheel does not spin the root.
    heading = np.column_stack([rotations[:, 0, 2] - rotations[:, 2, 0], rotations[:, 0, 0] + rotations[:, 2, 2]])
    heading = _smooth(heading, times, "even")
    return _smooth(hips * (1 - _UP), times, "odd"), rotation_from_vector(np.arctan2(*heading.T)[:, None] * _UP)


def _smooth(values: np.ndarray, times: np.ndarray, reflection: str) -> np.ndarray:
    """With odd reflection at the ends, the root keeps up with a walk that is under way there."""
    margin = max(int(np.searchsorted(times, times[0] + 2 * _SMOOTHING_RADIUS_S)), 1)
    if len(times) < 2:
        return values
    times = np.pad(times, margin, "reflect", reflect_type="odd")
    values = np.pad(values, [(margin, margin), (0, 0)], "reflect", reflect_type=reflection)  # type: ignore[call-overload]
    for _ in range(2):
        values = moving_average(values, times, _SMOOTHING_RADIUS_S)
    return values[margin:-margin]
