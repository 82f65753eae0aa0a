"""From one view's 2D track to 3D about the pelvis."""

from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import LONGEST_FILLED_GAP_S, State
from kinetrace.core.own import OwnLifter
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton
from kinetrace.core.timeline import bridged
from kinetrace.lift import published
from kinetrace.lift.evidence import joint_states, lifter_inputs, on_body
from kinetrace.lift.features import INPUTS, in_picture
from kinetrace.lift.lifted import Lifted
from kinetrace.lift.network import LiftingNetwork
from kinetrace.lift.own import OwnNetwork
from kinetrace.lift.stillness import held

SHIPPED = Path(__file__).parent / "weights" / "temporal.onnx"
SHIPPED_CAUSAL = SHIPPED.with_name("causal.onnx")
_LONGEST_STEP_S = 2.0  # between frames; past it, one says nothing of the next
_NEEDED = (*published.MIDLINE, *LIMB_JOINTS)


class Lifter:
    """Runs a network that `kinetrace train lifter` wrote, or an object of the user's own."""

    def __init__(self, path: Path | OwnLifter = SHIPPED) -> None:
        self._path, self.network = path, OwnNetwork(path) if isinstance(path, OwnLifter) else LiftingNetwork(path)
        self.card = self.network.card

    def require_body(self) -> None:
        """Raises InputError unless it gives a whole body, from joints that a 2D model has."""
        lacking = [joint for joint in _NEEDED if joint not in self.card.outputs.joints]
        strange = [joint for joint in self.card.inputs.joints if joint not in published.joints_made_for(self.card)]
        causes = [f"it does not give {', '.join(lacking)}"] * bool(lacking)
        causes += [f"it needs {', '.join(strange)}, which no 2D model gives"] * bool(strange)
        if causes:
            raise InputError(
                f"{self._path}: this lifter is for other joints ({', '.join(self.card.outputs.joints)}): "
                f"{', and '.join(causes)}. Train one on the body's joints, or on Human3.6M's 17."
            )

    def on_sequence(
        self, skeleton: Skeleton, pixels: np.ndarray, times: np.ndarray, camera: Camera, flip: bool = True
    ) -> tuple[Skeleton, np.ndarray]:
        """Its joints and their (T, K, 3) metres in the camera's axes, from a data set's (T, J, 2) pixels.

        They are about the pelvis; but a trajectory model gives the pelvis alone, about the camera.
        """
        card = self.card
        needed = card.inputs.joints if card.encoding == "picture" else LIMB_JOINTS
        if lacking := [joint for joint in needed if joint not in skeleton.joints]:
            raise InputError(
                f"{self._path}: this lifter is for other joints. It needs {', '.join(lacking)}, and the set has "
                f"{', '.join(skeleton.joints)}. Train one on this set."
            )
        if card.encoding == "picture":
            whole = np.nan_to_num(bridged(pixels[:, skeleton.indices(needed)], times))
            points = in_picture(whole, camera.size)
            return card.outputs, self.network.at_any_rate(points, np.ones(points.shape), times, flip)
        frames, seen = np.arange(len(times)), ~np.isnan(pixels).any(axis=-1)
        keypoints = Keypoints(skeleton, frames, times, camera.undistorted(pixels), 1.0 * seen, np.ones(len(times)))
        return BODY, self._lift_spell(keypoints, frames, times, flip).poses_for(camera)

    def lift(self, keypoints: Keypoints, frames: np.ndarray, times: np.ndarray) -> Lifted:
        """`frames` and `times` are the whole view's, so that short gaps get rows. A long one starts afresh."""
        found = np.searchsorted(frames, keypoints.frames)
        breaks = np.diff(keypoints.times) > np.where(np.diff(found) > 1, LONGEST_FILLED_GAP_S, _LONGEST_STEP_S)
        spells = []
        for spell in np.split(np.arange(len(found)), np.flatnonzero(breaks) + 1):
            rows = slice(found[spell[0]], found[spell[-1]] + 1)
            spells.append(vars(self._lift_spell(keypoints.take(spell), frames[rows], times[rows])).values())
        return Lifted(*map(np.concatenate, zip(*spells, strict=True)))

    def _lift_spell(self, keypoints: Keypoints, frames: np.ndarray, times: np.ndarray, flip: bool = True) -> Lifted:
        points, confidence = lifter_inputs(keypoints, frames)
        states = joint_states(confidence, times)
        states[(states == State.MEASURED) & ~np.isin(BODY.joints, self.card.outputs.joints)] = State.FILLED
        points, confidence = held(points, confidence, times, float(np.median(keypoints.extents)))
        poses = self._poses(points, confidence, times, flip)

        weights = (confidence > 0) * np.where(np.isin(INPUTS.joints, LIMB_JOINTS), 1, 0.01)
        with np.errstate(invalid="ignore"):
            centres = (points * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
        pixels, trust = on_body(points, confidence)
        return Lifted(
            frames, times, poses, np.nan_to_num(bridged(centres[:, None], times)[:, 0]), pixels, trust, states
        )

    def _poses(self, points: np.ndarray, confidence: np.ndarray, times: np.ndarray, flip: bool) -> np.ndarray:
        if self.card.encoding == "body":
            poses = self.network.at_any_rate(points @ [1, 1j], confidence, times, flip)
            return poses - poses[:, :1]
        placed = published.in_training_room(self.card, points, confidence, times)
        poses = self.network.at_any_rate(placed, np.ones(placed.shape), times, flip)
        return published.as_body(self.card.outputs, poses)
