"""Timing, apart from shape: how the warp that puts two performances in step departs from one steady tempo."""

import numpy as np

from kinetrace.analysis.alignment import Pass
from kinetrace.analysis.bones import Pointing
from kinetrace.analysis.likeness import stirring
from kinetrace.analysis.score import FULL_MARKS, Timing
from kinetrace.core.options import Rubric

_STEP_S, _BEAT_S = 0.1, 1.0


def timing(passes: list[Pass], reference: Pointing, rubric: Rubric) -> Timing | None:
    """Each moment counts by how much the reference moves then: where it is still, any warp fits."""
    samples = [_samples(one, reference) for one in passes if np.ptp(one.reference_times) > 2 * _STEP_S]
    if not samples:
        return None
    ours, theirs, paces, weights = np.concatenate(samples, axis=1)
    pace = (weights * ours) @ theirs / ((weights * theirs) @ theirs)  # our seconds for each of theirs
    unevenness = np.average(np.abs(np.log(np.maximum(paces, 1e-3) / pace)), weights=weights)
    error = np.average(np.abs(ours - pace * theirs), weights=weights)
    return Timing(float(FULL_MARKS[rubric] * max(1 - unevenness, 0)), float(1 / pace), float(error))


def _samples(one: Pass, reference: Pointing) -> np.ndarray:
    """(4, N): our times and theirs, about their means; the pace over the beat around each; and weights."""
    theirs = np.arange(one.reference_times[0], one.reference_times[-1], _STEP_S)
    early, late = (theirs + _BEAT_S * np.array([[-0.5], [0.5]])).clip(theirs[0], theirs[-1])
    ours, before, after = (np.interp(at, one.reference_times, one.times) for at in (theirs, early, late))
    weights = stirring(reference.at(theirs)) + 1e-6
    centred = [times - np.average(times, weights=weights) for times in (ours, theirs)]
    return np.stack([*centred, (after - before) / (late - early), weights])
