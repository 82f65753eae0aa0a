"""Finds how much of a reference an attempt performs."""

import numpy as np

from kinetrace.analysis.scoring.alignment import TimeWarp
from kinetrace.analysis.scoring.bones import BoneDirections, is_seen
from kinetrace.analysis.scoring.dtw import pose_distances
from kinetrace.analysis.scoring.movement.grading import BACK_BONES, BONE_WEIGHTS, TURN_PER_RISE
from kinetrace.analysis.scoring.movement.repetition_alignment import typical_repetitions
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.similarity import motion_magnitude, stillness

_STEP_S = 0.1
_MAX_ROWS = 1500
_PHRASE_ROWS = 3  # Two moments are alike if their poses are, and those this many rows before or after.
_ALIKE_FRACTION = 0.35  # Of the mean distance between the reference's poses.
_MIN_PHRASE_SIZE = 0.5  # A phrase stands for a like one only if it has this fraction of that one's movement.


def covered_fraction(warps: list[TimeWarp], reference: BoneDirections) -> float:
    """The fraction of the reference's total movement that the warps pass through."""
    cumulative = np.cumsum(motion_magnitude(reference.directions)) + 1e-6 * np.arange(len(reference.times))
    covered = sum(np.ptp(np.interp(warp.reference_times, reference.times, cumulative)) for warp in warps)
    return min(float(covered / cumulative[-1]), 1.0) if cumulative[-1] else 1.0


def performed_fraction(warps: list[TimeWarp], routine: Routine) -> float:
    """The fraction of the reference's movement that the warps pass through, there or where it recurs.

    One squat or stride therefore stands for the others, but half of a dance does not stand for the other half.
    """
    exercise = routine.exercise
    bones = routine.bones.between(exercise[0].start_s, exercise[-1].end_s) if exercise else routine.bones
    step = max(_STEP_S, routine.bones.duration / _MAX_ROWS)
    poses = routine.bones.resample(step)
    weighted = _weighted_movement(poses, routine)
    movement = weighted * (poses.times >= bones.times[0]) * (poses.times <= bones.times[-1])
    if not movement.any() or stillness(poses.directions) > 0.5:
        return 1.0
    passed = np.zeros(len(poses.times), bool)
    for warp in warps:
        passed |= (poses.times >= warp.reference_times[0] - step) & (poses.times <= warp.reference_times[-1] + step)
    models = typical_repetitions(routine.bones, exercise)[0] if exercise else []
    if models and all(passed[(poses.times >= model.start_s) & (poses.times <= model.end_s)].all() for model in models):
        return 1.0
    if not passed.all():
        distances = pose_distances(poses)
        alike = distances < _ALIKE_FRACTION * (movement @ distances @ movement) / movement.sum() ** 2
        lag, sources = _PHRASE_ROWS, passed.copy()
        sizes = np.cumsum(weighted)[lag:] - np.cumsum(weighted)[:-lag]
        recurs = alike[:-lag, :-lag] & alike[lag:, lag:] & (sizes >= _MIN_PHRASE_SIZE * sizes[:, None])
        phrases = (recurs & sources[:-lag] & sources[lag:]).any(axis=1)
        passed[:-lag] |= phrases
        passed[lag:] |= phrases
    return float(movement @ passed / movement.sum())


def _weighted_movement(poses: BoneDirections, routine: Routine) -> np.ndarray:
    """(T,) the movement since the previous row as the rubric weighs it: by mass, and with the rise of the hips.

    Otherwise reaching for a bar would count for as much as pulling the whole body up to it.
    """
    seen = is_seen(poses.directions)
    turns = np.linalg.norm(np.diff(poses.directions, axis=0), axis=-1) * (seen[1:] & seen[:-1])
    samples = routine.measurement.at(poses.times)
    drift = np.linalg.norm(np.diff(samples.height_drift, axis=0), axis=-1)
    rises = np.nan_to_num(np.abs(np.diff(samples.heights)) - drift).clip(0)
    turns[:, BACK_BONES] = np.maximum(turns[:, BACK_BONES], TURN_PER_RISE * rises[:, None])
    return np.concatenate([[0], turns @ BONE_WEIGHTS])
