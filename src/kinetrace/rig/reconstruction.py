"""From the 2D tracks of calibrated, synchronised views to each person's keypoints in 3D."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.rig.agreement import Audit
from kinetrace.rig.detections import detections_of
from kinetrace.rig.following import follow, with_lone_views
from kinetrace.rig.ghosts import without_ghosts
from kinetrace.rig.sight import Sight
from kinetrace.rig.triangulated import Triangulated, triangulated

__all__ = ["Reconstruction", "Triangulated", "reconstruct"]


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Attributes:
    people: the most seen first.
    errors_px, errors: (C,) median reprojection error, in pixels and in world units at the person; NaN if none.
    agreement: (C,) the share of a view's confident keypoints, of people whom it should see, that agree with the
        other views; 0 if it has none.
    dropped: the views that were left out of the 3D.
    """

    people: tuple[Triangulated, ...]
    errors_px: np.ndarray
    errors: np.ndarray
    agreement: np.ndarray
    dropped: tuple[int, ...] = ()


def reconstruct(sights: Sequence[Sight]) -> Reconstruction:
    """On the first view's frames, in the cameras' world, whatever its axes and its unit of length."""
    detections, usable = detections_of(sights), np.ones(len(sights), bool)
    while True:
        trails = without_ghosts(sights, detections, follow(detections, usable), usable)
        dropped = tuple(np.flatnonzero(~usable).tolist())
        if not trails:
            unknown = np.full(len(sights), np.nan)
            return Reconstruction((), unknown, unknown, np.zeros(len(sights)), dropped)
        audit = Audit.of(sights, detections, trails)
        bad = audit.bad_camera(sights, usable) if 2 * (len(dropped) + 1) < len(sights) else None
        if bad is None:
            break
        usable[bad] = False
    people = [
        triangulated(sights, detections, *seen, trail.stature, usable)
        for trail, seen in zip(trails, with_lone_views(detections, trails), strict=True)
    ]
    people.sort(key=lambda person: -sum(view.box_heights.sum() for view in person.views))
    return Reconstruction(tuple(people), *audit.figures(sights), dropped)
