"""What a 2D model would report of a 3D body, faults and all."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinetrace.body.shape import FACE
from kinetrace.core.geometry import frame_from_axes, rotation_from_vector
from kinetrace.core.skeleton import BODY, SIDES, TORSO_JOINTS, both_sides
from kinetrace.lift.features import INPUTS

_ARM, _LEG = ("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel")
_NOISE_BY_PART = {"shoulder": 0.9, "ear": 0.8, "wrist": 0.8, "hand": 0.7, "toe": 0.9, "heel": 0.8}
_NOISE_SCALE = np.array([_NOISE_BY_PART.get(joint.split("_")[-1], 1.0) for joint in INPUTS.joints], np.float32)
# A hand or foot shares its wrist's or ankle's error.
_RIDERS = INPUTS.indices(both_sides("hand", "toe", "heel"))
_CARRIERS = INPUTS.indices(both_sides("wrist", "ankle", "ankle"))
_TORSO = INPUTS.indices(TORSO_JOINTS)
_BANK_FRAMES = 1 << 15


def _mask(joints: tuple[str, ...] | list[str]) -> np.ndarray:
    return np.isin(INPUTS.joints, joints)


_LIMB_ENDS = np.array(
    [_mask([f"{side}_{p}" for p in parts[first:]]) for parts in (_ARM, _LEG) for side in SIDES for first in (0, 1)]
)
_ARMS, _LEGS = _mask(both_sides(*_ARM)), _mask(both_sides(*_LEG))
_SWAPS = np.array([_LEGS, _LEGS, _mask(both_sides(*_LEG[1:])), _ARMS, np.ones(len(INPUTS), bool)])
_OPTIONAL = np.array([_mask(list(FACE)), _mask(both_sides("hand")), _mask(both_sides("toe", "heel"))])


def _hidden(points: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """(N, T, J) 0 to 1: how far each joint is behind the trunk, or behind its twin on the other side."""
    trunk, trunk_depth = (values[..., _TORSO].mean(axis=-1, keepdims=True) for values in (points, depths))
    blockers = ((trunk, trunk_depth, 0.45), (points[..., INPUTS.mirror], depths[..., INPUTS.mirror], 0.35))
    return np.maximum(
        *(
            np.clip(4 * (depths - depth), 0, 1) * np.clip(1.5 - 1.5 * np.abs(points - at) / reach, 0, 1)
            for at, depth, reach in blockers
        )
    )


class Observer:
    """Projects bodies and spoils the result. Lengths are metres at the depth of the pelvis."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        # Slices of one long recording of noise cost far less than fresh noise for every batch.
        white = rng.standard_normal((3, _BANK_FRAMES, len(INPUTS), 2), dtype=np.float32)
        self._white, self._quick, self._slow = (
            (bank / bank.std()).view(np.complex64)[..., 0]
            for bank in (white[0], gaussian_filter1d(white[1], 2, 0), gaussian_filter1d(white[2], 10, 0))
        )

    def observe(self, joints: np.ndarray, travel: np.ndarray, faults: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Turns `MotionSampler.draw`'s result into the arguments of `features.encode`.

        `faults` scales the noise and the odds of each gross error; 0 gives clean, whole bodies.
        """
        rng, (count, frames) = self._rng, joints.shape[:2]
        marks = self._landmarks(joints, faults)
        distance = np.exp(rng.uniform(np.log(2), np.log(15), (count, 1, 1))).astype(np.float32)
        points = (marks[..., 0] + 1j * marks[..., 1]) * (distance / (distance + marks[..., 2]))

        doubt = self._noise(self._slow, count, frames).real * 0.3 + self._uniform(-0.55, 0.25, count)
        doubt += self._noise(self._quick, count, frames).imag[..., :1] * self._uniform(0, 0.25, count)
        # Each row gets another's pattern of doubt. Its own would tell the network depths that real ones do not.
        hidden = _hidden(points, marks[..., 2])
        doubt += np.roll(hidden, 1, axis=0) * self._uniform(0, 1.3, count)
        doubt[..., _RIDERS] = doubt[..., _CARRIERS]
        doubt = np.clip(doubt, 0, 1) * (np.where(_ARMS | _LEGS, 1, 0.5).astype(np.float32) * (faults > 0))
        level = faults * np.exp(self._uniform(np.log(0.5), np.log(2.0), count))
        noise = self._noise(self._white, count, frames) * self._uniform(0, 0.012, count)
        noise += self._noise(self._quick, count, frames) * self._uniform(0.003, 0.016, count)
        noise += self._noise(self._slow, count, frames) * self._uniform(0.008, 0.022, count)
        noise += self._noise(self._slow, count, 1) * self._uniform(0.004, 0.014, count)
        noise *= level * _NOISE_SCALE * (1 + 1.6 * doubt + hidden)
        noise[..., _RIDERS] += noise[..., _CARRIERS]
        points += noise
        self._misplace_limbs(points, doubt, faults)
        self._swap_sides(points, faults)
        seen = self._visible(points, faults)
        confidence = np.where(self._chosen(0.15, count)[:, None, None], 1, 1 - 0.98 * doubt) * seen

        # The person crosses the picture and nears the camera, unless the camera follows them.
        fixed = ~self._chosen(0.25, count)[:, None, None]
        points += (travel[..., :1] + 1j * travel[..., 1:2]) * fixed
        points += self._noise(self._slow, count, frames)[..., :1] * self._uniform(0, 0.3, count) * ~fixed
        points *= np.exp(np.clip(-travel[..., 2:] / distance, -0.7, 0.7) * fixed)
        points.imag *= np.exp(rng.normal(0, 0.04 * faults, (count, 1, 1)))  # lenses and untagged pixel shapes

        photos = np.flatnonzero(~travel.any(axis=(1, 2)))
        points[photos], confidence[photos] = points[photos, frames // 2, None], confidence[photos, frames // 2, None]
        return points, confidence

    def _landmarks(self, joints: np.ndarray, faults: float) -> np.ndarray:
        """(N, T, J, 3) `INPUTS`: a face added, and hips and shoulders where a 2D model might put them."""
        rng, count = self._rng, len(joints)
        at = dict(zip(BODY.joints, np.moveaxis(joints, 2, 0), strict=True))
        head = frame_from_axes(at["left_shoulder"] - at["right_shoulder"], at["head"] - at["thorax"])
        glance = rotation_from_vector(rng.normal(size=(count, 3)) * [0.1, 0.25, 0.45]).astype(np.float32)
        face = head.reshape(count, -1, 3) @ (glance @ np.array(list(FACE.values()), np.float32).T)
        for column, name in enumerate(FACE):
            at[name] = at["head"] + face[..., column].reshape(count, -1, 3)
        trunk = at["thorax"]
        for part, width, rise in (("hip", (0.85, 1.3), (-0.12, 0.08)), ("shoulder", (0.8, 1.08), (-0.08, 0.05))):
            left, right = both_sides(part)
            middle = (at[left] + at[right]) / 2 + trunk * (faults * self._uniform(*rise, count))
            half = (at[left] - at[right]) / 2 * (1 + faults * (self._uniform(*width, count) - 1))
            at[left], at[right] = middle + half, middle - half
        return np.stack([at[name] for name in INPUTS.joints], axis=2)

    def _misplace_limbs(self, points: np.ndarray, doubt: np.ndarray, faults: float) -> None:
        """For a while a limb's end lies on the other side's, or somewhere else altogether."""
        rng, frames = self._rng, points.shape[1]
        for row, during in self._episodes(points, per_second=0.5 * faults, longest=45):
            limb = _LIMB_ENDS[rng.integers(len(_LIMB_ENDS))]
            part = points[row, during]
            if rng.random() < 0.5:
                part += (part[:, INPUTS.mirror] - part) * (limb * rng.uniform(0.6, 1.0))
            else:
                wander = self._noise(self._quick, 1, frames)[0, during, :1] * 0.04
                part += (complex(*rng.normal(0, 0.11, 2)) + wander) * np.minimum(limb.cumsum(), 2) * limb / 1.5
            if rng.random() < 0.6:
                doubt[row, during, limb] = rng.uniform(0.3, 1)

    def _swap_sides(self, points: np.ndarray, faults: float) -> None:
        for row, during in self._episodes(points, per_second=0.25 * faults, longest=24):
            part = points[row, during]
            part[:] = np.where(_SWAPS[self._rng.integers(len(_SWAPS))], part[:, INPUTS.mirror], part)

    def _visible(self, points: np.ndarray, faults: float) -> np.ndarray:
        """(N, T, J) False for joints that the model lacks, the picture's edge cuts off, or a gap hides."""
        rng, count = self._rng, len(points)
        seen = np.ones(points.shape, bool)
        seen &= ~((rng.random((count, len(_OPTIONAL))) < 0.22 * faults) @ _OPTIONAL)[:, None]
        cut = np.flatnonzero(self._chosen(0.14 * faults, count))
        edge = rng.choice(np.array([1j, -1j, 1, -1], np.complex64), (len(cut), 1, 1), p=[0.7, 0.1, 0.1, 0.1])
        reach = np.where(edge == 1j, self._uniform(-0.2, 0.8, len(cut)), self._uniform(0.15, 0.7, len(cut)))
        seen[cut] &= (points[cut] * edge.conj()).real < reach
        for row, during in self._episodes(points, per_second=0.12 * faults, longest=30):
            seen[row, during] &= ~_LIMB_ENDS[rng.integers(len(_LIMB_ENDS))]
        for row, during in self._episodes(points, per_second=0.08 * faults, longest=12):
            seen[row, during] = False
        return seen

    def _episodes(self, points: np.ndarray, per_second: float, longest: int) -> list[tuple[int, slice]]:
        """Random (row, frames) spans, short ones likelier, and some rows far more troubled than others."""
        rng, (count, frames) = self._rng, points.shape[:2]
        rows = np.repeat(np.arange(count), rng.poisson(rng.gamma(0.5, 2, count) * per_second * frames / 30))
        lengths = np.exp(rng.uniform(0, np.log(longest + 1), len(rows))).astype(int)
        starts = rng.integers(frames, size=len(rows))
        return [(row, slice(start, start + n)) for row, start, n in zip(rows.tolist(), starts, lengths, strict=True)]

    def _noise(self, bank: np.ndarray, count: int, frames: int) -> np.ndarray:
        return bank[self._rng.integers(len(bank) - frames, size=(count, 1)) + np.arange(frames)]

    def _uniform(self, low: float, high: float, count: int) -> np.ndarray:
        return self._rng.uniform(low, high, (count, 1, 1)).astype(np.float32)

    def _chosen(self, odds: float, count: int) -> np.ndarray:
        return self._rng.random(count) < odds
