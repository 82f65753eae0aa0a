"""Bundle adjustment: the cameras, and the points that they saw, which agree best with the pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.rig.calibration.camera_parameters import (
    PARTS,
    POSE_AND_DELAY,
    CameraPrior,
    camera_after,
    derivatives,
    lens_step,
)

_OUTLIER = 2.5  # standard deviations, at which a sighting has lost half its weight
_SETTLED = 1e-5  # the share of the cost by which a step that is not the last lowers it


class PriorTerms(NamedTuple):
    """Residuals (N, R) in standard deviations, and their derivatives by own (N, R, L) and shared (N, R, S) numbers."""

    residuals: np.ndarray
    by_own: np.ndarray
    by_shared: np.ndarray


class SceneStructure(Protocol):
    """J points at each of N instants. They depend on L numbers of each instant, and S that all instants share."""

    @property
    def points(self) -> np.ndarray:
        """(N, J, 3) in the world."""

    def basis(self) -> np.ndarray:
        """(N, J, 3, L) how the points move with the instant's own numbers."""

    def terms(self) -> PriorTerms:
        """What is known of the points besides the pixels; R and S may be 0."""

    def stepped(self, own: np.ndarray, shared: np.ndarray) -> Self:
        """After steps of (N, L) and (S,)."""


@dataclass(frozen=True, eq=False)
class ImageObservations:
    """Attributes:
    pixels: (N, C, J, 2), NaN where not seen.
    weights: (N, C, J) one over the variance in pixels.
    velocities: (N, C, J, 2) pixels a second, if delays are free. A camera delayed by d saw `pixels + d * velocities`.
    jitters: (C,) seconds, if each frame may also slip by itself: the standard deviation of that.
    """

    pixels: np.ndarray
    weights: np.ndarray
    velocities: np.ndarray | None = None
    jitters: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class BundleResult:
    """Attributes:
    delays: (C,) seconds.
    errors: (N, C, J) pixels between each sighting and its point; NaN where not seen.
    doubts: by the names in `CameraPrior`, the (C,) standard deviations of each camera's numbers by the weights.
    slips: (N, C) how far each frame slipped in time, in its camera's jitters. `errors` are what that leaves.
    """

    cameras: list[Camera]
    structure: SceneStructure
    delays: np.ndarray
    errors: np.ndarray
    cost: float
    doubts: dict[str, np.ndarray]
    slips: np.ndarray

    @property
    def turn_doubts(self) -> np.ndarray:
        """(C,) radians."""
        return self.doubts["turn"]


def bundle_adjust(
    cameras: Sequence[Camera],
    structure: SceneStructure,
    sightings: ImageObservations,
    freedom: Sequence[CameraPrior],
    steps: int = 40,
    expected: Sequence[Camera] | None = None,
) -> BundleResult:
    """Levenberg-Marquardt on a Cauchy loss. The first camera's pose and clock are held, and so define the world.

    The freedom of each lens is counted from the `expected` one, if that is not where it starts.
    """
    spreads = np.stack([one.spreads for one in freedom])
    spreads[0, POSE_AND_DELAY] = 0
    moved = np.stack([lens_step(*pair) for pair in zip(expected or cameras, cameras, strict=True)])
    state = _BundleState(list(cameras), structure, moved, sightings, spreads)
    damping = 1e-4
    for _ in range(steps):
        equations = _SchurSystem(state)
        while damping < 1e6 and (trial := state.stepped(*equations.solve(damping))).cost > state.cost:
            damping *= 8
        if damping >= 1e6:
            break
        gain, state, damping = 1 - trial.cost / max(state.cost, 1e-12), trial, max(damping / 8, 1e-9)
        if gain < _SETTLED:
            break
    errors = np.where(state.seen, np.linalg.norm(state.misses, axis=-1), np.nan)
    doubts = _SchurSystem(state).doubts()
    return BundleResult(state.cameras, state.structure, state.moved[:, -1], errors, state.cost, doubts, state.slips)


