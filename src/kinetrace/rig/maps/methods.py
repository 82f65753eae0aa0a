"""The heatmap methods by name, and a whole take through one of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np

from kinetrace.body import feet
from kinetrace.body.fit import fit_body
from kinetrace.body.observations import Observation, Orientation, Points2D, Points3D
from kinetrace.body.seen import Seen
from kinetrace.body.sensed import SensedFit, with_sensed
from kinetrace.core.maps import Maps
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Fusion, Progress, no_progress, usable_cores
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.rig.maps.instants import IN_BODY, Instant, Instants
from kinetrace.rig.maps.orn import Orn
from kinetrace.rig.maps.pictorial import Pictorial
from kinetrace.rig.maps.stack import JOINTS

ORNS = {"orn": Orn(first=1), "orn+": Orn(), "same-orn": Orn(first=1, same_view=True), "same-orn+": Orn(same_view=True)}
PICTORIALS = {"psm": Pictorial(0, 0.15, oriented=False), "orpsm": Pictorial(0, 0.15), "orpsm+": Pictorial()}
_FOUND, _FOLLOWS = 0.03, 0.1  # metres of error in a joint that a pictorial model found, and in one beyond those
_BLOCK = 8  # frames a core, which are all that is held of the maps

# Gives, for these of a person's views, the 2D model's maps at each of their rows.
RealMaps = Callable[[list[int]], Iterable[Sequence[Maps | None]]]
A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class Method:
    """Either step may be left out. With no pictorial model, the fused maps' peaks go to the fit with sensors.

    With `second_search`, the pictorial model also starts from the cameras' own fit; the published one does not.
    """

    orn: Orn | None = None
    pictorial: Pictorial | None = None
    second_search: bool = False

    @classmethod
    def named(cls, fusion: Fusion) -> "Method":
        names = fusion.split(",")
        return cls(ORNS.get(names[0]), PICTORIALS.get(names[-1]), names[-1] in PICTORIALS)

    @property
    def needs_sensors(self) -> bool:
        return self.orn is not None or (self.pictorial is not None and self.pictorial.oriented)

    def __call__(self, instant: Instant) -> np.ndarray:
        """The pictorial model's (J, 3) joints; with none, the (C, J, 3) pixels and height of each peak."""
        stack = self.orn(instant.stack, instant.limbs) if self.orn else instant.stack
        if self.pictorial:
            rival = instant.pose if self.second_search else None
            return self.pictorial(stack, instant.pose[0], instant.lengths, instant.limbs, rival)
        return np.dstack(stack.peaks())

    def fitted(
        self, seen: Seen, turned: Sequence[Orientation], real: RealMaps | None = None, progress: Progress = no_progress
    ) -> Motion:
        """Has a row for each of `seen.motion`'s."""
        instants, count, found = Instants(seen, turned), len(seen.motion.times), []
        method = replace(self, orn=self.orn and self.orn.reaching(instants.reach))
        maps = real(instants.views) if real else [None] * count
        for result in on_all_cores(lambda pair: method(instants.at(*pair)), enumerate(maps)):
            found.append(result)
            progress("Fusing heatmaps", len(found), count)
        if self.pictorial:
            return _on_joints(seen, np.array(found), turned, self.needs_sensors)
        return SensedFit(_with_peaks(seen, instants.views, np.array(found)), turned).finished(turned)


def on_all_cores(work: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """In order, and without reading far ahead."""
    pending = iter(items)
    with ThreadPoolExecutor(usable_cores()) as pool:
        while block := list(islice(pending, _BLOCK * usable_cores())):
            yield from pool.map(work, block)


def _with_peaks(seen: Seen, views: list[int], peaks: np.ndarray) -> Seen:
    """With (T, C, J, 3) peaks in place of the limbs' keypoints."""
    changed, ours, theirs = list(seen.views), BODY.indices(LIMB_JOINTS), JOINTS.indices(LIMB_JOINTS)
    for n, own in zip(views, peaks[:, :, theirs].swapaxes(0, 1), strict=True):
        camera, pixels, weights = seen.views[n].camera, seen.views[n].pixels.copy(), seen.views[n].weights.copy()
        pixels[:, ours] = camera.undistorted(own[..., :2])
        weights[:, ours] = own[..., 2] ** 2 * ~np.isnan(pixels[:, ours, 0])
        changed[n] = Points2D(camera, pixels, weights)
    return replace(seen, views=tuple(changed))


def _on_joints(seen: Seen, joints: np.ndarray, turned: Sequence[Orientation], pointed: bool) -> Motion:
    """The rigid body on a pictorial model's (T, J, 3) joints. Unless it `pointed` limbs, sensors add only twists."""
    positions, weights = seen.whole.copy(), np.full(seen.whole.shape[:2], _FOLLOWS**-2)
    positions[:, IN_BODY], weights[:, IN_BODY] = joints, _FOUND**-2
    for joint, parent in enumerate(BODY.parents):
        if joint not in IN_BODY:
            positions[:, joint] += positions[:, parent] - seen.whole[:, parent]
    states = with_sensed(seen.motion.states, turned) if pointed else seen.motion.states
    observations: list[Observation] = [Points3D(positions, weights), *([seen.tilt] if seen.tilt else [])]
    observations += [replace(one, swing=one.swing * pointed) for one in turned]
    footing = feet.find_footing(positions, seen.motion.times, states != State.UNSEEN)
    return fit_body(replace(seen.motion, positions=positions, states=states), seen.skeleton[0], observations, footing)
