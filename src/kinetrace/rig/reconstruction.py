"""Reconstructs each person's 3D keypoints from the 2D tracks of calibrated, synchronised views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.pose2d.prominence import measure_prominence
from kinetrace.rig.association.config import DEFAULT_ASSOCIATION, AssociationConfig
from kinetrace.rig.association.detections import collect_detections
from kinetrace.rig.association.reprojection import ReprojectionSample, remove_ghosts
from kinetrace.rig.association.tracking import assign_detections, track_people
from kinetrace.rig.person import TriangulatedPerson, triangulate_person
from kinetrace.rig.view import CameraView

_MIN_INLIER_RATIO = 0.65  # in at least two views
_MAX_ERROR_RATIO = 15  # a view's error over the best view's; it catches a bad camera that could not be outvoted


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """The triangulated people, and how well each camera fits them.

    Attributes:
        people: sorted by their total size in all views, largest first.
        errors_px, errors: (C,) the median reprojection error, in pixels and in world units at the person; NaN if none.
        inlier_ratios: (C,) the fraction of a view's confident keypoints, of the people whom it should show, that agree
            with the other views; 0 if it has none.
        dropped: the indices of the views that were left out of the triangulation.
    """

    people: tuple[TriangulatedPerson, ...]
    errors_px: np.ndarray
    errors: np.ndarray
    inlier_ratios: np.ndarray
    dropped: tuple[int, ...] = ()

    @property
    def is_consistent(self) -> bool:
        """Whether the views that were kept agree on somebody. If not, the calibration or the offsets are wrong."""
        inlier_ratios, errors = (np.delete(values, self.dropped) for values in (self.inlier_ratios, self.errors))
        conflicting = (errors > _MAX_ERROR_RATIO * np.fmin.reduce(self.errors)).any()
        return bool(self.people and np.sort(inlier_ratios)[-2] >= _MIN_INLIER_RATIO and not conflicting)


def reconstruct(views: Sequence[CameraView], config: AssociationConfig = DEFAULT_ASSOCIATION) -> Reconstruction:
    """Associates people across views and time, and triangulates them at the first view's frames.

    The result is in the cameras' world frame, whatever its axes and unit of length. Bad cameras are dropped one at a
    time, as long as more than half remain.
    """
    detections, usable = collect_detections(views, config), np.ones(len(views), bool)
    while True:
        tracks = remove_ghosts(views, detections, track_people(detections, usable, config), usable, config)
        dropped = tuple(np.flatnonzero(~usable).tolist())
        if not tracks:
            unknown = np.full(len(views), np.nan)
            return Reconstruction((), unknown, unknown, np.zeros(len(views)), dropped)
        sample = ReprojectionSample.from_tracks(views, detections, tracks, config)
        bad_camera = sample.find_bad_camera(views, usable, config) if 2 * (len(dropped) + 1) < len(views) else None
        if bad_camera is None:
            break
        usable[bad_camera] = False
    people = [
        triangulate_person(views, detections, frames, members, track.stature, usable)
        for track, (frames, members) in zip(tracks, assign_detections(detections, tracks, config), strict=True)
    ]
    people.sort(key=lambda person: -sum(map(measure_prominence, person.views)))
    return Reconstruction(tuple(people), *sample.camera_errors(views), dropped)
