"""Limbs' lengths, when sensors give their directions. Then one view shows a length, however foreshortened."""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.observations import Orientation, Pulls
from kinetrace.body.seen import Pose, Seen
from kinetrace.body.shape import stature_of
from kinetrace.core.geometry import unit
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.timeline import frame_period

_ENDS = BODY.indices(both_sides("elbow", "wrist", "knee", "ankle"))
_MOST_ROWS = 2000
_REACH = 6.0  # times the keypoints' noise
_UNSEEN, _BEFORE, _TWINS = 1.0, 0.03, 0.01  # metres of error: where no view is, in a length, and between the sides
_TRIANGULATED = 0.015  # metres. Several views measure a length at least this well, unless they were misled
_ALIKE_S = 0.7  # for which errors hold


def limbs_measured(seen: Seen, pose: Pose, turned: Sequence[Orientation]) -> np.ndarray:
    """(J, 3) the offsets, with the limbs that wear sensors as long as the keypoints near this pose show them."""
    step = len(pose[0]) // _MOST_ROWS + 1
    rows, before = slice(None, None, step), seen.skeleton[0]
    pulls = Pulls(pose[0][rows], pose[1][rows])
    for view in seen.believed(pose[0], _REACH * seen.noise):
        view.pull(pulls, rows)
    doubts = np.linalg.inv(pulls.stiffness + np.eye(3) / _UNSEEN**2)
    shown = pulls.positions + (doubts @ pulls.force[..., None])[..., 0]

    lengths, worth = np.linalg.norm(before, axis=1), min(step * frame_period(seen.motion.times) / _ALIKE_S, 1)
    information, changes = np.zeros((2, len(BODY)))
    for one in turned:
        start = BODY.index(one.joint)
        for end in (end for end in _ENDS if BODY.parents[end] == start):
            along, swing = one.rotations[rows] @ unit(before[end]), one.swing[rows, None, None]
            across = (np.eye(3) - along[..., None] * along[:, None]) * lengths[end] ** 2 / np.maximum(swing, 1e-6)
            weighted = np.linalg.solve(doubts[:, start] + doubts[:, end] + across, along[..., None])[..., 0]
            weighted *= worth * (swing[:, 0] > 0)
            information[end] = (weighted * along).sum()
            changes[end] = (weighted * (shown[:, end] - shown[:, start] - lengths[end] * along)).sum()
    sensed, twin = information > 0, information[BODY.mirror] > 0
    tied = sensed & twin if len(seen.views) > 1 else sensed | twin  # several views measure a bare limb by themselves
    apart = (np.eye(len(BODY)) - np.eye(len(BODY))[BODY.mirror]) * tied / _TWINS**2
    changes = np.linalg.solve(np.diag(information + _BEFORE**-2) + apart, changes - apart @ lengths)
    if len(seen.views) > 1:
        return before + unit(before) * (changes - np.clip(changes, -_TRIANGULATED, _TRIANGULATED))[:, None]
    offsets = before + unit(before) * changes[:, None]
    return offsets * stature_of(before) / stature_of(offsets)  # one camera cannot tell size, which stays as it was
