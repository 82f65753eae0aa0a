"""The body fit with worn sensors' orientations among its observations.

Sensors also referee the cameras: the fit starts from where they point the limbs, and a keypoint that is far from
there loses its say, however confident it was.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body import feet
from kinetrace.body.fit import settled
from kinetrace.body.given import with_implied
from kinetrace.body.lengths import limbs_measured
from kinetrace.body.observations import Observation, Orientation, Points2D, Points3D
from kinetrace.body.seen import Pose, Seen
from kinetrace.body.smoothing import smoothed
from kinetrace.body.solver import Solver
from kinetrace.core.geometry import unit
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.timeline import window_means

_ROUGH = np.radians(20)  # how far the cameras' own limbs may be off, misplaced ones and all
_POINTED, _START = 0.02, 0.15  # metres of error in the pose that the fit starts from: at first, and then
# In each round, the metres at which a keypoint is half believed, beyond so many times the keypoints' noise.
_FIRST_REACHES, _LAST_REACHES, _NOISES = (0.05, 0.03), (0.03, 0.02), 3.0
_STEPS = 2
_HANDOVER_S = 0.3  # in which the fit gives way to the cameras' own, before the last sensor falls silent
_GLIMPSED = 0.02  # the weight, of 1, under which a keypoint has had no say
_AT_ROOT = BODY.indices(("pelvis", "spine", "thorax", "neck", "head", *both_sides("shoulder", "hip")))


class SensedFit:
    """Can be run again from where it stopped, once the sensors are better known."""

    def __init__(self, seen: Seen, turned: Sequence[Orientation]) -> None:
        self._seen, self._solver = seen, Solver(seen.skeleton[0], seen.whole, seen.skeleton[1])
        self._offsets = seen.skeleton[0]
        start = _pointed(seen, self._offsets, turned)
        self._solver.solve([Points3D(start, np.full(start.shape[:2], _POINTED**-2), robust=False), *turned], _STEPS)
        self._solve(turned, _FIRST_REACHES)

    @property
    def pose(self) -> Pose:
        return self._solver.positions, self._solver.rotations

    def finished(self, turned: Sequence[Orientation]) -> Motion:
        """Has a row for each of `seen.motion`'s, and is that motion wherever no sensor is believed."""
        seen = self._seen
        share = _share(seen, turned)
        if not share.any():
            return seen.motion
        self._offsets = limbs_measured(seen, self.pose, turned)
        self._solver = Solver(self._offsets, *self.pose)
        positions = self.pose[0]
        states = _states(seen, self._solve(turned, _LAST_REACHES), turned)
        rough = replace(seen.motion, states=np.where(share > 0, states, seen.motion.states))
        footing = None
        if seen.fixed:
            sight = unit(positions[:, 0] - seen.views[0].camera.centre) if len(seen.views) == 1 else None
            footing = feet.find_footing(
                smoothed(positions, rough.times), rough.times, rough.states != State.UNSEEN, sight
            )
        fitted = settled(self._solver, rough, self._offsets, footing, turned, (seen.whole, 1 - share))
        if fitted.contacts is None or seen.motion.contacts is None:
            return fitted
        return replace(fitted, contacts=np.where(share[:, :1] > 0, fitted.contacts, seen.motion.contacts))

    def _solve(self, turned: Sequence[Orientation], reaches: Sequence[float]) -> list[Points2D]:
        """Returns the views as they were last believed."""
        seen = self._seen
        start = _pointed(seen, self._offsets, turned)
        inferred: list[Observation] = [*turned, Points3D(start, np.full(start.shape[:2], _START**-2)), seen.guesses]
        inferred += [seen.tilt] if seen.tilt else []
        for reach in reaches:
            views = seen.believed(self.pose[0], reach + _NOISES * seen.noise)
            self._solver.solve([*inferred, *views], _STEPS)
        return views


def _share(seen: Seen, turned: Sequence[Orientation]) -> np.ndarray:
    """(T, J) from 0 to 1, how far the fit with sensors takes the place of the cameras' own.

    It trusts keypoints more than a lifted pose. With one view that needs sensors to settle the depths, and a lone
    one settles too few: what the camera measured then keeps half its say.
    """
    times = seen.motion.times
    count = sum((one.swing > 0 for one in turned), np.zeros(len(times)))
    heard = np.clip(2 * window_means(np.minimum(count, 1), times, _HANDOVER_S) - 1, 0, 1)
    halved = (len(seen.views) == 1) & (count < 2)[:, None] & (seen.motion.states == State.MEASURED)
    return heard[:, None] * window_means(1 - halved / 2, times, _HANDOVER_S)


def _pointed(seen: Seen, offsets: np.ndarray, turned: Sequence[Orientation]) -> np.ndarray:
    """(T, J, 3) the cameras' trunk, with the limbs hung from it as the sensors point them."""
    whole = seen.whole
    by_segment, positions = {BODY.index(one.joint): one for one in turned}, whole.copy()
    for joint, parent in enumerate(BODY.parents):
        if joint not in _AT_ROOT:
            bone = whole[:, joint] - whole[:, parent]
            if one := by_segment.get(parent):
                bone = one.swing[:, None] * (one.rotations @ offsets[joint]) + bone / _ROUGH**2
            positions[:, joint] = positions[:, parent] + unit(bone) * np.linalg.norm(offsets[joint])
    return positions


def _states(seen: Seen, believed: Sequence[Points2D], turned: Sequence[Orientation]) -> np.ndarray:
    """(T, J). A joint is no longer measured if its keypoints turned out to be wrong."""
    states = seen.motion.states
    shown = np.count_nonzero([view.weights for view in seen.views], axis=0)
    kept = np.count_nonzero([view.weights * seen.noise**2 > _GLIMPSED for view in believed], axis=0)
    outvoted = kept < np.minimum(shown, 2)
    return with_sensed(np.where(outvoted, np.minimum(states, State.FILLED), states), turned)


def with_sensed(states: np.ndarray, turned: Sequence[Orientation]) -> np.ndarray:
    """(T, J) states in which an unseen joint is filled, if a sensor points to it from a joint that is known."""
    known, by_segment = states != State.UNSEEN, {BODY.index(one.joint): one for one in turned}
    for joint, parent in enumerate(BODY.parents):
        if one := by_segment.get(parent):
            known[:, joint] |= known[:, parent] & (one.swing > 0)
    known |= with_implied(known) & ~with_implied(states != State.UNSEEN)
    return np.maximum(states, known * State.FILLED).astype(np.uint8)
