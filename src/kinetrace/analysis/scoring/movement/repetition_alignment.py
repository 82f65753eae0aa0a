"""Aligns each repetition of an exercise with the reference's typical one, by its start, turning point and end.

Unlike time warping, this works however shallow or fast a repetition is, and however many each side has.
"""

import numpy as np

from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.scoring.alignment import TimeWarp
from kinetrace.analysis.scoring.bones import MIRROR_ORDER, BoneDirections, body_heading, is_seen, rotate_about_vertical
from kinetrace.analysis.scoring.movement.grading import BONE_WEIGHTS
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.core.time_series import true_runs

_MIN_COSINE = 0.5  # Between the displacements of two repetitions of one exercise.
_OTHER_SIDE_MARGIN = 0.3  # By this much, the cosine of a repetition on the other side is larger with the mirror image.
_REST_FRACTION = 0.1  # Of the largest distance from the resting pose.
_ROWS = 31  # Odd, so that the turning point is one.


def align_repetitions(attempt: BoneDirections, repetitions: tuple[Repetition, ...], routine: Routine) -> list[TimeWarp]:
    """Returns a warp for each of the attempt's repetitions of the reference's exercise, if it has one."""
    examples, repetitions = routine.exercise or _find_single(routine.bones), repetitions or _find_single(attempt)
    if not examples or not repetitions:
        return []
    models, means = typical_repetitions(routine.bones, examples)
    displacements, sets = _displacements(attempt, repetitions), np.array([cycle.set for cycle in repetitions])
    sides = _cosines(displacements, means).argmax(axis=1)
    warps: list[TimeWarp] = []
    for repetition, side in zip(repetitions, sides, strict=True):
        mean = displacements[(sets == repetition.set) & (sides == side)].mean(axis=0, keepdims=True)
        if (similarity := float(_cosines(mean, means)[0, side])) >= _MIN_COSINE:
            times, reference_times = (
                np.interp(np.linspace(0, 2, _ROWS), range(3), _anchors(cycle)) for cycle in (repetition, models[side])
            )
            # Consecutive repetitions may share a frame, and no frame is scored twice.
            later = times > (warps[-1].times[-1] + 1e-4 if warps else -np.inf)
            if later.sum() > 1:
                warps.append(TimeWarp(times[later], reference_times[later], similarity))
    return warps


def typical_repetitions(
    bones: BoneDirections, repetitions: tuple[Repetition, ...]
) -> tuple[list[Repetition], np.ndarray]:
    """The repetition that is nearest to the others, or one for each side if they alternate sides.

    Returns:
        Those N repetitions, and the (N, 48) mean displacement of the repetitions that each stands for.
    """
    displacements = _displacements(bones, repetitions)
    distances = np.linalg.norm(displacements[:, None] - displacements, axis=-1)
    central = displacements[distances.sum(axis=1).argmin()]
    reflected = (central.reshape(-1, 3)[MIRROR_ORDER] * [1, -1, 1]).ravel()
    same, opposite = _cosines(np.stack([central, reflected]), displacements)
    other_side = opposite > same + _OTHER_SIDE_MARGIN
    groups = [rows for rows in (np.flatnonzero(~other_side), np.flatnonzero(other_side)) if len(rows)]
    typical = [repetitions[rows[distances[np.ix_(rows, rows)].sum(axis=1).argmin()]] for rows in groups]
    return typical, np.array([displacements[rows].mean(axis=0) for rows in groups])


def _anchors(repetition: Repetition) -> tuple[float, float, float]:
    return repetition.start_s, repetition.turn_s, repetition.end_s


def _weighted_poses(directions: np.ndarray) -> np.ndarray:
    """(N, 16, 3) directions in the body's own frame, scaled so that squared distances are weighted by bone."""
    return rotate_about_vertical(directions, -body_heading(directions)) * np.sqrt(BONE_WEIGHTS)[:, None]


def _displacements(bones: BoneDirections, repetitions: tuple[Repetition, ...]) -> np.ndarray:
    """(R, 48) how the pose changes from the ends of each repetition to its turning point."""
    start, turn, end = (bones.at(times) for times in np.transpose([_anchors(cycle) for cycle in repetitions]))
    seen = (is_seen(start) & is_seen(turn) & is_seen(end))[..., None]
    change = _weighted_poses(turn) - (_weighted_poses(start) + _weighted_poses(end)) / 2
    return (change * seen).reshape(len(repetitions), -1)


def _cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    return first @ second.T / np.maximum(lengths, 1e-9)


def _find_single(bones: BoneDirections) -> tuple[Repetition, ...]:
    """The recording as one repetition, if it leaves its first pose once and returns to it."""
    poses, seen = _weighted_poses(bones.directions), is_seen(bones.directions)
    distances = np.linalg.norm((poses - poses[0]) * (seen & seen[0])[..., None], axis=(1, 2))
    far = true_runs(distances > distances.max() / 2)
    if len(far) != 1 or far[0].stop == len(distances):
        return ()
    turn = int(distances.argmax())
    rest_before, rest_after = (
        np.flatnonzero(side <= side.min() + _REST_FRACTION * distances[turn])[0]
        for side in (distances[turn::-1], distances[turn:])
    )
    start, middle, end = bones.times[[turn - rest_before, turn, turn + rest_after]].tolist()
    return (Repetition(1, start, middle, end, "", None),)
