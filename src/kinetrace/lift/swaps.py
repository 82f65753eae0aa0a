"""Detects and corrects left/right swaps in a 2D keypoint track.

A swap negates the vector from a right joint to the left one. Viterbi decoding weighs three kinds of evidence: that
vector moves smoothly, the 2D model is usually right where it is confident, and limbs are usually on their own side of
the trunk. Lengths are in body extents, and costs are negative log-likelihoods.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kinetrace.core.capture import Repair
from kinetrace.core.geometry import unit_vector, vector_length
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import SWAP_GROUPS, Skeleton, other_side
from kinetrace.core.time_series import frame_period, interpolate, moving_average, true_runs
from kinetrace.lift.outliers import moving_filter

# A 2D model can confuse a front view with a back view for a long time, but no trunk turns round within one frame.
_WHOLE_BODY_GROUP = (
    ("shoulder", "hip", "elbow", "wrist", "knee", "ankle"),
    tuple(part for _, followers in SWAP_GROUPS for part in followers),
)


@dataclass(frozen=True)
class SwapCosts:
    """What speaks against a swap.

    Attributes:
        transition: the cost of its start, and again of its end.
        max_gain: the most that a jump at either of those can count for it.
        per_second: the cost of contradicting a 2D model that is fully confident.
    """

    transition: float
    max_gain: float
    per_second: float

    def max_gains(self, surprise: np.ndarray) -> np.ndarray:
        """The limit for each jump, by its `surprise`: 0 where a real turn would explain it, and 1 where none would.

        A 2D model seldom shows a trunk exactly side-on, so in a real turn it jumps from one side to the other.
        """
        return np.interp(surprise, [0, 1], [self.transition + _TURN_GAIN, self.max_gain])


_LIMB_COSTS = SwapCosts(transition=5.0, max_gain=45.0, per_second=20.0)
# One jump is worth little more than two transitions, so a long flip must both start and end with a jump.
_WHOLE_BODY_COSTS = SwapCosts(transition=16.0, max_gain=38.0, per_second=15.0)
_TURN_GAIN = 4.0  # two jumps of a turn then pay for about half a second, in which nobody turns away and back
_MIN_FRAMES = 5

# Smoothness.
_MIN_NOISE, _UNSEEN_NOISE = 0.012, 0.25  # of a keypoint with a confidence of 1, and of 0
_SUDDEN_ACCELERATION_PER_S2 = 6.0  # beyond what the frames nearby show. It leaves little evidence under 10 frames/s.
_ROUGHNESS_RADIUS_S = 0.3
_TAIL_EXPONENT = 1.5  # of a two-dimensional Cauchy distribution
_COLLAPSE_RADIUS_S, _COLLAPSED_FRACTION, _MIN_COLLAPSE = 0.15, 0.6, 0.04
_MAX_COLLAPSE_PERIOD_S = 0.09  # in slower video a real crossing is not smooth either
_MIN_COLLAPSE_ROUGHNESS = 0.5  # as a fraction of the limbs' separation

# The 2D model's evidence. Wrong labels mostly have a confidence of 0.5 to 0.8, and correct ones over 0.9.
_CONFIDENCE_EXPONENT, _MIN_EVIDENCE = 4, 0.25
_CLEAR_SEPARATION = 0.08  # labels mean less for limbs that are closer than this

# The way the body faces, by the width of the shoulders in the image.
_MIN_REVERSAL_WIDTH, _SIDE_ON_WIDTH, _FRONTAL_WIDTH = 0.05, 0.09, 0.16
_SHOULDERS_PER_HIPS = 1.6  # legs go by the hips, since the shoulders can be twisted side-on above them
_FACING_WEIGHT = 0.7  # the evidence changes by this fraction for limbs on their own side of the trunk, or the other
_MAX_TURNING_RATIO = 3.0  # limbs that are no further apart than this many trunk widths may jump with a turning trunk


def correct_swaps(keypoints: Keypoints) -> tuple[Keypoints, tuple[Repair, ...]]:
    """Returns the track with the most likely left/right labels, and a repair for each run of frames that changed.

    In a pirouette or a stride the two sides cross smoothly, so swapping them gains nothing.
    """
    if len(keypoints.frames) < _MIN_FRAMES:
        return keypoints, ()
    skeleton, times = keypoints.skeleton, keypoints.times
    extent, mirror = max(float(np.median(keypoints.extents)), 1e-6), list(skeleton.mirror)
    swapped = np.zeros(keypoints.confidence.shape, bool)

    def separations(parts: Iterable[str]) -> np.ndarray:
        left, right = _paired_joints(skeleton, parts)
        signs = np.where(swapped[:, left, None], -1, 1)
        return signs * (keypoints.points[:, left] - keypoints.points[:, right]) / extent

    def detect(parts: tuple[str, ...], detector: Callable[..., np.ndarray] = detect_swapped_frames) -> np.ndarray:
        left, right = _paired_joints(skeleton, parts)
        if not left:
            return np.zeros(len(times), bool)
        both = keypoints.confidence[:, [left, right]]
        if parts == ("elbow", "wrist"):
            # From the side, the near arm's label follows from the way that the body faces. The far one is a guess.
            detector = partial(detector, label_confidence=both.max(axis=1))
        by_hips = {("knee", "ankle"): _SHOULDERS_PER_HIPS * trunk("hip"), ("shoulder",): trunk("hip")}
        return detector(separations(parts), times, both.mean(axis=1), by_hips.get(parts, trunk("shoulder")))

    def trunk(part: str) -> np.ndarray:
        return np.nansum(separations([part]), axis=1)

    def swap(parts: tuple[str, ...], frames: np.ndarray) -> None:
        swapped[:, list(itertools.chain(*_paired_joints(skeleton, parts)))] ^= frames[:, None]

    whole_body = sum(_WHOLE_BODY_GROUP, ())
    swap(whole_body, detect(_WHOLE_BODY_GROUP[0], detect_front_back_flips))
    swap(whole_body, _shared_with_hips(detect(("shoulder",)), trunk("shoulder"), trunk("hip")))
    for leaders, followers in SWAP_GROUPS:
        swap(leaders + followers, detect(leaders))

    points = np.where(swapped[..., None], keypoints.points[:, mirror], keypoints.points)
    confidence = np.where(swapped, keypoints.confidence[:, mirror], keypoints.confidence)
    return replace(keypoints, points=points, confidence=confidence), _list_repairs(keypoints, swapped)


def _shared_with_hips(swapped: np.ndarray, shoulders: np.ndarray, hips: np.ndarray) -> np.ndarray:
    """(T,) the runs of `swapped` shoulders in which the hips clearly face the same, wrong way. Both are (T, D).

    No trunk twists by half a turn, so these are flips of the whole body, whose other parts changed sides gradually.
    """
    aligned = np.sum(hips * unit_vector(shoulders), axis=1) * (vector_length(shoulders) > _MIN_COLLAPSE)
    shared = np.zeros_like(swapped)
    for run in true_runs(swapped):
        shared[run] = run.stop - run.start >= _MIN_FRAMES and np.median(aligned[run]) > _MIN_REVERSAL_WIDTH
    return shared


def _paired_joints(skeleton: Skeleton, parts: Iterable[str]) -> tuple[list[int], list[int]]:
    """The left and the right joints of those parts that the skeleton has on both sides."""
    names = [f"left_{part}" for part in parts if {f"left_{part}", f"right_{part}"} <= set(skeleton.joints)]
    return skeleton.indices(names), skeleton.indices(map(other_side, names))


def _list_repairs(keypoints: Keypoints, swapped: np.ndarray) -> tuple[Repair, ...]:
    """A repair for each run of frames with any of the (T, J) swaps, which names all the joints that it changes."""
    repairs = []
    for run in true_runs(np.any(swapped, axis=1)):
        first, last = keypoints.frames[run][[0, -1]].tolist()
        joints = tuple(itertools.compress(keypoints.skeleton.joints, np.any(swapped[run], axis=0)))
        repairs.append(Repair("left and right swapped", first, last, joints))
    return tuple(repairs)


def detect_front_back_flips(
    separations: np.ndarray, times: np.ndarray, confidence: np.ndarray | None = None, trunk: np.ndarray | None = None
) -> np.ndarray:
    """(T,) whether the whole body is swapped in each frame. The arguments are those of `detect_swapped_frames`.

    The default `trunk` is the first of the separations. A flip can only start or end where that reverses, so a swap
    of the limbs alone, or in a side view, is left to `detect_swapped_frames`.
    """
    path = _SeparationPath.of(separations, times, confidence)
    reversals = _reversal_widths(np.nan_to_num(separations[:, 0] if trunk is None else trunk)[path.rows])
    max_gains = np.where(reversals > _MIN_REVERSAL_WIDTH, _WHOLE_BODY_COSTS.max_gains(_frontality(reversals)), 0)
    return path.decode(_WHOLE_BODY_COSTS, max_gains, path.label_evidence())


def detect_swapped_frames(
    separations: np.ndarray,
    times: np.ndarray,
    confidence: np.ndarray | None = None,
    trunk: np.ndarray | None = None,
    label_confidence: np.ndarray | None = None,
) -> np.ndarray:
    """(T,) whether one part of the body is swapped in each frame.

    Args:
        separations: (T, N, D) vectors from right to left joints, in body extents; NaN where a joint is missing.
        confidence: (T, N) the 2D model's, for each pair of joints.
        trunk: (T, D) such a vector across the trunk, which shows the way that the body faces.
        label_confidence: (T, N) in the labels, where that is more than the `confidence` in the positions.
    """
    path = _SeparationPath.of(separations, times, confidence)
    trunk = np.nan_to_num(np.zeros_like(separations[:, 0]) if trunk is None else trunk)
    along_trunk = np.nansum(separations[:, 0] * unit_vector(trunk), axis=1) / _CLEAR_SEPARATION
    on_own_side = along_trunk.clip(-1, 1) * _frontality(vector_length(trunk))
    widths = np.nan_to_num(vector_length(separations[path.rows])).max(axis=1)
    turns_with_trunk = np.minimum(widths[1:], widths[:-1]) < _MAX_TURNING_RATIO * _reversal_widths(trunk[path.rows])
    evidence = path.label_evidence(label_confidence) * (1 + _FACING_WEIGHT * on_own_side)
    return path.decode(_LIMB_COSTS, _LIMB_COSTS.max_gains(1.0 - turns_with_trunk), evidence)


def _reversal_widths(trunk: np.ndarray) -> np.ndarray:
    """(T - 1,) the mean width of a (T, D) trunk at each step in which it changes sides, and 0 at the others."""
    widths = vector_length(trunk)
    return (np.sum(trunk[1:] * trunk[:-1], axis=1) < 0) * (widths[1:] + widths[:-1]) / 2


def _frontality(widths: np.ndarray) -> np.ndarray:
    """From 0 for a trunk that is seen side-on to 1 for one that is seen from the front or the back."""
    return np.interp(widths, [_SIDE_ON_WIDTH, _FRONTAL_WIDTH], [0, 1])


@dataclass(frozen=True, eq=False)
class _SeparationPath:
    """The arguments of `detect_swapped_frames`, and the R `rows` that are clear enough to decide on."""

    separations: np.ndarray
    times: np.ndarray
    confidence: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, separations: np.ndarray, times: np.ndarray, confidence: np.ndarray | None) -> "_SeparationPath":
        rows = np.flatnonzero(~np.isnan(separations[..., 0]).all(axis=1))
        if len(rows) >= _MIN_FRAMES and frame_period(times) <= _MAX_COLLAPSE_PERIOD_S:
            rows = rows[~_is_collapsed(separations[rows], times[rows])]
        return cls(separations, times, np.ones(separations.shape[:2]) if confidence is None else confidence, rows)

    def label_evidence(self, confidence: np.ndarray | None = None) -> np.ndarray:
        """(T,) up to 1, how firmly the 2D model tells the two sides apart."""
        clarity = np.nan_to_num(vector_length(self.separations) / _CLEAR_SEPARATION).clip(max=1)
        confidence = self.confidence if confidence is None else confidence
        return np.mean(clarity * confidence**_CONFIDENCE_EXPONENT, axis=1).clip(min=_MIN_EVIDENCE)

    def decode(self, costs: SwapCosts, max_gains: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """(T,) the most likely swaps. Other frames follow `rows`, unless they lie opposite the path of those.

        Args:
            max_gains: (R - 1,) the most that smoothness can count for a change of labels between each two rows.
            evidence: (T,) the weight of the 2D model's labels.
        """
        rows, times = self.rows, self.times
        if len(rows) < 3:
            return np.zeros(len(times), bool)
        steps, bends = _smoothness_costs(self.separations[rows], times[rows], self.confidence[rows])
        gains = steps[:, 0] - steps[:, 1]
        gains[:-1] += bends[:, 0].min(axis=1) - bends[:, 1].min(axis=1)
        gains[1:] += bends[:, :, 0].min(axis=1) - bends[:, :, 1].min(axis=1)
        steps[:, 1] += costs.transition + np.maximum(gains - max_gains, 0)
        swapped_costs = evidence[rows] * frame_period(times) * costs.per_second
        signs = np.where(_viterbi(steps, bends, swapped_costs, costs.transition), -1, 1)

        known = np.nan_to_num(self.separations)
        path = interpolate(times, times[rows], known[rows] * signs[:, None, None])
        margin = np.interp(times, times[rows], signs * (_MIN_COLLAPSE**2 + _squares(known[rows]).sum(axis=1) / 4))
        return np.sum(path * known, axis=(1, 2)) + margin < 0


def _is_collapsed(separations: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T,) the frames in which an undecided model briefly puts both sides on one limb, or in the middle.

    Swaps often start and end with such frames, which would make them look like a crossing. Limbs that really cross
    also come close, but smoothly. Only the adjacent frames show that, since a flicker may come just before a crossing.
    """
    radius = round(_COLLAPSE_RADIUS_S / min(frame_period(times), _MAX_COLLAPSE_PERIOD_S))
    widths = vector_length(separations)
    envelope = moving_filter(np.min, moving_filter(np.max, np.nan_to_num(widths), radius), radius)
    roughness = np.pad(np.sqrt(np.nan_to_num(_squared_bends(separations, times).min(axis=1))), ((1, 1), (0, 0)))
    collapsed = (widths < _COLLAPSED_FRACTION * envelope) & (widths < envelope - _MIN_COLLAPSE)
    collapsed &= moving_filter(np.max, roughness, 1) > _MIN_COLLAPSE_ROUGHNESS * envelope
    return np.sum(collapsed * envelope, axis=1) > envelope.sum(axis=1) / 4


