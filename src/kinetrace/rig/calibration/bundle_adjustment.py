"""Bundle adjustment: refines cameras, their clock delays and the scene to minimise the reprojection error.

Each camera has the 16 parameters of `_PARAMETER_SIZES`. In array shapes, N counts instants, C cameras and J points.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import cross_matrix, rotation_from_vector

_PARAMETER_SIZES = {
    "rotation": 3,
    "translation": 3,
    "focal": 1,
    "aspect": 1,
    "principal_point": 2,
    "k1": 1,
    "k2": 1,
    "tangential": 2,
    "k3": 1,
    "delay": 1,
}
_PARAMETER_COUNT = sum(_PARAMETER_SIZES.values())
_EXTRINSICS_AND_DELAY = [*range(6), _PARAMETER_COUNT - 1]
_CAUCHY_SCALE_SIGMAS = 2.5  # an observation with this residual has half its weight
_MIN_RELATIVE_GAIN = 1e-5  # a step that lowers the cost by less than this fraction is the last
_MAX_DAMPING = 1e6
_BEHIND_CAMERA_PX = 1e4  # the residual of a point that cannot be projected


@dataclass(frozen=True)
class CameraPrior:
    """The prior standard deviation of each of a camera's parameters. 0 fixes a parameter, and inf leaves it free.

    `focal` and `aspect` are of logarithms, `principal_point` is in pixels, and `delay` is in seconds.
    """

    rotation: float = np.inf
    translation: float = np.inf
    focal: float = 0.0
    aspect: float = 0.0
    principal_point: float = 0.0
    k1: float = 0.0
    k2: float = 0.0
    tangential: float = 0.0
    k3: float = 0.0
    delay: float = 0.0

    @property
    def sigmas(self) -> np.ndarray:
        """(16,) in the order of the parameters."""
        return np.repeat([getattr(self, name) for name in _PARAMETER_SIZES], list(_PARAMETER_SIZES.values()))


class PriorTerms(NamedTuple):
    """(N, R) residuals in standard deviations, and Jacobians by (N, R, L) local and (N, R, S) shared parameters."""

    residuals: np.ndarray
    local_jacobian: np.ndarray
    shared_jacobian: np.ndarray


class SceneStructure(Protocol):
    """J points at each of N instants, which depend on L local parameters of each instant and S shared parameters."""

    @property
    def points(self) -> np.ndarray:
        """(N, J, 3) in the world frame."""

    def jacobian(self) -> np.ndarray:
        """(N, J, 3, L) the derivatives of the points by their instant's local parameters."""

    def priors(self) -> PriorTerms:
        """The constraints on the points other than the images. R and S may be 0."""

    def apply_step(self, local: np.ndarray, shared: np.ndarray) -> Self:
        """The structure after steps of (N, L) local and (S,) shared parameters."""


@dataclass(frozen=True, eq=False)
class ImageObservations:
    """Where each camera saw each point.

    Attributes:
        pixels: (N, C, J, 2), NaN where not seen.
        weights: (N, C, J) inverse variances, in 1 / pixels².
        velocities: (N, C, J, 2) pixels/s, if delays are free. With delay d, a camera saw `pixels + d * velocities`.
        jitters: (C,) the standard deviation in seconds of each frame's own timing error, if those are to be estimated.
    """

    pixels: np.ndarray
    weights: np.ndarray
    velocities: np.ndarray | None = None
    jitters: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class BundleResult:
    """The adjusted cameras and scene.

    Attributes:
        delays: (C,) seconds.
        errors: (N, C, J) reprojection errors in pixels, after the timing errors are allowed for; NaN where not seen.
        sigmas: for each field of `CameraPrior`, the (C,) posterior standard deviations that the weights imply.
        timing_errors: (N, C) each frame's timing error, in multiples of its camera's jitter.
    """

    cameras: list[Camera]
    structure: SceneStructure
    delays: np.ndarray
    errors: np.ndarray
    sigmas: dict[str, np.ndarray]
    timing_errors: np.ndarray


