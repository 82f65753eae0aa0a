"""Compares estimated angles and their standard deviations with truth, and fits `body.uncertainty.ErrorModel`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from benchmarks.support.rendered_video import RenderedScene
from kinetrace.body.uncertainty import ErrorModel, Sightlines, angle_sd
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError

_COVERAGE = 0.95  # of the errors, within two standard deviations
_DEGREES_OF_FREEDOM = 4  # of Student's t, since swapped or hidden limbs give the errors heavy tails
_SHRINKAGE = 1e-4  # towards the start, for each logarithm: the scenes are too few to determine every constant
_START = ErrorModel((5.0,) * 9, (10.0,) * 9, 1.5, 2.5, 0.0, 0.02)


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


def describe_calibration(errors: np.ndarray, sd: np.ndarray) -> str:
    """The two figures by which standard deviations are judged, over the values that have both."""
    known = np.isfinite(errors + sd)
    errors, sd = np.abs(errors[known]), sd[known]
    return f"truth within 2 SD {np.mean(errors <= 2 * sd):.1%}, mean SD {sd.mean():.1f} = {sd.mean() / errors.mean():.2f} x the error"


def fit_error_model(estimates: Sequence[AngleErrors], pelvic_tilt_deg: float) -> ErrorModel:
    """Maximises a robust likelihood of the errors, and then scales the SDs until they cover `_COVERAGE` of them."""
    errors = np.concatenate([estimate.errors for estimate in estimates])
    known, kinds = np.isfinite(errors), len(_START.image_deg)
    start = np.log([*_START.image_deg, *_START.prior_deg, _START.filled_factor, _START.floor_deg, _START.timing_s])

    def model_of(logarithms: np.ndarray, scale: float = 1.0) -> ErrorModel:
        *bones, filled_factor, floor, timing = np.exp(logarithms).tolist()
        image, prior = (tuple(round(scale * value, 9) for value in part) for part in (bones[:kinds], bones[kinds:]))
        return ErrorModel(image, prior, filled_factor, scale * floor, pelvic_tilt_deg, scale * timing)

    def sd_of(model: ErrorModel) -> np.ndarray:
        return np.concatenate([estimate.sd(model) for estimate in estimates])[known]
    raise NotImplementedError
