"""The heatmap methods by name, and the refit of a whole recording with one of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.fit import fit_body
from kinetrace.body.ik.foot_contacts import detect_foot_contacts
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
PICTORIALS = {
    "psm": Pictorial(0, 0.15, oriented=False),
    "psm+": Pictorial(oriented=False),
    "orpsm": Pictorial(0, 0.15),
    "orpsm+": Pictorial(),
}
# Of a joint that a pictorial model found, and of a joint that the model does not have.
_FOUND_SIGMA_M, _UNMODELLED_SIGMA_M = 0.03, 0.1
_FRAMES_PER_CORE = 8  # only this many frames' heatmaps are in memory at once

# Takes the indices of a person's views, and yields the 2D model's heatmaps in those views for each row of their fit.
HeatmapSource = Callable[[list[int]], Iterable[Sequence[JointHeatmaps | None]]]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class HeatmapMethod:
    """ORN followed by a pictorial model. Either step may be left out.

    With no pictorial model, the peaks of the fused maps replace the keypoints in the default fit with IMUs.

    Attributes:
        second_search: also starts the pictorial model from the camera-only fit, which the published method does not.
    """

    orn: Orn | None = None
    pictorial: Pictorial | None = None
    second_search: bool = False

    @classmethod
    def from_name(cls, fusion: Fusion, plain_search: bool = False) -> "HeatmapMethod":
        names = fusion.split(",")
        return cls(ORNS.get(names[0]), PICTORIALS.get(names[-1]), names[-1] in PICTORIALS and not plain_search)

    @property
    def needs_sensors(self) -> bool:
        return self.orn is not None or (self.pictorial is not None and self.pictorial.oriented)

    def __call__(self, frame: HeatmapFrame) -> np.ndarray:
        """The pictorial model's (J, 3) joints. With no such model, the (C, J, 3) x, y and height of each peak."""
        stack = self.orn(frame.stack, frame.limbs) if self.orn else frame.stack
        if self.pictorial:
            second_start = frame.pose if self.second_search else None
            return self.pictorial(stack, frame.pose[0], frame.lengths, frame.limbs, second_start)
        return np.dstack(stack.peaks())

    def fit(
        self,
        body_fit: BodyFit,
        orientations: Sequence[Orientation],
        heatmaps: HeatmapSource | None = None,
        progress: Progress = no_progress,
    ) -> Motion:
        """Refits one person. The result has the rows of `body_fit.motion`."""
        builder, count, results = HeatmapFrameBuilder(body_fit, orientations), len(body_fit.motion.times), []
        method = replace(self, orn=self.orn and self.orn.with_max_depth(builder.max_depth))
        maps = heatmaps(builder.views) if heatmaps else [None] * count

        def estimate(row_and_maps: tuple[int, Sequence[JointHeatmaps | None] | None]) -> np.ndarray:
            frame = builder.build(*row_and_maps)
            return method(frame) - (frame.midline_offsets if self.pictorial else 0)

        for result in parallel_map(estimate, enumerate(maps)):
            results.append(result)
            progress("Fusing heatmaps", len(results), count)
        if self.pictorial:
            return _fit_to_joints(body_fit, np.array(results), orientations, self.needs_sensors)
        return ImuFit(_replace_keypoints(body_fit, builder.views, np.array(results)), orientations).finish(orientations)


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Maps on all cores, in order, without consuming `items` far ahead."""
    pending = iter(items)
    with ThreadPoolExecutor(usable_cores()) as pool:
        while block := list(islice(pending, _FRAMES_PER_CORE * usable_cores())):
            yield from pool.map(function, block)


def _replace_keypoints(body_fit: BodyFit, view_indices: list[int], peaks: np.ndarray) -> BodyFit:
    """Puts (T, C, J, 3) heatmap peaks in place of the limb keypoints."""
    views, in_body, in_maps = list(body_fit.views), BODY.indices(LIMB_JOINTS), JOINTS.indices(LIMB_JOINTS)
    for index, view_peaks in zip(view_indices, peaks[:, :, in_maps].swapaxes(0, 1), strict=True):
        camera, pixels, weights = views[index].camera, views[index].pixels.copy(), views[index].weights.copy()
        pixels[:, in_body] = camera.undistort(view_peaks[..., :2])
        weights[:, in_body] = view_peaks[..., 2] ** 2 * ~np.isnan(pixels[:, in_body, 0])
        views[index] = Points2D(camera, pixels, weights)
    return replace(body_fit, views=tuple(views))


def _fit_to_joints(
    body_fit: BodyFit, joints: np.ndarray, orientations: Sequence[Orientation], use_swing: bool
) -> Motion:
    """Fits the skeleton to a pictorial model's (T, J, 3) joints. Without `use_swing`, the IMUs give only twists."""
    camera_positions, motion = body_fit.all_positions, body_fit.motion
    positions, weights = camera_positions.copy(), np.full(camera_positions.shape[:2], _UNMODELLED_SIGMA_M**-2)
    positions[:, BODY_INDICES], weights[:, BODY_INDICES] = joints, _FOUND_SIGMA_M**-2
    for joint, parent in enumerate(BODY.parents):
        if joint not in BODY_INDICES:
            positions[:, joint] += positions[:, parent] - camera_positions[:, parent]
    states = add_sensed_joints(motion.states, orientations) if use_swing else motion.states
    observations: list[Observation] = [Points3D(positions, weights)]
    observations += [body_fit.pelvis_tilt] if body_fit.pelvis_tilt else []
    observations += [replace(imu, swing_weights=imu.swing_weights * use_swing) for imu in orientations]
    contacts = detect_foot_contacts(positions, motion.times, states != State.UNSEEN)
    return fit_body(replace(motion, positions=positions, states=states), body_fit.offsets, observations, contacts)
