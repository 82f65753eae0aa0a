"""The body fit with worn sensors' orientations among its observations.

Sensors also referee the cameras: the fit starts from where they point the limbs, and a keypoint that is far from
there loses its say, however confident it was.

Limbs' lengths, when sensors give their directions. Then one view shows a length, however foreshortened.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.ik import foot_contacts
from kinetrace.body.ik.camera_fit import BodyFit, BodyPose
from kinetrace.body.ik.fit import add_implied_joints, smooth_and_refit
from kinetrace.body.ik.observations import NormalEquations, Observation, Orientation, Points2D, Points3D
from kinetrace.body.ik.smoothing import smooth_positions
from kinetrace.body.ik.solver import IkSolver
from kinetrace.body.model.shape import estimate_stature
from kinetrace.core.geometry import unit_vector
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import frame_period, moving_average

_ROUGH = np.radians(20)  # how far the cameras' own limbs may be off, misplaced ones and all
_POINTED, _START = 0.02, 0.15  # metres of error in the pose that the fit starts from: at first, and then
# In each round, the metres at which a keypoint is half believed, beyond so many times the keypoints' noise.
_FIRST_REACHES, _LAST_REACHES, _NOISES = (0.05, 0.03), (0.03, 0.02), 3.0
_STEPS = 2
_HANDOVER_S = 0.3  # in which the fit gives way to the cameras' own, before the last sensor falls silent
_GLIMPSED = 0.02  # the weight, of 1, under which a keypoint has had no say
_AT_ROOT = BODY.indices(("pelvis", "spine", "thorax", "neck", "head", *both_sides("shoulder", "hip")))


class ImuFit:
    """Can be run again from where it stopped, once the sensors are better known."""

    def __init__(self, seen: BodyFit, turned: Sequence[Orientation]) -> None:
        self._seen, self._solver = seen, IkSolver(seen.skeleton[0], seen.all_positions, seen.skeleton[1])
        self._offsets = seen.skeleton[0]
        start = _pointed(seen, self._offsets, turned)
        self._solver.solve([Points3D(start, np.full(start.shape[:2], _POINTED**-2), robust=False), *turned], _STEPS)
        self._solve(turned, _FIRST_REACHES)

    @property
    def pose(self) -> BodyPose:
        return self._solver.positions, self._solver.rotations

    def finish(self, turned: Sequence[Orientation]) -> Motion:
        """Has a row for each of `seen.motion`'s, and is that motion wherever no sensor is believed."""
        seen = self._seen
        share = _share(seen, turned)
        if not share.any():
            return seen.motion
        self._offsets = _estimate_limb_lengths(seen, self.pose, turned)
        self._solver = IkSolver(self._offsets, *self.pose)
        positions = self.pose[0]
        states = _states(seen, self._solve(turned, _LAST_REACHES), turned)
        rough = replace(seen.motion, states=np.where(share > 0, states, seen.motion.states))
        footing = None
        if seen.static_camera:
            sight = unit_vector(positions[:, 0] - seen.views[0].camera.centre) if len(seen.views) == 1 else None
            footing = foot_contacts.detect_foot_contacts(
                smooth_positions(positions, rough.times), rough.times, rough.states != State.UNSEEN, sight
            )
        fitted = smooth_and_refit(self._solver, rough, self._offsets, footing, turned, (seen.all_positions, 1 - share))
        if fitted.contacts is None or seen.motion.contacts is None:
            return fitted
        return replace(fitted, contacts=np.where(share[:, :1] > 0, fitted.contacts, seen.motion.contacts))

    def _solve(self, turned: Sequence[Orientation], reaches: Sequence[float]) -> list[Points2D]:
        """Returns the views as they were last believed."""
        seen = self._seen
        start = _pointed(seen, self._offsets, turned)
        inferred: list[Observation] = [*turned, Points3D(start, np.full(start.shape[:2], _START**-2)), seen.prior]
        inferred += [seen.pelvis_tilt] if seen.pelvis_tilt else []
        for reach in reaches:
            views = seen.reweight_views(self.pose[0], reach + _NOISES * seen.keypoint_noise_m)
            self._solver.solve([*inferred, *views], _STEPS)
        return views


