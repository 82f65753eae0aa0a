"""The heatmap methods by name, and a whole take through one of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np

from kinetrace.body.ik import foot_contacts
from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.fit import fit_body
from kinetrace.body.ik.imu_fit import ImuFit, add_sensed_joints
from kinetrace.body.ik.observations import Observation, Orientation, Points2D, Points3D
from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Fusion, Progress, no_progress, usable_cores
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.rig.maps.frames import BODY_INDICES, HeatmapFrame, HeatmapFrameBuilder
from kinetrace.rig.maps.orn import Orn
from kinetrace.rig.maps.pictorial import Pictorial
from kinetrace.rig.maps.stack import JOINTS

ORNS = {"orn": Orn(first=1), "orn+": Orn(), "same-orn": Orn(first=1, same_view=True), "same-orn+": Orn(same_view=True)}
PICTORIALS = {"psm": Pictorial(0, 0.15, oriented=False), "orpsm": Pictorial(0, 0.15), "orpsm+": Pictorial()}
_FOUND, _FOLLOWS = 0.03, 0.1  # metres of error in a joint that a pictorial model found, and in one beyond those
_BLOCK = 8  # frames a core, which are all that is held of the maps

# Gives, for these of a person's views, the 2D model's maps at each of their rows.
HeatmapSource = Callable[[list[int]], Iterable[Sequence[JointHeatmaps | None]]]
A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class HeatmapMethod:
    """Either step may be left out. With no pictorial model, the fused maps' peaks go to the fit with sensors.

    With `second_search`, the pictorial model also starts from the cameras' own fit; the published one does not.
    """

    orn: Orn | None = None
    pictorial: Pictorial | None = None
    second_search: bool = False

    @classmethod
    def from_name(cls, fusion: Fusion) -> "HeatmapMethod":
        names = fusion.split(",")
        return cls(ORNS.get(names[0]), PICTORIALS.get(names[-1]), names[-1] in PICTORIALS)

    @property
    def needs_sensors(self) -> bool:
        return self.orn is not None or (self.pictorial is not None and self.pictorial.oriented)

    def __call__(self, instant: HeatmapFrame) -> np.ndarray:
        """The pictorial model's (J, 3) joints; with none, the (C, J, 3) pixels and height of each peak."""
        stack = self.orn(instant.stack, instant.limbs) if self.orn else instant.stack
        if self.pictorial:
            rival = instant.pose if self.second_search else None
            return self.pictorial(stack, instant.pose[0], instant.lengths, instant.limbs, rival)
        return np.dstack(stack.peaks())

    def fit(
        self,
        seen: BodyFit,
        turned: Sequence[Orientation],
        real: HeatmapSource | None = None,
        progress: Progress = no_progress,
    ) -> Motion:
        """Has a row for each of `seen.motion`'s."""
        instants, count, found = HeatmapFrameBuilder(seen, turned), len(seen.motion.times), []
        method = replace(self, orn=self.orn and self.orn.with_max_depth(instants.max_depth))
        maps = real(instants.views) if real else [None] * count
        for result in parallel_map(lambda pair: method(instants.build(*pair)), enumerate(maps)):
            found.append(result)
            progress("Fusing heatmaps", len(found), count)
        if self.pictorial:
            return _on_joints(seen, np.array(found), turned, self.needs_sensors)
        return ImuFit(_with_peaks(seen, instants.views, np.array(found)), turned).finish(turned)


def parallel_map(work: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """In order, and without reading far ahead."""
    pending = iter(items)
    with ThreadPoolExecutor(usable_cores()) as pool:
        while block := list(islice(pending, _BLOCK * usable_cores())):
            yield from pool.map(work, block)


def _with_peaks(seen: BodyFit, views: list[int], peaks: np.ndarray) -> BodyFit:
    """With (T, C, J, 3) peaks in place of the limbs' keypoints."""
    changed, ours, theirs = list(seen.views), BODY.indices(LIMB_JOINTS), JOINTS.indices(LIMB_JOINTS)
    for n, own in zip(views, peaks[:, :, theirs].swapaxes(0, 1), strict=True):
        camera, pixels, weights = seen.views[n].camera, seen.views[n].pixels.copy(), seen.views[n].weights.copy()
        pixels[:, ours] = camera.undistort(own[..., :2])
        weights[:, ours] = own[..., 2] ** 2 * ~np.isnan(pixels[:, ours, 0])
        changed[n] = Points2D(camera, pixels, weights)
    return replace(seen, views=tuple(changed))


def _on_joints(seen: BodyFit, joints: np.ndarray, turned: Sequence[Orientation], pointed: bool) -> Motion:
    """The rigid body on a pictorial model's (T, J, 3) joints. Unless it `pointed` limbs, sensors add only twists."""
    positions, weights = seen.all_positions.copy(), np.full(seen.all_positions.shape[:2], _FOLLOWS**-2)
    positions[:, BODY_INDICES], weights[:, BODY_INDICES] = joints, _FOUND**-2
    for joint, parent in enumerate(BODY.parents):
        if joint not in BODY_INDICES:
            positions[:, joint] += positions[:, parent] - seen.all_positions[:, parent]
    states = add_sensed_joints(seen.motion.states, turned) if pointed else seen.motion.states
    observations: list[Observation] = [Points3D(positions, weights), *([seen.pelvis_tilt] if seen.pelvis_tilt else [])]
    observations += [replace(one, swing_weights=one.swing_weights * pointed) for one in turned]
    footing = foot_contacts.detect_foot_contacts(positions, seen.motion.times, states != State.UNSEEN)
    return fit_body(replace(seen.motion, positions=positions, states=states), seen.skeleton[0], observations, footing)
