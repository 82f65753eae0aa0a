"""Detects and corrects left/right swaps in a 2D keypoint track."""

import itertools
from dataclasses import replace

import numpy as np

from kinetrace.core.capture import Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import other_side
from kinetrace.core.time_series import moving_average, true_runs

# Parts that swap sides together: first those in which a swap is detected, and then those that only follow.
SWAP_GROUPS = (
    (("knee", "ankle"), ("heel", "toe", "small_toe")),
    (("elbow", "wrist"), ("hand", "pinky", "index", "thumb")),
    (("hip",), ()),
    (("shoulder",), ("ear", "eye", "eye_inner", "eye_outer", "mouth")),
)
# A 2D model can confuse a front view with a back view for a long time, but no trunk turns round within one frame.
_WHOLE_BODY_GROUP = (
    ("shoulder", "hip"),
    tuple(part for group in SWAP_GROUPS for part in sum(group, ()) if part not in ("shoulder", "hip")),
)
_WHOLE_BODY_SMOOTHNESS_WEIGHT = 3.0
_MAX_FRAME_INTERVAL_S = 0.08  # slower video shows too little of a limb's path
_TRANSITION_COST, _SWAPPED_COST_PER_S = 4.0, 10.0
_MIN_ROUGHNESS = 0.012  # as a fraction of the body's extent


def correct_swaps(keypoints: Keypoints) -> tuple[Keypoints, tuple[Repair, ...]]:
    """Chooses the left/right labels that make the limbs' paths smoothest, with a cost for each change of label.

    In a pirouette or a stride the two sides cross smoothly, so swapping them gains nothing.
    """
    if len(keypoints.frames) < 5:
        return keypoints, ()
    skeleton = keypoints.skeleton
    points, confidence, repairs = keypoints.points.copy(), keypoints.confidence.copy(), []
    for leaders, followers in (_WHOLE_BODY_GROUP, *SWAP_GROUPS):
        parts = [part for part in leaders + followers if {f"left_{part}", f"right_{part}"} <= set(skeleton.joints)]
        names = [f"left_{part}" for part in parts]
        left, right = skeleton.indices(names), skeleton.indices(map(other_side, names))
        is_leader = [part in leaders for part in parts]
        if not any(is_leader):
            continue
        extent = max(float(np.median(keypoints.extents)), 1e-6)
        separations = (points[:, left] - points[:, right])[:, is_leader] / extent
        detect = detect_front_back_flips if (leaders, followers) == _WHOLE_BODY_GROUP else detect_swapped_frames
        for run in true_runs(detect(separations, keypoints.times)):
            for array in (points, confidence):
                array[run, left + right] = array[run, right + left]
            first, last = keypoints.frames[run][[0, -1]].tolist()
            joints = tuple(skeleton.joints[joint] for joint in left + right)
            repairs.append(Repair("left and right swapped", first, last, joints))
    ordered = tuple(sorted(repairs, key=lambda repair: repair.first_frame))
    return replace(keypoints, points=points, confidence=confidence), ordered


def detect_front_back_flips(separations: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Skips single frames in which an undecided model puts both sides in the middle, which would look like a turn."""
    widths = np.nan_to_num(np.linalg.norm(separations, axis=-1)).sum(axis=1)
    clear = np.pad(widths[1:-1] >= 0.4 * np.minimum(widths[2:], widths[:-2]), 1, constant_values=True)
    return detect_swapped_frames(separations[clear], times[clear], _WHOLE_BODY_SMOOTHNESS_WEIGHT)[np.cumsum(clear) - 1]


def detect_swapped_frames(separations: np.ndarray, times: np.ndarray, weight: float = 1.0) -> np.ndarray:
    """(T,) whether each frame is swapped. There must be at least three frames.

    Args:
        separations: (T, N, D) vectors from right to left joints, in body extents. A swap negates them.
        weight: of smoothness. A larger one lets a swap last longer.
    """
    intervals = np.diff(times)
    ratio = (intervals[1:] / intervals[:-1])[:, None, None]
    usable = np.maximum(intervals[1:], intervals[:-1]) <= _MAX_FRAME_INTERVAL_S
    # The squared error of extrapolating from two frames to a third, with a transition before or after the middle one.
    errors = np.empty((len(times) - 2, 2, 2))
    first, middle, last = separations[:-2], separations[1:-1], separations[2:]
    for before, after in itertools.product((0, 1), repeat=2):
        residuals = (-1) ** after * last - middle - ratio * (middle - (-1) ** before * first)
        squares = (residuals**2).sum(axis=-1)
        errors[:, before, after] = np.nansum(squares, axis=1) / np.maximum((~np.isnan(squares)).sum(axis=1), 1)
    roughness = moving_average(np.sqrt(errors.min(axis=(1, 2))), times[1:-1], 0.3)
    costs = 1.5 * np.log1p(errors / (2 * roughness**2 + _MIN_ROUGHNESS**2)[:, None, None]) * usable[:, None, None]
    costs[:, :, 1] += _TRANSITION_COST
    return _viterbi(costs.tolist(), (np.minimum(intervals, 0.1) * _SWAPPED_COST_PER_S / weight**2).tolist())


def _viterbi(costs: list[list[list[float]]], swapped_costs: list[float]) -> np.ndarray:
    """(T,) the cheapest labelling. A state has two bits: whether the frame is swapped, and whether that is a change."""
    first = swapped_costs[0]
    totals = [0.0, _TRANSITION_COST + first, 2 * first, _TRANSITION_COST + first]
    backpointers = []
    for cost, swapped_cost in zip(costs, swapped_costs[1:], strict=True):
        best = []
        for swapped, changed in itertools.product((0, 1), repeat=2):
            previous = 2 * (swapped ^ changed)
            total, state = min(
                (totals[previous] + cost[0][changed], previous), (totals[previous + 1] + cost[1][changed], previous + 1)
            )
            best.append((total + swapped * swapped_cost, state))
        totals = [total for total, _ in best]
        backpointers.append([state for _, state in best])
    states = [totals.index(min(totals))]
    for pointers in reversed(backpointers):
        states.append(pointers[states[-1]])
    return np.array([(states[-1] >> 1) ^ (states[-1] & 1), *(state >> 1 for state in reversed(states))], bool)
