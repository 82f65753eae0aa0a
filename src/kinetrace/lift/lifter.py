"""From one view's 2D track to 3D about the pelvis."""

from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import LONGEST_FILLED_GAP_S
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.core.timeline import bridged, frame_period, interpolate
from kinetrace.lift.evidence import joint_states, lifter_inputs
from kinetrace.lift.features import FEATURES, INPUTS, RATE, encode
from kinetrace.lift.lifted import Lifted
from kinetrace.lift.stillness import held
from kinetrace.models.runtime import Network

SHIPPED = Path(__file__).parent / "weights" / "temporal.onnx"
_SHARED = [joint for joint in INPUTS.joints if joint in BODY.joints]
_LONGEST_WINDOW = 243
_WARINESS = 0.5  # a real keypoint is further off than a simulated one of the same confidence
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

    def lift(self, keypoints: Keypoints, frames: np.ndarray, times: np.ndarray) -> Lifted:
        """`frames` and `times` are the whole view's, so that short gaps get rows. A long one starts afresh."""
        found = np.searchsorted(frames, keypoints.frames)
        breaks = (np.diff(found) > 1) & (np.diff(keypoints.times) > LONGEST_FILLED_GAP_S)
        spells = []
        for spell in np.split(np.arange(len(found)), np.flatnonzero(breaks) + 1):
            rows = slice(found[spell[0]], found[spell[-1]] + 1)
            spells.append(vars(self._lift_spell(keypoints.take(spell), frames[rows], times[rows])).values())
        return Lifted(*map(np.concatenate, zip(*spells, strict=True)))

    def _lift_spell(self, keypoints: Keypoints, frames: np.ndarray, times: np.ndarray) -> Lifted:
        points, confidence = lifter_inputs(keypoints, frames)
        states = joint_states(confidence, times)
        points, confidence = held(points, confidence, times, float(np.median(keypoints.extents)))
        poses = self._at_any_rate(points @ [1, 1j], confidence, times)

        weights = (confidence > 0) * np.where(np.isin(INPUTS.joints, LIMB_JOINTS), 1, 0.01)
        with np.errstate(invalid="ignore"):
            centres = (points * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
        pixels, trust = np.zeros((len(times), len(BODY), 2)), np.zeros(states.shape)
        pixels[:, BODY.indices(_SHARED)] = points[:, INPUTS.indices(_SHARED)]
        trust[:, BODY.indices(_SHARED)] = confidence[:, INPUTS.indices(_SHARED)]
        return Lifted(
            frames, times, poses, np.nan_to_num(bridged(centres[:, None], times)[:, 0]), pixels, trust, states
        )

    def _at_any_rate(self, points: np.ndarray, confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Slow video is interpolated up to the network's rate. Fast video is dealt into several streams at that
        rate, so that every frame is lifted and no detail is lost."""
        if len(times) == 1:
            return self._predict(points[None], confidence[None])[0]
        period = max(frame_period(times), (times[-1] - times[0]) / (8 * len(times)))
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
            features = encode(
                np.stack([plain, -plain[:, mirror].conj()]), _WARINESS * np.stack([trust, trust[:, mirror]])
            )
            padded = np.pad(features, ((0, 0), (self._margin, self._margin), (0, 0)), mode="edge")
            starts = range(0, len(plain), _CHUNK)
            chunks = [self.network(padded[:, at : at + _CHUNK + 2 * self._margin])[0] for at in starts]
            joints, mirrored = np.concatenate(chunks, axis=1)
            results.append((joints + mirrored[:, BODY.mirror] * [-1, 1, 1]) / 2)
        lifted = np.stack(results)
        return lifted - lifted[:, :, :1]
