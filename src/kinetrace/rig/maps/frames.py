"""Builds the input of the heatmap methods for each frame, from the cameras and the sensors alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.observations import Orientation
from kinetrace.body.model.shape import estimate_stature
from kinetrace.core.camera import Camera
from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.sensors import LIMBS, SEGMENTS
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, other_side
from kinetrace.rig.maps.stack import JOINTS, MAP_SIZE, Stack, drawn, square_about
from kinetrace.rig.triangulation import triangulate

BODY_INDICES = BODY.indices(JOINTS.joints)
_MIDLINE = [joint for joint in JOINTS.joints if joint not in LIMB_JOINTS]
_IS_MIDLINE = np.isin(JOINTS.joints, _MIDLINE)
_LIMB_ENDS = {start: end for start, end in JOINTS.bones if start in [SEGMENTS[limb] for limb in LIMBS]}
_MIDLINE_TOLERANCE_M = 0.1  # from a view's ray to a triangulated midline joint
_CROP_STATURES = 1.4  # the side of a rendered map, which is centred on the pelvis
_MAX_SENSOR_SIGMA_RAD = np.radians(12.0)  # these methods have no weights, so a worse sensor is left out


@dataclass(frozen=True, eq=False)
class HeatmapFrame:
    """One frame's input. `lengths` and `limbs` are as `Pictorial` takes them.

    Attributes:
        pose: (J, 3) the joints from the cameras alone, as the maps define them.
        midline_offsets: (J, 3) metres from the body's joints to those. Each dataset puts the midline joints elsewhere.
    """

    stack: Stack
    pose: np.ndarray
    lengths: np.ndarray
    limbs: dict[str, np.ndarray]
    midline_offsets: np.ndarray


class HeatmapFrameBuilder:
    """Builds a `HeatmapFrame` for any row of one person's fit.

    Attributes:
        views: the indices of the views that show the person at some time. Each stack has these views.
    """

    def __init__(self, body_fit: BodyFit, orientations: Sequence[Orientation]) -> None:
        self._body_fit, self._orientations = body_fit, [imu for imu in orientations if imu.joint in _LIMB_ENDS]
        self.views = [index for index, view in enumerate(body_fit.views) if view.weights.any()]
        self._lengths = np.linalg.norm(body_fit.offsets[BODY_INDICES], axis=1)

    @property
    def cameras(self) -> list[Camera]:
        return [self._body_fit.views[index].camera for index in self.views]

    @property
    def max_depth(self) -> float:
        """An upper bound in metres on the distance from any camera to any joint."""
        pelvis = self._body_fit.all_positions[:, 0]
        return max(float(np.linalg.norm(pelvis - camera.centre, axis=1).max()) for camera in self.cameras) + 1.2

    def build(self, row: int, model_maps: Sequence[JointHeatmaps | None] | None = None) -> HeatmapFrame:
        """`model_maps` has the 2D model's heatmaps for each of `views`. Missing ones are rendered from keypoints."""
        model_maps = model_maps or [None] * len(self.views)
        height, width = next((maps.values.shape[1:] for maps in model_maps if maps), (MAP_SIZE, MAP_SIZE))
        per_view = [
            self._view_maps(view, row, maps, (height, width)) for view, maps in zip(self.views, model_maps, strict=True)
        ]
        limbs = {
            _LIMB_ENDS[imu.joint]: imu.rotations[row] @ self._body_fit.offsets[BODY.index(_LIMB_ENDS[imu.joint])]
            for imu in self._orientations
            if imu.swing_weights[row] > _MAX_SENSOR_SIGMA_RAD**-2
        }
        values, to_pixels = map(np.stack, zip(*per_view, strict=True))
        stack, fitted = Stack(self.cameras, values, to_pixels), self._body_fit.all_positions[row, BODY_INDICES]
        pose = _use_model_midline(stack, model_maps, fitted)
        moved = (pose != fitted).any(axis=1)
        measured = np.linalg.norm(pose - pose[JOINTS.parents], axis=1)
        lengths = np.where(moved | moved[JOINTS.parents], measured, self._lengths)
        return HeatmapFrame(stack, pose, lengths, limbs, pose - fitted)

    def _view_maps(
        self, index: int, row: int, model_maps: JointHeatmaps | None, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """One view's (J, H, W) maps and its (2, 3) `to_pixels`.

        The midline joints are rendered at the projection of the fit, since few 2D models have them.
        """
        view, joints = self._body_fit.views[index], self._body_fit.all_positions[row, BODY_INDICES]
        camera, projected = view.camera, view.camera.project(joints)
        pixels = camera.project(camera.centre + camera.world_rays(view.pixels[row, BODY_INDICES]))
        pixels = np.where(_IS_MIDLINE[:, None], projected, pixels)
        confidence = np.where(_IS_MIDLINE, 1, np.sqrt(view.weights[row, BODY_INDICES]))
        if model_maps is None:
            side_m = _CROP_STATURES * estimate_stature(self._body_fit.offsets)
            side_px = side_m * camera.matrix[0, 0] / np.linalg.norm(joints[0] - camera.centre)
            to_pixels = square_about(np.nan_to_num(projected[0]), side_px, shape)
            return drawn(pixels, confidence, to_pixels, shape), to_pixels
        values = drawn(pixels, confidence, model_maps.to_pixels, shape)
        for names in ((joint, other_side(joint)) for joint in LIMB_JOINTS if joint.startswith("left")):
            if set(names) <= set(model_maps.skeleton.joints):
                pair, predicted = JOINTS.indices(names), model_maps.values[model_maps.skeleton.indices(names)]
                # Left/right swaps have been corrected in the keypoints, but not in the model's heatmaps.
                swapped = (values[pair] * predicted[::-1]).sum() > 2 * (values[pair] * predicted).sum()
                values[pair] = predicted[::-1] if swapped else predicted
        return values, model_maps.to_pixels


def _use_model_midline(stack: Stack, model_maps: Sequence[JointHeatmaps | None], fitted: np.ndarray) -> np.ndarray:
    """Puts the model's own midline heatmaps into the stack, and returns the (J, 3) pose with those joints triangulated.

    A joint on which no two views agree keeps its rendered maps, because its bones' lengths would be unknown.
    """
    own = np.zeros_like(stack.values)
    for view, maps in enumerate(model_maps):
        if maps and (names := [joint for joint in _MIDLINE if joint in maps.skeleton.joints]):
            own[view, JOINTS.indices(names)] = maps.values[maps.skeleton.indices(names)]
    if len(stack.cameras) < 2 or not own.any():
        return fitted
    pixels, heights = replace(stack, values=own).peaks()
    weights = heights.clip(0, 1).T[None].astype(float)
    points = triangulate(stack.cameras, pixels.swapaxes(0, 1)[None], weights, _MIDLINE_TOLERANCE_M).points[0]
    found = np.isfinite(points).all(axis=1)
    stack.values[:, found] = own[:, found]
    return np.where(found[:, None], points, fitted)
