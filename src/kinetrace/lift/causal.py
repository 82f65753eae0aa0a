"""Lifts each frame as it comes, from the frames before it."""

from collections import deque

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import LONGEST_FILLED_GAP_S, State
from kinetrace.core.skeleton import BODY
from kinetrace.lift.evidence import joint_states, lifter_inputs, on_body
from kinetrace.lift.features import SIZE_FRAMES
from kinetrace.lift.lifted import Lifted
from kinetrace.lift.lifter import Lifter

_BLINK_S = 0.25


class CausalLifter:
    """One person's. A joint that was seen a moment ago is filled; a long gap starts afresh."""

    def __init__(self, lifter: Lifter) -> None:
        if lifter.card.encoding != "body":
            raise InputError(f"{lifter.network.name}: a published lifter cannot run live. Leave out --lifter.")
        self._lifter = lifter
        self._reach = (lifter.card.behind + SIZE_FRAMES + 1) / lifter.card.rate
        self._rows: deque[tuple[float, np.ndarray, np.ndarray]] = deque()
        self._known_at = np.full(len(BODY), -np.inf)

    def lift(self, newest: Keypoints) -> Lifted | None:
        """From one row to one row; None if too little of the body is in the picture."""
        now, (points, confidence) = float(newest.times[0]), lifter_inputs(newest, newest.frames)
        if not confidence.any():
            return None
        if self._rows and now - self._rows[-1][0] > LONGEST_FILLED_GAP_S:
            self._rows.clear()
        self._rows.append((now, points[0] @ [1, 1j], confidence[0]))
        while now - self._rows[0][0] > self._reach:
            self._rows.popleft()
        times, all_points, all_confidence = map(np.array, zip(*self._rows, strict=True))
        pose = self._lifter.network.newest(all_points, all_confidence, times, True)

        states = joint_states(confidence, newest.times)
        self._known_at[states[0] != State.UNSEEN] = now
        states[(states == State.UNSEEN) & (now - self._known_at <= _BLINK_S)] = State.FILLED
        pixels, trust = on_body(points, confidence)
        centre = pixels[trust > 0].mean(axis=0)
        return Lifted(newest.frames, newest.times, (pose - pose[0])[None], centre[None], pixels, trust, states)
