"""What the heatmap methods need of a person at each instant, all of it from the cameras and the sensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.observations import Orientation
from kinetrace.body.model.shape import estimate_stature
from kinetrace.core.camera import Camera
from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.sensors import LIMBS, SEGMENTS
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, other_side
from kinetrace.rig.maps.stack import JOINTS, MAP_SIZE, Stack, drawn, square_about

BODY_INDICES = BODY.indices(JOINTS.joints)
_MIDLINE = ~np.isin(JOINTS.joints, LIMB_JOINTS)
_ENDS = {start: end for start, end in JOINTS.bones if start in [SEGMENTS[limb] for limb in LIMBS]}
_CROP = 1.4  # statures about the pelvis
_WORST = np.radians(12.0)  # these methods have no weights, so a sensor with more error than this is left out


@dataclass(frozen=True, eq=False)
class HeatmapFrame:
    """`pose` is the (J, 3) joints by the cameras' own fit; `lengths` and `limbs` are as `Pictorial` takes them."""

    stack: Stack
    pose: np.ndarray
    lengths: np.ndarray
    limbs: dict[str, np.ndarray]


class HeatmapFrameBuilder:
    """Attributes:
    views: which of `seen.views` ever showed the person, and so are in each stack.
    """

    def __init__(self, seen: BodyFit, turned: Sequence[Orientation]) -> None:
        self._seen, self._turned = seen, [one for one in turned if one.joint in _ENDS]
        self.views = [n for n, view in enumerate(seen.views) if view.weights.any()]
        self._lengths = np.linalg.norm(seen.skeleton[0][BODY_INDICES], axis=1)

    @property
    def cameras(self) -> list[Camera]:
        return [self._seen.views[n].camera for n in self.views]

    @property
    def max_depth(self) -> float:
        """Metres from a camera that no joint goes beyond."""
        return (
            max(
                float(np.linalg.norm(self._seen.all_positions[:, 0] - one.centre, axis=1).max()) for one in self.cameras
            )
            + 1.2
        )

    def build(self, row: int, real: Sequence[JointHeatmaps | None] | None = None) -> HeatmapFrame:
        """With the 2D model's own maps for each of `views` that has them. The rest are drawn from keypoints."""
        real = real or [None] * len(self.views)
        height, width = next((own.values.shape[1:] for own in real if own), (MAP_SIZE, MAP_SIZE))
        maps = [self._maps(view, row, own, (height, width)) for view, own in zip(self.views, real, strict=True)]
        offsets = self._seen.skeleton[0]
        limbs = {
            _ENDS[one.joint]: one.rotations[row] @ offsets[BODY.index(_ENDS[one.joint])]
            for one in self._turned
            if one.swing_weights[row] > _WORST**-2
        }
        values, to_pixels = map(np.stack, zip(*maps, strict=True))
        return HeatmapFrame(
            Stack(self.cameras, values, to_pixels), self._seen.all_positions[row, BODY_INDICES], self._lengths, limbs
        )

    def _maps(
        self, n: int, row: int, real: JointHeatmaps | None, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """No 2D model marks the midline, so its maps are drawn where the views together put it."""
        view, joints = self._seen.views[n], self._seen.all_positions[row, BODY_INDICES]
        camera, projected = view.camera, view.camera.project(joints)
        pixels = camera.project(camera.centre + camera.rays(view.pixels[row, BODY_INDICES]) @ camera.rotation)
        pixels = np.where(_MIDLINE[:, None], projected, pixels)
        confidence = np.where(_MIDLINE, 1, np.sqrt(view.weights[row, BODY_INDICES]))
        if real is None:
            side = (
                _CROP
                * estimate_stature(self._seen.skeleton[0])
                * camera.matrix[0, 0]
                / np.linalg.norm(joints[0] - camera.centre)
            )
            to_pixels = square_about(np.nan_to_num(projected[0]), side, shape)
            return drawn(pixels, confidence, to_pixels, shape), to_pixels
        values = drawn(pixels, confidence, real.to_pixels, shape)
        for joint in (joint for joint in LIMB_JOINTS if {joint, other_side(joint)} <= set(real.skeleton.joints)):
            if joint.startswith("left"):
                pair = JOINTS.indices((joint, other_side(joint)))
                own = real.values[real.skeleton.indices((joint, other_side(joint)))]
                # The keypoints' sides have been put right, and the model's may not be.
                values[pair] = own[::-1] if (values[pair] * own[::-1]).sum() > 2 * (values[pair] * own).sum() else own
        return values, real.to_pixels
