"""From one view's 2D track to 3D about the pelvis."""

from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_between
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.core.timeline import interpolate
from kinetrace.lift.evidence import LONGEST_FILLED_GAP_S, joint_states, lifter_inputs
from kinetrace.lift.features import FEATURES, INPUTS, RATE, encode
from kinetrace.models.runtime import Network

SHIPPED = Path(__file__).parent / "weights" / "temporal.onnx"
_LONGEST_WINDOW = 243
_CHUNK = 512  # frames in one call of the network, which bounds its memory


class Lifter:
    """Runs a network that `kinetrace train lifter` wrote."""

    def __init__(self, path: Path = SHIPPED) -> None:
        try:
            self.network = Network(path, ("joints",), exact=True)
            (probe,) = self.network(np.zeros((1, _LONGEST_WINDOW, FEATURES), np.float32))
        except (OSError, RuntimeError) as error:
            raise InputError(f"{path}: this is not a lifter. Give a file from `kinetrace train lifter`.") from error
        self._margin = (_LONGEST_WINDOW - probe.shape[1]) // 2

    def lift(self, keypoints: Keypoints, camera: Camera, frames: np.ndarray, times: np.ndarray) -> Motion:
        """The motion in world axes. `frames` and `times` are the whole view's, so that short gaps get rows."""
        found = np.searchsorted(frames, keypoints.frames)
        breaks = np.flatnonzero((np.diff(found) > 1) & (np.diff(keypoints.times) > LONGEST_FILLED_GAP_S)) + 1
        spells = [slice(a, b) for a, b in zip([0, *breaks], [*breaks, len(found)], strict=True)]
        rows = [np.arange(found[spell][0], found[spell][-1] + 1) for spell in spells]
        positions, states = [], []
        for spell, spell_rows in zip(spells, rows, strict=True):
            points, confidence = lifter_inputs(keypoints.take(spell), frames[spell_rows])
            positions.append(self._in_world(points, confidence, times[spell_rows], camera))
            states.append(joint_states(confidence, times[spell_rows]))
        every_row, state = np.concatenate(rows), np.concatenate(states)
        known = np.where((state != State.UNSEEN)[..., None], np.concatenate(positions), np.nan)
        return Motion(BODY, frames[every_row], times[every_row], known.astype(np.float32), state, "pelvis")

    def _in_world(self, points: np.ndarray, confidence: np.ndarray, times: np.ndarray, camera: Camera) -> np.ndarray:
        rays = camera.rays(points)
        joints = self._at_any_rate(rays[..., 0] + 1j * rays[..., 1], confidence, times)
        # The network answers for a camera that looks straight at the person.
        weights = (confidence > 0) * np.where(np.isin(INPUTS.joints, LIMB_JOINTS), 1, 0.01)
        sight = (rays * weights[..., None]).sum(axis=1)
        seen = weights.any(axis=1)
        if seen.any():
            sight = interpolate(times, times[seen], sight[seen] / sight[seen, 2:])
        return joints @ rotation_between(np.array([0.0, 0, 1]), sight).swapaxes(1, 2) @ camera.rotation

    def _at_any_rate(self, points: np.ndarray, confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Slow video is interpolated up to the network's rate. Fast video is dealt into several streams at that
        rate, so that every frame is lifted and no detail is lost."""
        if len(times) == 1:
            return self._predict(points[None], confidence[None])[0]
        period = max(float(np.median(np.diff(times))), (times[-1] - times[0]) / (8 * len(times)))
        period /= max(1, round(period * RATE))
        streams = max(1, round(1 / (period * RATE)))
        length = -(-(round((times[-1] - times[0]) / period) + 1) // streams)
        grid = times[0] + period * np.arange(length * streams)

        seen = interpolate(grid, times, (confidence > 0).astype(float))
        points = interpolate(grid, times, points * (confidence > 0)) / np.maximum(seen, 1e-6)
        confidence = interpolate(grid, times, confidence) / np.maximum(seen, 1e-6) * (seen >= 0.5)
        joints = self._predict(*(a.reshape(length, streams, -1).swapaxes(0, 1) for a in (points, confidence)))
        return interpolate(times, grid, joints.swapaxes(0, 1).reshape(len(grid), -1, 3))

    def _predict(self, points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """(N, T, J, 3) for (N, T, J) inputs: the mean of a plain and a mirrored pass."""
        mirror = INPUTS.mirror
        results = []
        for plain, trust in zip(points, confidence, strict=True):
            features = encode(np.stack([plain, -plain[:, mirror].conj()]), np.stack([trust, trust[:, mirror]]))
            padded = np.pad(features, ((0, 0), (self._margin, self._margin), (0, 0)), mode="edge")
            starts = range(0, len(plain), _CHUNK)
            chunks = [self.network(padded[:, at : at + _CHUNK + 2 * self._margin])[0] for at in starts]
            joints, mirrored = np.concatenate(chunks, axis=1)
            results.append((joints + mirrored[:, BODY.mirror] * [-1, 1, 1]) / 2)
        lifted = np.stack(results)
        return lifted - lifted[:, :, :1]
