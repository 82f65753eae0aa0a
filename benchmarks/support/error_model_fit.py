"""Compares estimated angles and their standard deviations with truth, and fits `body.uncertainty.ErrorModel`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.support.rendered_video import RenderedScene
from kinetrace.body.uncertainty import UNSIDED_NAMES, ErrorModel, Sightlines, angle_sd
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError

# Swapped or hidden limbs give the errors heavy tails. Two SDs are defined as the half-width that holds 95 % of them.
_T_DEGREES, _T_QUANTILE = 4, 2.776
_SHRINKAGE = 2e-3  # of each logarithm towards its start, since the scenes are too few to determine every constant
_ITERATIONS = 8
_SHARED_START, _ANGLE_START = (5.0, 6.0, 8.0, 1.5), (0.7, 0.5, 3.0)  # in the order of the fields


@dataclass(frozen=True, eq=False)
class AngleErrors:
    """One estimate of a scene. `errors` is (T, A) degrees, and NaN where the estimate or the truth has no value."""

    person: Person
    sightlines: Sightlines
    errors: np.ndarray

    def sd(self, model: ErrorModel) -> np.ndarray:
        return angle_sd(self.person.motion, self.person.angles.degrees, self.sightlines, model)


def angle_errors(scene: RenderedScene) -> tuple[list[AngleErrors], list[AngleErrors]]:
    """The errors from each view alone, and from both. There is no entry where nobody is found, or fusing is refused."""
    single = [(scene.capture(view), scene.true_angles(camera)) for view, camera in enumerate(scene.cameras)]
    try:
        fused = [(scene.fuse(), scene.true_angles())]
    except InputError:
        fused = []
    results: tuple[list[AngleErrors], list[AngleErrors]] = [], []
    for result, estimates in zip(results, (single, fused), strict=True):
        for capture, truth in estimates:
            for person in capture.people:
                errors = (person.angles.degrees - truth[person.motion.frames] + 180) % 360 - 180
                result.append(AngleErrors(person, Sightlines.of(person, capture.views), errors))
    return results


def describe_calibration(errors: np.ndarray, sd: np.ndarray, weights: np.ndarray | None = None) -> str:
    """The two figures by which standard deviations are judged, over the values that have both."""
    known = np.isfinite(errors + sd)
    values = np.stack([np.abs(errors), sd, np.abs(errors) <= 2 * sd])[:, known]
    error, mean_sd, covered = np.average(values, axis=1, weights=None if weights is None else weights[known])
    return f"truth within 2 SD for {covered:.1%}; mean SD {mean_sd:.1f}, which is {mean_sd / error:.2f} times the error"


def fit_error_model(estimates: Sequence[AngleErrors], pelvic_tilt_deg: float) -> ErrorModel:
    """Maximises the likelihood of the errors under Student's t, by Fisher scoring on the constants' logarithms."""
    errors = np.concatenate([estimate.errors for estimate in estimates])
    known, names = np.isfinite(errors), list(dict.fromkeys(UNSIDED_NAMES))
    own_angle, shared = np.equal.outer(UNSIDED_NAMES, names)[known.nonzero()[1]], len(_SHARED_START)

    def model_of(values: list[float]) -> ErrorModel:
        by_angle = {name: tuple(values[shared + index :: len(names)]) for index, name in enumerate(names)}
        return ErrorModel(*values[:shared], pelvic_tilt_deg, by_angle)

    def log_sd(logarithms: np.ndarray) -> np.ndarray:
        model = model_of(np.exp(logarithms).tolist())
        return np.log(np.concatenate([estimate.sd(model) for estimate in estimates])[known])

    start = np.log([*_SHARED_START, *np.repeat(_ANGLE_START, len(names))])
    logarithms, identity = start, np.eye(len(start))
    # An angle depends on no other angle's constants, so one step differentiates the same constant of them all.
    steps = [*identity[:shared], *identity[shared:].reshape(len(_ANGLE_START), len(names), -1).sum(axis=1)]
    for _ in range(_ITERATIONS):
        current = log_sd(logarithms)
        slopes = [(log_sd(logarithms + 1e-3 * step) - current)[:, None] / 1e-3 for step in steps]
        jacobian = np.hstack([*slopes[:shared], *(slope * own_angle for slope in slopes[shared:])])
        squares = (errors[known] * _T_QUANTILE / (2 * np.exp(current))) ** 2
        scores = (_T_DEGREES + 1) * squares / (_T_DEGREES + squares) - 1
        information = 2 * _T_DEGREES / (_T_DEGREES + 3) * jacobian.T @ jacobian / len(scores) + _SHRINKAGE * identity
        gradient = scores @ jacobian / len(scores) - _SHRINKAGE * (logarithms - start)
        logarithms = logarithms + np.linalg.solve(information, gradient).clip(-0.7, 0.7)
    return model_of([float(f"{value:.2g}") for value in np.exp(logarithms)])