def _smoothness_costs(
    separations: np.ndarray, times: np.ndarray, confidence: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The costs of the path's velocity and acceleration, without (0) and with (1) a change of labels.

    Returns:
        (T - 1, 2) for each step between frames, and (T - 2, 2, 2) for the steps before and after each inner frame.
    """
    intervals = np.diff(times)[:, None]
    noise = _MIN_NOISE + _UNSEEN_NOISE * (1 - np.minimum(confidence[1:], confidence[:-1])) ** 2
    floor = noise**2 + (_SUDDEN_ACCELERATION_PER_S2 * intervals**2 / 2) ** 2
    steps = np.stack([_squares(separations[1:] - sign * separations[:-1]) for sign in (1, -1)], axis=1)
    speeds = moving_average(np.sqrt(np.nan_to_num(steps.min(axis=1))) / intervals, times[1:], _ROUGHNESS_RADIUS_S)
    bends = _squared_bends(separations, times)
    roughness = moving_average(np.sqrt(np.nan_to_num(bends.min(axis=1))), times[1:-1], _ROUGHNESS_RADIUS_S)
    bend_costs = _cauchy_costs(bends, 2 * roughness**2 + np.maximum(floor[1:], floor[:-1]))
    return _cauchy_costs(steps, (2 * speeds * intervals) ** 2 + floor), bend_costs.reshape(-1, 2, 2)


def _squared_bends(separations: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T - 2, 4, N) squared second differences, with the labels kept or changed before and after the middle frame."""
    intervals = np.diff(times)
    share = (intervals[:-1] / (intervals[:-1] + intervals[1:]))[:, None, None]
    first, middle, last = 2 * (1 - share) * separations[:-2], 2 * separations[1:-1], 2 * share * separations[2:]
    return np.stack([_squares(a * first - middle + b * last) for a, b in itertools.product((1, -1), repeat=2)], axis=1)


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", vectors, vectors)


def _cauchy_costs(squares: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """(T, K) from (T, K, N) squared residuals of N pairs of joints, and their (T, N) usual size."""
    return _TAIL_EXPONENT * np.nansum(np.log1p(squares / scales[:, None]), axis=-1)


def _viterbi(steps: np.ndarray, bends: np.ndarray, swapped_costs: np.ndarray, end_cost: float) -> np.ndarray:
    """(T,) the cheapest labelling. A state has two bits: whether the frame is swapped, and whether that is a change.

    A swap that reaches either end of the track has `end_cost` there.
    """
    totals = [
        float((swapped ^ changed) * (end_cost + swapped_costs[0]) + steps[0, changed] + swapped * swapped_costs[1])
        for swapped, changed in itertools.product((0, 1), repeat=2)
    ]
    backpointers = []
    # Each cost is of keeping or changing the labels in the step before, and then in this step.
    costs = np.column_stack([(bends + steps[1:, None]).reshape(-1, 4), swapped_costs[2:]]).tolist()
    for keep_keep, keep_change, change_keep, change_change, swapped_cost in costs:
        best = (
            min((totals[0] + keep_keep, 0), (totals[1] + change_keep, 1)),
            min((totals[2] + keep_change, 2), (totals[3] + change_change, 3)),
            min((totals[2] + keep_keep, 2), (totals[3] + change_keep, 3)),
            min((totals[0] + keep_change, 0), (totals[1] + change_change, 1)),
        )
        totals = [best[0][0], best[1][0], best[2][0] + swapped_cost, best[3][0] + swapped_cost]
        backpointers.append((best[0][1], best[1][1], best[2][1], best[3][1]))
    path = [int(np.argmin(np.add(totals, [0, 0, end_cost, end_cost])))]
    for pointers in reversed(backpointers):
        path.append(pointers[path[-1]])
    return np.array([(path[-1] >> 1) ^ (path[-1] & 1), *(state >> 1 for state in reversed(path))], bool)
