"""Two cameras may each see a bystander of their own, whose rays roughly meet. That is nobody."""

from collections.abc import Sequence

import numpy as np

from kinetrace.rig.association.cross_view import middle_of
from kinetrace.rig.association.detections import RayDetections, row_medians
from kinetrace.rig.association.residuals import in_picture, residuals, spread
from kinetrace.rig.association.tracking import Track3D
from kinetrace.rig.view import CameraView

_MOST_INSTANTS = 30
_CONFIRMED = 0.3  # of the instants
_IF_MISSED, _OTHERWISE = 1.7, 3.2  # times the best person's error
_LEAST_NOISE, _ORDINARY = 0.007, 0.025  # statures


def without_ghosts(
    sights: Sequence[CameraView], detections: RayDetections, trails: list[Track3D], usable: np.ndarray
) -> list[Track3D]:
    """Everyone must fit about as well as the person who fits best, above all if a third view looks and sees nobody."""
    samples = [trail.groups.take(spread(len(trail.instants), _MOST_INSTANTS)) for trail in trails]
    errors = np.array([row_medians(residuals(detections, one, one.members >= 0)[2].ravel()) for one in samples])
    confirmed = np.array([np.mean((one.members >= 0).sum(axis=1) > 2) >= _CONFIRMED for one in samples], bool)
    # Two views that stand close together agree better than a rig does, so alone they set no high standard.
    best = np.fmin.reduce(np.maximum(errors, np.where(confirmed, _LEAST_NOISE, 2 * _LEAST_NOISE)), initial=np.inf)
    kept, most_seen = [], max(trails, key=lambda trail: np.count_nonzero(trail.groups.members >= 0), default=None)
    for trail, sample, error, sure in zip(trails, samples, errors, confirmed, strict=True):
        missed = (in_picture(sights, middle_of(sample.poses)) & usable & (sample.members < 0)).any(axis=1).mean() > 0.5
        limit = best * _IF_MISSED if missed and not sure else max(best * _OTHERWISE, _ORDINARY)
        if error <= limit or (sure and trail is most_seen):
            kept.append(trail)
    return kept