def _share(seen: BodyFit, turned: Sequence[Orientation]) -> np.ndarray:
    """(T, J) from 0 to 1, how far the fit with sensors takes the place of the cameras' own.

    It trusts keypoints more than a lifted pose. With one view that needs sensors to settle the depths, and a lone
    one settles too few: what the camera measured then keeps half its say.
    """
    times = seen.motion.times
    count = sum((one.swing_weights > 0 for one in turned), np.zeros(len(times)))
    heard = np.clip(2 * moving_average(np.minimum(count, 1), times, _HANDOVER_S) - 1, 0, 1)
    halved = (len(seen.views) == 1) & (count < 2)[:, None] & (seen.motion.states == State.MEASURED)
    return heard[:, None] * moving_average(1 - halved / 2, times, _HANDOVER_S)


def _pointed(seen: BodyFit, offsets: np.ndarray, turned: Sequence[Orientation]) -> np.ndarray:
    """(T, J, 3) the cameras' trunk, with the limbs hung from it as the sensors point them."""
    whole = seen.all_positions
    by_segment, positions = {BODY.index(one.joint): one for one in turned}, whole.copy()
    for joint, parent in enumerate(BODY.parents):
        if joint not in _AT_ROOT:
            bone = whole[:, joint] - whole[:, parent]
            if one := by_segment.get(parent):
                bone = one.swing_weights[:, None] * (one.rotations @ offsets[joint]) + bone / _ROUGH**2
            positions[:, joint] = positions[:, parent] + unit_vector(bone) * np.linalg.norm(offsets[joint])
    return positions


def _states(seen: BodyFit, believed: Sequence[Points2D], turned: Sequence[Orientation]) -> np.ndarray:
    """(T, J). A joint is no longer measured if its keypoints turned out to be wrong."""
    states = seen.motion.states
    shown = np.count_nonzero([view.weights for view in seen.views], axis=0)
    kept = np.count_nonzero([view.weights * seen.keypoint_noise_m**2 > _GLIMPSED for view in believed], axis=0)
    outvoted = kept < np.minimum(shown, 2)
    return add_sensed_joints(np.where(outvoted, np.minimum(states, State.FILLED), states), turned)


def add_sensed_joints(states: np.ndarray, turned: Sequence[Orientation]) -> np.ndarray:
    """(T, J) states in which an unseen joint is filled, if a sensor points to it from a joint that is known."""
    known, by_segment = states != State.UNSEEN, {BODY.index(one.joint): one for one in turned}
    for joint, parent in enumerate(BODY.parents):
        if one := by_segment.get(parent):
            known[:, joint] |= known[:, parent] & (one.swing_weights > 0)
    known |= add_implied_joints(known) & ~add_implied_joints(states != State.UNSEEN)
    return np.maximum(states, known * State.FILLED).astype(np.uint8)


_ENDS = BODY.indices(both_sides("elbow", "wrist", "knee", "ankle"))
_MOST_ROWS = 2000
_REACH = 6.0  # times the keypoints' noise
_UNSEEN, _BEFORE, _TWINS = 1.0, 0.03, 0.01  # metres of error: where no view is, in a length, and between the sides
_TRIANGULATED = 0.015  # metres. Several views measure a length at least this well, unless they were misled
_ALIKE_S = 0.7  # for which errors hold


def _estimate_limb_lengths(seen: BodyFit, pose: BodyPose, turned: Sequence[Orientation]) -> np.ndarray:
    """(J, 3) the offsets, with the limbs that wear sensors as long as the keypoints near this pose show them."""
    step = len(pose[0]) // _MOST_ROWS + 1
    rows, before = slice(None, None, step), seen.skeleton[0]
    pulls = NormalEquations(pose[0][rows], pose[1][rows])
    for view in seen.reweight_views(pose[0], _REACH * seen.keypoint_noise_m):
        view.linearize(pulls, rows)
    doubts = np.linalg.inv(pulls.position_hessian + np.eye(3) / _UNSEEN**2)
    shown = pulls.positions + (doubts @ pulls.position_rhs[..., None])[..., 0]

    lengths, worth = np.linalg.norm(before, axis=1), min(step * frame_period(seen.motion.times) / _ALIKE_S, 1)
    information, changes = np.zeros((2, len(BODY)))
    for one in turned:
        start = BODY.index(one.joint)
        for end in (end for end in _ENDS if BODY.parents[end] == start):
            along, swing = one.rotations[rows] @ unit_vector(before[end]), one.swing_weights[rows, None, None]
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
        return before + unit_vector(before) * (changes - np.clip(changes, -_TRIANGULATED, _TRIANGULATED))[:, None]
    offsets = before + unit_vector(before) * changes[:, None]
    return (
        offsets * estimate_stature(before) / estimate_stature(offsets)
    )  # one camera cannot tell size, which stays as it was
