"""How well each camera agrees with the others, and which one, if any, is to be left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.rig.association.cross_view import PoseGroups, assigned, middle_of, misfits
from kinetrace.rig.association.detections import RayDetections, row_medians
from kinetrace.rig.association.residuals import confident, in_picture, residuals, spread
from kinetrace.rig.association.tracking import Track3D
from kinetrace.rig.triangulation import INLIER_THRESHOLD_STATURES
from kinetrace.rig.view import CameraView

_MOST_INSTANTS = 120
_FAR = 3.0  # statures, at which a detection is no nearer to a person than any other
_SUSPECTS = 3
_BAD, _TIMES_WORSE = 0.042, 2.2  # statures by which a bad camera misses, and how many times the others' error that is
_WORST_SHARE = 75  # the percentile compared: a camera that is out of step is right about whatever holds still
_UNHEARD = 0.2  # of the others' agreement
_LIMBS = len(LIMB_JOINTS)


@dataclass(frozen=True, eq=False)
class ReprojectionSample:
    """The people at some instants, each with the detection that a view has of them, whether or not it agrees.

    Attributes:
        groups: also has the nearest spare detection of each view that should see the person.
        matched: (G, C) which of those were matched in the first place.
        people: (G,) whose trail each is from.
        strays: (C,) confident keypoints of tracks that show someone at other times, and matched nobody here.
    """

    detections: RayDetections
    groups: PoseGroups
    matched: np.ndarray
    people: np.ndarray
    strays: np.ndarray

    @classmethod
    def of(cls, sights: Sequence[CameraView], detections: RayDetections, trails: list[Track3D]) -> "ReprojectionSample":
        groups = PoseGroups.join([trail.groups for trail in trails])
        instants = np.concatenate([trail.instants for trail in trails])
        spare = np.ones(len(detections.instants), bool)
        spare[groups.members[groups.members >= 0]] = False
        known = np.isin(detections.tracks, detections.tracks[~spare])
        busy = np.unique(detections.instants[known])
        sample = busy[spread(len(busy), _MOST_INSTANTS)]
        chosen = np.isin(instants, sample)
        groups, instants, strays = groups.take(chosen), instants[chosen], np.zeros(len(sights))
        matched, wanted = groups.members >= 0, in_picture(sights, middle_of(groups.poses)) & (groups.members < 0)
        for instant in sample:
            rows = np.arange(*np.searchsorted(detections.instants, [instant, instant + 1]))
            rows, here = rows[spare[rows]], np.flatnonzero(instants == instant)
            if len(rows) and wanted[here].any():
                costs = misfits(detections, rows, groups.poses[here], groups.statures[here], _FAR)[0]
                nearest = assigned(
                    detections, rows, np.where(wanted[here][:, detections.views[rows]], costs, np.inf), np.inf
                )
                groups.members[here] = np.maximum(groups.members[here], nearest)
            elif not len(here) and len(set(detections.views[rows].tolist())) > 1:
                rows = rows[known[rows]]
                np.add.at(strays, detections.views[rows], confident(detections.weights[rows, :_LIMBS]).sum(axis=1))
        people = np.repeat(np.arange(len(trails)), [len(trail.instants) for trail in trails])[chosen]
        return cls(detections, groups, matched, people, strays)

    def figures(self, sights: Sequence[CameraView]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(C,) median errors in pixels and in world units, and shares of agreement."""
        points, misses, surprises = residuals(self.detections, self.groups, self.matched)
        depths = np.stack([sight.camera.world_to_camera(points)[..., 2] for sight in sights], axis=-1)
        pixels = misses / np.maximum(np.abs(depths), 1e-12) * [sight.camera.matrix[0, 0] for sight in sights]
        sightings = np.count_nonzero(~np.isnan(misses), axis=(0, 1)) + self.strays
        return (
            _by_view(pixels),
            _by_view(misses),
            (surprises < INLIER_THRESHOLD_STATURES).sum(axis=(0, 1)) / np.maximum(sightings, 1),
        )

    def bad_camera(self, sights: Sequence[CameraView], usable: np.ndarray) -> int | None:
        """The view without which the rest agree, and which is far from what they agree on."""
        views = np.arange(len(usable))
        looking = np.flatnonzero(usable & np.isin(views, self.detections.views))
        if len(looking) < 3:
            return None
        agreement, trials = self.figures(sights)[2], []
        suspects = looking[np.argsort(agreement[looking], kind="stable")].tolist()
        unheard = _UNHEARD * np.median(agreement[suspects[1:]])
        for view in suspects[:_SUSPECTS]:
            others = (self.groups.members >= 0) & usable & (views != view)
            surprises = residuals(self.detections, self.groups, others)[2]
            rest = surprises[others[:, None] & ~np.isnan(surprises)]
            if len(rest) and (usual := np.percentile(rest, _WORST_SHARE)) < 2 * INLIER_THRESHOLD_STATURES:
                far = self._least_miss(surprises[..., view]) > max(_BAD, _TIMES_WORSE * usual)
                trials.append(
                    (np.minimum(rest, 2 * INLIER_THRESHOLD_STATURES).mean(), view, far or agreement[view] < unheard)
                )
        # Among three, a good camera is far from the other two as well, if one of them is bad.
        if trials and min(trials)[2]:
            return min(trials)[1]
        return suspects[0] if agreement[suspects[0]] < unheard else None

    def _least_miss(self, misses: np.ndarray) -> float:
        """Of one view's (G, J) misses. A bad camera is wrong about everyone whom it often sees."""
        by_person = [misses[(self.people == person)[:, None] & ~np.isnan(misses)] for person in np.unique(self.people)]
        most = max(map(len, by_person), default=0)
        return min((float(np.percentile(one, _WORST_SHARE)) for one in by_person if 2 * len(one) > most), default=0.0)


def _by_view(values: np.ndarray) -> np.ndarray:
    views = values.shape[-1]
    return row_medians(values.reshape(-1, views).T) if values.size else np.full(views, np.nan)
