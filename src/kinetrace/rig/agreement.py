"""How well each camera agrees with the others, and which one, if any, is to be left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.core.keypoints import CONFIDENT
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.rig.detections import MAIN, Detections, row_medians
from kinetrace.rig.following import Trail
from kinetrace.rig.grouping import Groups, assigned, middle_of, misfits
from kinetrace.rig.sight import Sight
from kinetrace.rig.triangulation import TOLERANCE, intersect, twins

_MOST_INSTANTS = 120
_FAR = 3.0  # statures, at which a detection is no nearer to a person than any other
_SUSPECTS = 3
_BAD, _TIMES_WORSE = 0.04, 2.5  # statures by which a bad camera misses, and how many times the others' error that is
_WORST_SHARE = 75  # the percentile compared: a camera that is out of step is right about whatever holds still
_UNHEARD = 0.2  # of the others' agreement
_LIMBS = len(LIMB_JOINTS)


@dataclass(frozen=True, eq=False)
class Audit:
    """The people at some instants, each with the detection that a view has of them, whether or not it agrees.

    Attributes:
        groups: also has the nearest spare detection of each view that should see the person.
        matched: (G, C) which of those were matched in the first place.
        strays: (C,) confident keypoints of tracks that show someone at other times, and matched nobody here.
    """

    detections: Detections
    groups: Groups
    matched: np.ndarray
    strays: np.ndarray

    @classmethod
    def of(cls, sights: Sequence[Sight], detections: Detections, trails: list[Trail]) -> "Audit":
        groups = Groups.join([trail.groups for trail in trails])
        instants = np.concatenate([trail.instants for trail in trails])
        spare = np.ones(len(detections.instants), bool)
        spare[groups.members[groups.members >= 0]] = False
        known = np.isin(detections.tracks, detections.tracks[~spare])
        busy = np.unique(detections.instants[known])
        sample = busy[np.unique(np.linspace(0, len(busy) - 1, _MOST_INSTANTS).astype(int))]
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
                np.add.at(strays, detections.views[rows], _confident(detections.weights[rows, :_LIMBS]).sum(axis=1))
        return cls(detections, groups, matched, strays)

    def figures(self, sights: Sequence[Sight]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(C,) median errors in pixels and in world units, and shares of agreement."""
        points, misses = self._misses(self.matched)
        depths = np.stack([(points @ s.camera.rotation.T + s.camera.translation)[..., 2] for s in sights], axis=-1)
        pixels = misses / np.maximum(np.abs(depths), 1e-12) * [sight.camera.matrix[0, 0] for sight in sights]
        agreed = (misses < TOLERANCE * self.groups.statures[:, None, None]).sum(axis=(0, 1))
        weights = self.detections.of(self.groups.members, _LIMBS)[1]
        sightings = (_confident(weights) & ~np.isnan(points[..., :1])).sum(axis=(0, 1)) + self.strays
        errors_px, errors = (_by_view(values) for values in (pixels, misses))
        return errors_px, errors, agreed / np.maximum(sightings, 1)

    def bad_camera(self, sights: Sequence[Sight], usable: np.ndarray) -> int | None:
        """The view without which the rest agree, and which is far from what they agree on."""
        agreement = self.figures(sights)[2]
        looking = np.flatnonzero(usable & np.isin(np.arange(len(usable)), self.detections.views))
        if len(looking) < 3:
            return None
        sizes, present = self.groups.statures[:, None, None], (self.groups.members >= 0) & usable
        overall = self._misses(self.matched)[1] / sizes
        verdicts = []
        for view in sorted(looking.tolist(), key=lambda view: -_worst(overall[..., view]))[:_SUSPECTS]:
            others = present & (np.arange(len(usable)) != view)
            misses = self._misses(others)[1] / sizes
            count = np.maximum((misses * others[:, None] > 0).sum(axis=-1, keepdims=True), 2)
            # A point lies nearer to the rays that made it than the truth does, by what its 3 numbers absorb.
            rest = _worst(np.where(others[:, None], misses * np.sqrt(count / (count - 1.5)), np.nan))
            own = _worst(misses[..., view])
            unheard = agreement[view] < _UNHEARD * np.median(agreement[looking[looking != view]])
            if rest < 2 * TOLERANCE and (unheard or np.inf > own > max(_BAD, _TIMES_WORSE * rest)):
                verdicts.append((rest, view))
        return min(verdicts)[1] if verdicts else None

    def _misses(self, trusted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(G, J, 3) limb joints by (G, C) trusted views, and (G, J, C) how far every confident ray is from them."""
        origins, (rays, weights) = self.detections.origins, self.detections.of(self.groups.members, len(MAIN))
        found = intersect(origins, rays, weights * trusted[:, None], TOLERANCE * self.groups.statures, MAIN)
        arms = found.nearest[:, :, None] - origins
        straight, crossed = (np.linalg.norm(np.cross(at, rays), axis=-1) for at in (arms, arms[:, twins(MAIN)]))
        misses = np.where(found.swapped.any(axis=-1, keepdims=True), np.fmin(straight, crossed), straight)
        return found.nearest[:, :_LIMBS], np.where(_confident(weights), misses, np.nan)[:, :_LIMBS]


def in_picture(sights: Sequence[Sight], points: np.ndarray) -> np.ndarray:
    """(N, C) whether each camera has (N, 3) points in its picture."""
    shares = np.stack([sight.camera.project(points) / sight.camera.size for sight in sights], axis=1)
    return ((shares > 0) & (shares < 1)).all(axis=-1)


def _confident(weights: np.ndarray) -> np.ndarray:
    return weights >= CONFIDENT**2


def _by_view(values: np.ndarray) -> np.ndarray:
    views = values.shape[-1]
    return row_medians(values.reshape(-1, views).T) if values.size else np.full(views, np.nan)


def _worst(misses: np.ndarray) -> float:
    known = misses[~np.isnan(misses)]
    return float(np.percentile(known, _WORST_SHARE)) if len(known) else np.inf