def bundle_adjust(
    cameras: Sequence[Camera],
    structure: SceneStructure,
    observations: ImageObservations,
    priors: Sequence[CameraPrior],
    max_iterations: int,
    prior_means: Sequence[Camera] | None = None,
) -> BundleResult:
    """Levenberg-Marquardt on a Cauchy loss. The first camera's extrinsics and clock are fixed, and define the world.

    The priors on the intrinsics are centred on those of `prior_means`, or else on the initial cameras.
    """
    sigmas = np.stack([prior.sigmas for prior in priors])
    sigmas[0, _EXTRINSICS_AND_DELAY] = 0
    deviations = np.stack([_intrinsics_step(*pair) for pair in zip(prior_means or cameras, cameras, strict=True)])
    state = _BundleState(list(cameras), structure, deviations, observations, sigmas)
    damping = 1e-4
    for _ in range(max_iterations):
        system = _SchurSystem(state)
        while damping < _MAX_DAMPING and (trial := state.apply_step(*system.solve(damping))).cost > state.cost:
            damping *= 8
        if damping >= _MAX_DAMPING:
            break
        gain, state, damping = 1 - trial.cost / max(state.cost, 1e-12), trial, max(damping / 8, 1e-9)
        if gain < _MIN_RELATIVE_GAIN:
            break
    errors = np.where(state.observed, np.linalg.norm(state.residuals, axis=-1), np.nan)
    posterior = _SchurSystem(state).posterior_sigmas()
    return BundleResult(state.cameras, state.structure, state.deviations[:, -1], errors, posterior, state.timing_errors)


class _BundleState:
    """The residuals, robust weights and cost at one estimate. `deviations` are (C, 16), from the priors' means."""

    def __init__(
        self,
        cameras: list[Camera],
        structure: SceneStructure,
        deviations: np.ndarray,
        observations: ImageObservations,
        sigmas: np.ndarray,
    ) -> None:
        self.cameras, self.structure, self.deviations, self.sigmas = cameras, structure, deviations, sigmas
        self.observations, self.priors = observations, structure.priors()
        pixels, weights, velocities = observations.pixels, observations.weights, observations.velocities
        self.observed = (weights > 0) & ~np.isnan(pixels[..., 0])
        if velocities is not None:
            pixels = pixels + deviations[:, -1, None, None] * velocities
        residuals = pixels - np.stack([camera.project(structure.points) for camera in cameras], axis=1)
        usable = ~np.isnan(residuals[..., 0]) & self.observed
        self.residuals = np.where(usable[..., None], residuals, _BEHIND_CAMERA_PX)
        self.timing_errors = np.zeros(self.observed.shape[:2])
        if observations.jitters is not None and velocities is not None:
            shifts = np.where(usable[..., None], velocities, 0) * observations.jitters[:, None, None]
            self.timing_errors = _fit_timing_errors(self.residuals, shifts, weights * usable)
            self.residuals = self.residuals + self.timing_errors[..., None, None] * shifts
        squares = weights * self.observed * (self.residuals**2).sum(axis=-1) / _CAUCHY_SCALE_SIGMAS**2
        self.weights = weights * usable / (1 + squares)
        self.precisions = np.divide(1, sigmas**2, where=sigmas > 0, out=np.zeros_like(sigmas))
        prior_cost = (self.precisions * deviations**2).sum() + (self.priors.residuals**2).sum()
        prior_cost += (self.timing_errors**2).sum()
        self.cost = float(_CAUCHY_SCALE_SIGMAS**2 * np.log1p(squares).sum() + prior_cost)

    def apply_step(self, camera_steps: np.ndarray, local: np.ndarray, shared: np.ndarray) -> "_BundleState":
        cameras = [_step_camera(camera, step) for camera, step in zip(self.cameras, camera_steps, strict=True)]
        structure = self.structure.apply_step(local, shared)
        return _BundleState(cameras, structure, self.deviations + camera_steps, self.observations, self.sigmas)


def _fit_timing_errors(residuals: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, C) each frame's timing error in standard deviations, one of which moves its points by (N, C, J, 2) pixels."""
    along, squared_shifts, robust = (residuals * shifts).sum(axis=-1), (shifts**2).sum(axis=-1), weights
    for _ in range(3):
        errors = -(robust * along).sum(axis=-1) / (1 + (robust * squared_shifts).sum(axis=-1))
        squares = ((residuals + errors[..., None, None] * shifts) ** 2).sum(axis=-1)
        robust = weights / (1 + weights * squares / _CAUCHY_SCALE_SIGMAS**2)
    return errors


