"""Puts right the frames in which a 2D model gave left and right the wrong way round."""

import itertools
from dataclasses import replace

import numpy as np

from kinetrace.core.capture import Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import other_side
from kinetrace.core.time_series import moving_average, true_runs

# Parts whose sides change together. The first few are the evidence; the rest go along.
SWAP_GROUPS = (
    (("knee", "ankle"), ("heel", "toe", "small_toe")),
    (("elbow", "wrist"), ("hand", "pinky", "index", "thumb")),
    (("hip",), ()),
    (("shoulder",), ("ear", "eye", "eye_inner", "eye_outer", "mouth")),
)
# A body seen from the front can be taken for one seen from behind, for a long while. No trunk turns round in a frame.
_TURNED_ROUND = (
    ("shoulder", "hip"),
    tuple(p for group in SWAP_GROUPS for p in sum(group, ()) if p not in ("shoulder", "hip")),
)
_PLAINER = 3.0
_LONGEST_STEP_S = 0.08  # slower video shows too little of a limb's path
_CHANGE_COST, _COST_A_SECOND = 4.0, 10.0
_LEAST_ROUGHNESS = 0.012  # of the body's extent


def correct_swaps(keypoints: Keypoints) -> tuple[Keypoints, tuple[Repair, ...]]:
    """Chooses the sides that make the limbs' paths smoothest, at a cost for each change.

    In a pirouette or a stride the sides cross smoothly, so swapping them gains nothing.
    """
    if len(keypoints.frames) < 5:
        return keypoints, ()
    skeleton = keypoints.skeleton
    points, confidence, repairs = keypoints.points.copy(), keypoints.confidence.copy(), []
    for evidence, followers in (_TURNED_ROUND, *SWAP_GROUPS):
        pairs = [
            f"left_{part}" for part in evidence + followers if {f"left_{part}", f"right_{part}"} <= set(skeleton.joints)
        ]
        left, right = skeleton.indices(pairs), skeleton.indices(map(other_side, pairs))
        telling = [name.removeprefix("left_") in evidence for name in pairs]
        if not any(telling):
            continue
        apart = (points[:, left] - points[:, right])[:, telling] / max(float(np.median(keypoints.extents)), 1e-6)
        judge = _turned_round if (evidence, followers) == _TURNED_ROUND else detect_swapped_frames
        for run in true_runs(judge(apart, keypoints.times)):
            for array in (points, confidence):
                array[run, left + right] = array[run, right + left]
            first, last = keypoints.frames[run][[0, -1]].tolist()
            repairs.append(
                Repair("left and right swapped", first, last, tuple(skeleton.joints[j] for j in left + right))
            )
    ordered = tuple(sorted(repairs, key=lambda repair: repair.first_frame))
    return replace(keypoints, points=points, confidence=confidence), ordered


def _turned_round(apart: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A lone frame in which the model was in two minds has both sides in the middle, and would pass for a turn."""
    widths = np.nan_to_num(np.linalg.norm(apart, axis=-1)).sum(axis=1)
    clear = np.pad(widths[1:-1] >= 0.4 * np.minimum(widths[2:], widths[:-2]), 1, constant_values=True)
    return detect_swapped_frames(apart[clear], times[clear], _PLAINER)[np.cumsum(clear) - 1]


def detect_swapped_frames(apart: np.ndarray, times: np.ndarray, weight: float = 1.0) -> np.ndarray:
    """(T,) from (T, N, D) vectors between the sides, in extents of the body, which a swap negates. T is 3 or more.

    With more `weight` on smoothness, a swap may last longer.
    """
    steps = np.diff(times)
    ratio = (steps[1:] / steps[:-1])[:, None, None]
    judged = np.maximum(steps[1:], steps[:-1]) <= _LONGEST_STEP_S
    # How far each frame is from where the two before it point, if sides change before or after the middle one.
    rough = np.empty((len(times) - 2, 2, 2))
    for before, after in itertools.product((0, 1), repeat=2):
        misses = (-1) ** after * apart[2:] - apart[1:-1] - ratio * (apart[1:-1] - (-1) ** before * apart[:-2])
        squares = (misses**2).sum(axis=-1)
        rough[:, before, after] = np.nansum(squares, axis=1) / np.maximum((~np.isnan(squares)).sum(axis=1), 1)
    least = np.sqrt(rough.min(axis=(1, 2)))
    usual = moving_average(least, times[1:-1], 0.3)
    costs = 1.5 * np.log1p(rough / (2 * usual**2 + _LEAST_ROUGHNESS**2)[:, None, None]) * judged[:, None, None]
    costs[:, :, 1] += _CHANGE_COST
    return _cheapest_sides(costs.tolist(), (np.minimum(steps, 0.1) * _COST_A_SECOND / weight**2).tolist())


def _cheapest_sides(costs: list[list[list[float]]], rents: list[float]) -> np.ndarray:
    """Viterbi's algorithm. A state is two bits: whether this frame is swapped, and whether that is a change."""
    totals = [0.0, _CHANGE_COST + rents[0], 2 * rents[0], _CHANGE_COST + rents[0]]
    choices = []
    for cost, rent in zip(costs, rents[1:], strict=True):
        options = []
        for swapped, changed in itertools.product((0, 1), repeat=2):
            was = 2 * (swapped ^ changed)
            total, state = min((totals[was] + cost[0][changed], was), (totals[was + 1] + cost[1][changed], was + 1))
            options.append((total + swapped * rent, state))
        totals = [total for total, _ in options]
        choices.append([state for _, state in options])
    states = [totals.index(min(totals))]
    for choice in reversed(choices):
        states.append(choice[states[-1]])
    return np.array([(states[-1] >> 1) ^ (states[-1] & 1), *(state >> 1 for state in reversed(states))], bool)
