"""From the 2D tracks of calibrated, synchronised views to each person's keypoints in 3D."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.rig.association.detections import detections_of
from kinetrace.rig.association.ghosts import without_ghosts
from kinetrace.rig.association.reprojection import ReprojectionSample
from kinetrace.rig.association.tracking import follow, with_lone_views
from kinetrace.rig.person import TriangulatedPerson, triangulate_person
from kinetrace.rig.view import CameraView

__all__ = ["Reconstruction", "TriangulatedPerson", "reconstruct"]


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Attributes:
    people: the most seen first.
    errors_px, errors: (C,) median reprojection error, in pixels and in world units at the person; NaN if none.
    inlier_ratios: (C,) the share of a view's confident keypoints, of people whom it should see, that agree with the
        other views; 0 if it has none.
    dropped: the views that were left out of the 3D.
    """

    people: tuple[TriangulatedPerson, ...]
    errors_px: np.ndarray
    errors: np.ndarray
    inlier_ratios: np.ndarray
    dropped: tuple[int, ...] = ()


def reconstruct(sights: Sequence[CameraView]) -> Reconstruction:
    """On the first view's frames, in the cameras' world, whatever its axes and its unit of length."""
    detections, usable = detections_of(sights), np.ones(len(sights), bool)
    while True:
        trails = without_ghosts(sights, detections, follow(detections, usable), usable)
        dropped = tuple(np.flatnonzero(~usable).tolist())
        if not trails:
            unknown = np.full(len(sights), np.nan)
            return Reconstruction((), unknown, unknown, np.zeros(len(sights)), dropped)
        audit = ReprojectionSample.of(sights, detections, trails)
        bad = audit.bad_camera(sights, usable) if 2 * (len(dropped) + 1) < len(sights) else None
        if bad is None:
            break
        usable[bad] = False
    people = [
        triangulate_person(sights, detections, *seen, trail.stature, usable)
        for trail, seen in zip(trails, with_lone_views(detections, trails), strict=True)
    ]
    people.sort(key=lambda person: -sum(view.box_heights.sum() for view in person.views))
    return Reconstruction(tuple(people), *audit.figures(sights), dropped)