class _BundleState:
    """`moved` is (C, 16): the sum of the steps that each camera has taken."""

    def __init__(
        self,
        cameras: list[Camera],
        structure: SceneStructure,
        moved: np.ndarray,
        sightings: ImageObservations,
        spreads: np.ndarray,
    ) -> None:
        self.cameras, self.structure, self.moved, self.spreads = cameras, structure, moved, spreads
        self.sightings, self.terms = sightings, structure.terms()
        self.seen = (sightings.weights > 0) & ~np.isnan(sightings.pixels[..., 0])
        pixels = sightings.pixels
        if sightings.velocities is not None:
            pixels = pixels + moved[:, -1, None, None] * sightings.velocities
        misses = pixels - np.stack([camera.project(structure.points) for camera in cameras], axis=1)
        self.usable = ~np.isnan(misses[..., 0]) & self.seen
        self.misses = np.where(self.usable[..., None], misses, 1e4)  # behind the camera
        self.slips = np.zeros(self.seen.shape[:2])
        if sightings.jitters is not None and sightings.velocities is not None:
            moves = np.where(self.usable[..., None], sightings.velocities, 0) * sightings.jitters[:, None, None]
            self.slips = _slips(self.misses, moves, sightings.weights * self.usable)
            self.misses = self.misses + self.slips[..., None, None] * moves
        squares = sightings.weights * self.seen * (self.misses**2).sum(axis=-1) / _OUTLIER**2
        self.weights = sightings.weights * self.usable / (1 + squares)
        self.stiffness = np.divide(1, spreads**2, where=spreads > 0, out=np.zeros_like(spreads))
        priors = (self.stiffness * moved**2).sum() + (self.terms.residuals**2).sum() + (self.slips**2).sum()
        self.cost = float(_OUTLIER**2 * np.log1p(squares).sum() + priors)

    def stepped(self, of_cameras: np.ndarray, own: np.ndarray, shared: np.ndarray) -> "_BundleState":
        cameras = [camera_after(camera, step) for camera, step in zip(self.cameras, of_cameras, strict=True)]
        return _BundleState(
            cameras, self.structure.stepped(own, shared), self.moved + of_cameras, self.sightings, self.spreads
        )


