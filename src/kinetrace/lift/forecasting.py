"""Predicts a person's next poses from their last half second, for example to hide the latency of a live display.

The network sees the poses about the pelvis, turned to the person's latest heading, so it predicts no travel.
`train.forecasting` trains it.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import frame_from_axes
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate, interpolate_gaps
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork

WEIGHTS = Path(__file__).parent / "weights" / "forecasting.onnx"
OUTPUT_NAME = "changes"
RATE = 30
PAST_FRAMES = np.array([-15, -11, -8, -6, -5, -4, -3, -2, -1, 0])  # the network's inputs, at `RATE`
FUTURE_FRAMES = np.array([1, 2, 3, 5, 7, 9, 12, 15])  # and its outputs
HISTORY_S, MAX_AHEAD_S = -PAST_FRAMES[0] / RATE, FUTURE_FRAMES[-1] / RATE
_HIPS = BODY.indices(("left_hip", "right_hip"))


def predict_motion(motion: Motion, seconds: float) -> Motion:
    """Returns one row: the pose `seconds` after the motion's last row, up to 0.5 s.

    The joints are marked as filled, and those that were unseen stay so. The pelvis keeps its place over the floor, and
    the lowest joint keeps its height.

    Raises:
        InputError: `seconds` is out of range, or the motion has no rows.
    """
    if not 0 <= seconds <= MAX_AHEAD_S:
        raise InputError(f"`seconds` must be from 0 to {MAX_AHEAD_S:g}; got {seconds!r}.")
    if not len(motion.times):
        raise InputError("`motion` has no rows to predict from.")
    now = motion.times[-1]
    recent = slice(np.searchsorted(motion.times, now - HISTORY_S - MAX_FILLED_GAP_S), None)
    poses = motion.positions[recent] - motion.positions[recent, :1]
    past = np.nan_to_num(interpolate_gaps(poses, motion.times[recent], now + PAST_FRAMES / RATE))
    changes = np.concatenate([np.zeros((1, len(BODY), 3)), predict_changes(past[None])[0]])
    last = motion.positions[-1]
    positions = last + interpolate(np.array([seconds * RATE]), np.append(0, FUTURE_FRAMES), changes)
    positions[..., 2] += np.fmin.reduce(last[:, 2]) - np.fmin.reduce(positions[0, :, 2])
    states = np.where(motion.states[-1:] == State.UNSEEN, State.UNSEEN, State.FILLED).astype(np.uint8)
    predicted = Motion(BODY, motion.frames[-1:], np.array([now + seconds]), positions, states, motion.origin)
    return replace(predicted, offsets=motion.offsets)


def predict_changes(past: np.ndarray) -> np.ndarray:
    """(N, future, J, 3) metres that each joint will move about the pelvis, from (N, past, J, 3) poses with Z up."""
    heading = headings(past[:, -1])[:, None]
    (changes,) = _network()((past @ heading).astype(np.float32))
    return changes @ heading.swapaxes(-1, -2)


def headings(poses: np.ndarray) -> np.ndarray:
    """(N, 3, 3) rotations about Z whose columns are forward, left and up, for (N, J, 3) poses."""
    left = poses[:, _HIPS[0]] - poses[:, _HIPS[1]] + np.array([0, 1e-6, 0], poses.dtype)
    return frame_from_axes(left, np.broadcast_to(np.array([0, 0, 1], poses.dtype), left.shape))


@cache
def _network() -> OpenVinoNetwork:
    return OpenVinoNetwork(WEIGHTS, (OUTPUT_NAME,), exact=True)