class _SchurSystem:
    """The normal equations, solved by the Schur complement, so the cost is linear in the number of instants.

    The global parameters are the cameras' free ones followed by the structure's shared ones. Each instant's local
    parameters are eliminated.
    """

    def __init__(self, state: _BundleState) -> None:
        self._free = state.sigmas > 0
        jacobian, priors = state.structure.jacobian(), state.priors
        velocities, jitters = state.observations.velocities, state.observations.jitters
        count, joints, _, local_size = jacobian.shape
        bounds = np.cumsum([0, *self._free.sum(axis=1), priors.shared_jacobian.shape[2]])
        self._global_hessian, self._global_rhs = np.zeros((bounds[-1], bounds[-1])), np.zeros(bounds[-1])
        self._local_hessian = np.zeros((count, local_size, local_size))
        self._local_rhs = np.zeros((count, local_size, 1))
        self._coupling = np.zeros((count, bounds[-1], local_size))
        point_hessian, point_rhs = np.zeros((count, joints, 3, 3)), np.zeros((count, joints, 3, 1))
        flat = jacobian.reshape(count, -1, local_size)
        for view, free in enumerate(self._free):
            by_camera, by_point = _projection_jacobians(state.cameras[view], state.structure.points)
            if velocities is not None:
                by_camera[..., -1] = -np.nan_to_num(velocities[:, view])
            root = np.sqrt(state.weights[:, view])[..., None, None]
            by_camera, by_point = by_camera[..., free] * root, by_point * root
            residuals = state.residuals[:, view, ..., None] * root
            block, rows = slice(bounds[view], bounds[view + 1]), by_camera.reshape(count * joints * 2, -1)
            self._global_hessian[block, block] = rows.T @ rows + np.diag(state.precisions[view, free])
            self._global_rhs[block] = rows.T @ residuals.ravel() - (state.precisions * state.deviations)[view, free]
            mixed = (by_point.swapaxes(-1, -2) @ by_camera).reshape(count, joints * 3, -1)
            self._coupling[:, block] = mixed.swapaxes(1, 2) @ flat
            point_hessian += by_point.swapaxes(-1, -2) @ by_point
            point_rhs += by_point.swapaxes(-1, -2) @ residuals
            if jitters is not None and velocities is not None:
                shifts = np.nan_to_num(velocities[:, view, ..., None]) * jitters[view] * root
                errors = state.timing_errors[:, view]
                self._eliminate_timing_errors(block, errors, shifts, residuals, by_camera, by_point @ jacobian)
        by_local, by_shared = priors.local_jacobian.swapaxes(1, 2), priors.shared_jacobian.swapaxes(1, 2)
        residuals, shared = priors.residuals[..., None], slice(bounds[-2], None)
        self._local_hessian += (
            flat.swapaxes(1, 2) @ (point_hessian @ jacobian).reshape(flat.shape) + by_local @ priors.local_jacobian
        )
        self._local_rhs += flat.swapaxes(1, 2) @ point_rhs.reshape(count, -1, 1) - by_local @ residuals
        self._global_hessian[shared, shared] = (by_shared @ priors.shared_jacobian).sum(axis=0)
        self._global_rhs[shared] = -(by_shared @ residuals).sum(axis=0)[:, 0]
        self._coupling[:, shared] = by_shared @ priors.local_jacobian

    def _eliminate_timing_errors(
        self, block: slice, errors: np.ndarray, shifts: np.ndarray, *weighted: np.ndarray
    ) -> None:
        """Marginalises one camera's (N,) timing errors, given its weighted (N, J, 2, ...) residuals and Jacobians."""
        scale = np.sqrt(1 + (shifts**2).sum(axis=(1, 2)))
        residual, by_camera, by_local = ((shifts * values).sum(axis=(1, 2)) / scale for values in weighted)
        residual += errors[:, None] / scale
        self._global_hessian[block, block] -= by_camera.T @ by_camera
        self._global_rhs[block] -= by_camera.T @ residual[:, 0]
        self._coupling[:, block] -= by_camera[:, :, None] * by_local[:, None]
        self._local_hessian -= by_local[:, :, None] * by_local[:, None]
        self._local_rhs -= (by_local * residual)[..., None]

    def solve(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The steps of the (C, 16) camera parameters, the (N, L) local parameters and the (S,) shared parameters."""
        reduced, local_inverse, transfer = self._reduce(damping)
        step = np.linalg.solve(reduced, self._global_rhs - (transfer @ self._local_rhs).sum(axis=0)[:, 0])
        local = (local_inverse @ self._local_rhs)[..., 0] - step @ transfer
        camera_steps = np.zeros(self._free.shape)
        camera_steps[self._free] = step[: self._free.sum()]
        return camera_steps, local, step[self._free.sum() :]

    def posterior_sigmas(self) -> dict[str, np.ndarray]:
        variances = np.zeros(self._free.shape)
        variances[self._free] = np.diag(np.linalg.inv(self._reduce(1e-9)[0]))[: self._free.sum()]
        blocks = np.split(np.abs(variances), np.cumsum(list(_PARAMETER_SIZES.values()))[:-1], axis=1)
        return {name: np.sqrt(block.sum(axis=1)) for name, block in zip(_PARAMETER_SIZES, blocks, strict=True)}

    def _reduce(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Schur complement, the inverses of the local Hessians, and the coupling multiplied by those."""
        local_inverse = np.linalg.inv(_damp(self._local_hessian, damping))
        transfer = self._coupling @ local_inverse
        reduced = _damp(self._global_hessian, damping) - np.tensordot(transfer, self._coupling, ((0, 2), (0, 2)))
        return reduced, local_inverse, transfer


def _damp(matrices: np.ndarray, damping: float) -> np.ndarray:
    return matrices + np.eye(matrices.shape[-1]) * (damping * matrices + 1e-6)


def _step_camera(camera: Camera, step: np.ndarray) -> Camera:
    """Applies a (16,) step. The camera rotates about the world's origin, so that the scene stays in view."""
    matrix = camera.matrix.copy()
    matrix[[0, 1], [0, 1]] *= np.exp(np.clip([step[6], step[6] + step[7]], -1, 1))
    matrix[:2, 2] += step[8:10]
    rotation, translation = rotation_from_vector(step[:3]) @ camera.rotation, camera.translation + step[3:6]
    return replace(
        camera, matrix=matrix, distortion=camera.distortion + step[10:15], rotation=rotation, translation=translation
    )


def _intrinsics_step(start: Camera, end: Camera) -> np.ndarray:
    """The (16,) step that gives `start` the intrinsics of `end`."""
    log_fx, log_fy = np.log(np.diag(end.matrix)[:2] / np.diag(start.matrix)[:2])
    principal_point, distortion = (end.matrix - start.matrix)[:2, 2], end.distortion - start.distortion
    return np.concatenate([np.zeros(6), [log_fx, log_fy - log_fx], principal_point, distortion, [0]])


def _projection_jacobians(camera: Camera, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The derivatives of (..., 3) world points' pixels: (..., 2, 16) by the camera, and (..., 2, 3) by the points."""
    rotated = points @ camera.rotation.T  # the Jacobian by the rotation needs this before the translation is added
    depth = np.maximum(rotated[..., 2:] + camera.translation[2], 1e-3)
    xy = (rotated[..., :2] + camera.translation[:2]) / depth
    x, y, r2 = xy[..., :1], xy[..., 1:], (xy**2).sum(axis=-1, keepdims=True)
    k1, k2, p1, p2, k3 = camera.distortion
    radial, radial_slope = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)), k1 + r2 * (2 * k2 + 3 * r2 * k3)
    dx_dy = 2 * (radial_slope * x * y + p1 * x + p2 * y)
    dx_dx = radial + 2 * radial_slope * x * x + 2 * p1 * y + 6 * p2 * x
    dy_dy = radial + 2 * radial_slope * y * y + 6 * p1 * y + 2 * p2 * x
    by_xy = np.concatenate([dx_dx, dx_dy, dx_dy, dy_dy], axis=-1).reshape(*xy.shape, 2)
    focal = camera.matrix[:2, :2]
    by_camera_point = focal @ np.concatenate([by_xy, -by_xy @ xy[..., None]], axis=-1) / depth[..., None]

    by_camera = np.zeros((*xy.shape, _PARAMETER_COUNT))
    by_camera[..., :3], by_camera[..., 3:6] = -by_camera_point @ cross_matrix(rotated), by_camera_point
    by_camera[..., 6] = camera.distort(xy) * np.diag(focal)
    by_camera[..., 1, 7] = by_camera[..., 1, 6]
    by_camera[..., 8:10] = np.eye(2)
    by_p1, by_p2 = np.concatenate([2 * x * y, r2 + 2 * y * y], -1), np.concatenate([r2 + 2 * x * x, 2 * x * y], -1)
    by_camera[..., 10:15] = focal @ np.stack([xy * r2, xy * r2**2, by_p1, by_p2, xy * r2**3], axis=-1)
    return by_camera, by_camera_point @ camera.rotation