def _slips(misses: np.ndarray, moves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, C) how many standard deviations each frame slipped by, if one moves its points by (N, C, J, 2) pixels."""
    along, lengths, robust = (misses * moves).sum(axis=-1), (moves**2).sum(axis=-1), weights
    for _ in range(3):
        slips = -(robust * along).sum(axis=-1) / (1 + (robust * lengths).sum(axis=-1))
        robust = weights / (1 + weights * ((misses + slips[..., None, None] * moves) ** 2).sum(axis=-1) / _OUTLIER**2)
    return slips


class _SchurSystem:
    """The normal equations. Each instant's own numbers are eliminated, so the work grows as the instants do."""

    def __init__(self, state: _BundleState) -> None:
        self._free = state.spreads > 0
        basis, terms = state.structure.basis(), state.terms
        count, joints, _, own = basis.shape
        ends = np.cumsum([0, *self._free.sum(axis=1), terms.by_shared.shape[2]])
        self._joint, self._pull = np.zeros((ends[-1], ends[-1])), np.zeros(ends[-1])
        self._coupling = np.zeros((count, ends[-1], own))
        stiffness, force = np.zeros((count, joints, 3, 3)), np.zeros((count, joints, 3, 1))
        flat = basis.reshape(count, -1, own)
        self._own, self._own_pull = np.zeros((count, own, own)), np.zeros((count, own, 1))
        for view, free in enumerate(self._free):
            by_camera, by_point = derivatives(state.cameras[view], state.structure.points)
            if state.sightings.velocities is not None:
                by_camera[..., -1] = -np.nan_to_num(state.sightings.velocities[:, view])
            root = np.sqrt(state.weights[:, view])[..., None, None]
            by_camera, by_point, misses = (
                by_camera[..., free] * root,
                by_point * root,
                state.misses[:, view, ..., None] * root,
            )
            part, rows = slice(ends[view], ends[view + 1]), by_camera.reshape(count * joints * 2, -1)
            self._joint[part, part] = rows.T @ rows + np.diag(state.stiffness[view, free])
            self._pull[part] = rows.T @ misses.ravel() - (state.stiffness * state.moved)[view, free]
            mixed = (by_point.swapaxes(-1, -2) @ by_camera).reshape(count, joints * 3, -1)
            self._coupling[:, part] = mixed.swapaxes(1, 2) @ flat
            stiffness += by_point.swapaxes(-1, -2) @ by_point
            force += by_point.swapaxes(-1, -2) @ misses
            if state.sightings.jitters is not None and state.sightings.velocities is not None:
                moves = np.nan_to_num(state.sightings.velocities[:, view, ..., None]) * state.sightings.jitters[view]
                self._eliminate_slips(part, state.slips[:, view], moves * root, misses, by_camera, by_point @ basis)
        by_own, by_shared, residuals = (
            terms.by_own.swapaxes(1, 2),
            terms.by_shared.swapaxes(1, 2),
            terms.residuals[..., None],
        )
        self._own += flat.swapaxes(1, 2) @ (stiffness @ basis).reshape(flat.shape) + by_own @ terms.by_own
        self._own_pull += flat.swapaxes(1, 2) @ force.reshape(count, -1, 1) - by_own @ residuals
        shared = slice(ends[-2], None)
        self._joint[shared, shared] = (by_shared @ terms.by_shared).sum(axis=0)
        self._pull[shared] = -(by_shared @ residuals).sum(axis=0)[:, 0]
        self._coupling[:, shared] = by_shared @ terms.by_own

    def _eliminate_slips(self, part: slice, slips: np.ndarray, moves: np.ndarray, *weighted: np.ndarray) -> None:
        """Takes out what one camera's (N,) slips can explain of its (N, J, 2, ...) misses and derivatives."""
        scale = np.sqrt(1 + (moves**2).sum(axis=(1, 2)))
        miss, by_camera, by_own = ((moves * values).sum(axis=(1, 2)) / scale for values in weighted)
        miss += slips[:, None] / scale
        self._joint[part, part] -= by_camera.T @ by_camera
        self._pull[part] -= by_camera.T @ miss[:, 0]
        self._coupling[:, part] -= by_camera[:, :, None] * by_own[:, None]
        self._own -= by_own[:, :, None] * by_own[:, None]
        self._own_pull -= (by_own * miss)[..., None]

    def solve(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Steps of the (C, 16) cameras, of the instants' (N, L) own numbers, and of the (S,) shared ones."""
        reduced, inverse, carried = self._reduced(damping)
        step = np.linalg.solve(reduced, self._pull - (carried @ self._own_pull).sum(axis=0)[:, 0])
        own = (inverse @ self._own_pull)[..., 0] - step @ carried
        of_cameras = np.zeros(self._free.shape)
        of_cameras[self._free] = step[: self._free.sum()]
        return of_cameras, own, step[self._free.sum() :]

    def doubts(self) -> dict[str, np.ndarray]:
        variances = np.zeros(self._free.shape)
        variances[self._free] = np.diag(np.linalg.inv(self._reduced(1e-9)[0]))[: self._free.sum()]
        parts = np.split(np.abs(variances), np.cumsum(list(PARTS.values()))[:-1], axis=1)
        return {name: np.sqrt(part.sum(axis=1)) for name, part in zip(PARTS, parts, strict=True)}

    def _reduced(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        inverse = np.linalg.inv(_damped(self._own, damping))
        carried = self._coupling @ inverse
        return _damped(self._joint, damping) - np.tensordot(carried, self._coupling, ((0, 2), (0, 2))), inverse, carried


def _damped(matrices: np.ndarray, damping: float) -> np.ndarray:
    return matrices + np.eye(matrices.shape[-1]) * (damping * matrices + 1e-6)
