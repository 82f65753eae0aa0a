"""Takes a moving camera's rotation and zoom out of the keypoints, so that the rest can treat it as a fixed camera.

The keypoints are moved into a virtual camera. It keeps still, in the stabilised axes, unless the real camera pans too
far for one image to hold; it then follows smoothly.
"""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.monocular.ground_plane import LEVEL_CAMERA_UP
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.camera import BackgroundMotion, Camera, CameraPath
from kinetrace.core.capture import Recording
from kinetrace.core.geometry import (
    nearest_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
    unit_vector,
    vector_from_rotation,
)
from kinetrace.core.time_series import frame_period, in_short_gap, interpolate, moving_average

_MAX_BRIDGED_S = 0.3  # a flash or a blur this short is bridged at the speed on either side
_MAX_VIRTUAL_PAN_RAD = np.radians(20)  # between the real camera and the virtual one
_MIN_ROTATION_RAD = 0.002  # about 1 cm where a person stands
_SMOOTHING_S = 1.0
# A carried camera's parallax grows by this many long sides of the image each second, which a hand's sway does not do.
_MIN_PARALLAX_RATE, _PARALLAX_RADIUS_S = 0.012, 0.75


@dataclass(frozen=True, eq=False)
class Stabilisation:
    """A moving camera in each frame of a view.

    Attributes:
        to_virtual: (T, 3, 3) from the real camera's axes to the virtual camera's.
        pan: (T, 3, 3) from those to the stabilised axes.
        centres: (T, 3) metres in the stabilised axes. They are zero until `camera_travel` has found them.
        zoom: (T,) the real focal length over the virtual one.
        lost: (T,) whether the background could not be followed for too long to bridge.
        parallax_rate: (T,) the growth of the background's parallax, in long sides of the image each second.
        travelling: (T,) whether parallax shows that the camera changes its place.
    """

    frames: np.ndarray
    times: np.ndarray
    to_virtual: np.ndarray
    pan: np.ndarray
    centres: np.ndarray
    zoom: np.ndarray
    lost: np.ndarray
    parallax_rate: np.ndarray
    travelling: np.ndarray

    @classmethod
    def estimate(
        cls, recording: Recording, camera: Camera, intrinsics_known: bool, up: np.ndarray = LEVEL_CAMERA_UP
    ) -> "Stabilisation":
        """From the recording's background motion. `up` is in the real camera's axes while that travels.

        Known intrinsics, and a calibration's extrinsics, are those of the first frame. An assumed focal length is that
        of the widest frame.
        """
        background, times = recording.background_motion, recording.times
        assert background is not None
        bridged = in_short_gap(background.tracked[:, None], times, max(_MAX_BRIDGED_S, 3.5 * frame_period(times)))[:, 0]
        growth = moving_average(background.parallax, times, _PARALLAX_RADIUS_S) / frame_period(times)
        travelling = moving_average(growth > _MIN_PARALLAX_RATE, times, _PARALLAX_RADIUS_S) > 0

        def bridge(steps: np.ndarray) -> np.ndarray:
            steps[bridged] = interpolate(times[bridged], times[~bridged], steps[~bridged])
            return steps

        # Walking forwards enlarges the background too, which is no zoom.
        log_zoom = background.from_keyframe[:, 2]
        zoom_steps = bridge(log_zoom - _of_previous_frame(background, log_zoom, 0)) * ~travelling
        zoom = np.exp(zoom_steps.cumsum() - (0 if intrinsics_known else zoom_steps.cumsum().min()))
        steps = bridge(_rotation_steps(background, camera.matrix[0, 0] / max(camera.size) * zoom))
        # Parallax also passes for a steady tilt and roll, which whoever carries the camera would have corrected.
        drift = moving_average(steps, times, _SMOOTHING_S)
        steps -= travelling[:, None] * (drift - np.outer(drift[:, 1] / up[1], up))

        to_first = np.empty((len(times), 3, 3))
        total = np.eye(3)
        for row, step in enumerate(rotation_from_vector(-steps)):
            to_first[row] = total = total @ step
        to_virtual, pan = _choose_virtual_camera(to_first, times, keep_first_axes=not camera.assumed)
        lost = ~(background.tracked | bridged)
        return cls(recording.frames, times, to_virtual, pan, np.zeros((len(times), 3)), zoom, lost, growth, travelling)

    @property
    def is_camera_fixed(self) -> bool:
        """Whether the background proved to be still, as when someone had only blocked the view of it."""
        change = max(np.ptp(self.to_virtual, axis=0).max(), np.ptp(self.zoom) / 3)
        return bool(change < _MIN_ROTATION_RAD and not self.lost.any())

    @property
    def is_virtual_camera_fixed(self) -> bool:
        return not (self.travelling.any() or self.centres.any()) and np.allclose(self.pan, np.eye(3))

    def travels_throughout(self, rows: np.ndarray) -> bool:
        """Whether the parallax in these rows is that of steady travel, and not of a hand that sways now and then."""
        return bool(self.parallax_rate[rows].mean() > _MIN_PARALLAX_RATE)

    def at(self, frames: np.ndarray) -> "Stabilisation":
        rows = np.searchsorted(self.frames, frames)
        return Stabilisation(*(array[rows] for array in vars(self).values()))

    def stabilise(self, pixels: np.ndarray, camera: Camera) -> np.ndarray:
        """(T, J, 2) undistorted pixels of the real camera, as the virtual camera would see them."""

        def stabilise_rows(points: np.ndarray, zoom: np.ndarray, to_virtual: np.ndarray) -> np.ndarray:
            rays = camera.rays(points)
            rays[..., 2] *= zoom[:, None]
            return _to_pixels(rays @ to_virtual.swapaxes(1, 2), camera)

        return apply_in_chunks(stabilise_rows, pixels, self.zoom, self.to_virtual)

    def restore(self, pixels: np.ndarray, camera: Camera) -> np.ndarray:
        """The inverse of `stabilise`."""
        rays = camera.rays(pixels) @ self.to_virtual
        rays[..., 2] /= self.zoom[:, None]
        return _to_pixels(rays, camera)

    def virtual_path(self, camera: Camera) -> CameraPath:
        """The virtual camera in the world, given the `camera` whose axes are the stabilised ones."""
        rotations = self.pan.swapaxes(1, 2) @ camera.rotation
        return CameraPath(rotations, camera.camera_to_world(self.centres), np.ones(len(self.times)), ~self.lost)

    def real_path(self, camera: Camera) -> CameraPath:
        path = self.virtual_path(camera)
        return replace(path, rotations=self.to_virtual.swapaxes(1, 2) @ path.rotations, zoom=self.zoom)


def _to_pixels(rays: np.ndarray, camera: Camera) -> np.ndarray:
    return rays[..., :2] / np.maximum(rays[..., 2:], 0.05) @ camera.matrix[:2, :2].T + camera.matrix[:2, 2]


def _of_previous_frame(background: BackgroundMotion, values: np.ndarray, identity: float | np.ndarray) -> np.ndarray:
    """Each frame's predecessor in (T, ...) motions from a keyframe, as measured against that frame's own keyframe."""
    previous = np.concatenate([values[:1], values[:-1]])
    previous[1:][background.is_keyframe[:-1]] = identity
    return previous


def _rotation_steps(background: BackgroundMotion, focal: np.ndarray) -> np.ndarray:
    """(T, 3) rotation vectors that take the rays of the frame before to each frame's. `focal` is in long sides."""
    x, y, log_zoom, roll = background.from_keyframe.T
    halfway = focal * np.exp(-log_zoom / 2)
    rotations = rotation_from_quaternion(np.column_stack([np.full(len(x), 2), -y / halfway, x / halfway, roll]))
    return vector_from_rotation(rotations @ _of_previous_frame(background, rotations, np.eye(3)).swapaxes(1, 2))


def _choose_virtual_camera(
    to_first: np.ndarray, times: np.ndarray, keep_first_axes: bool
) -> tuple[np.ndarray, np.ndarray]:
    """`Stabilisation.to_virtual` and `pan`, from the (T, 3, 3) rotations of each frame's axes to the first frame's."""
    right, down = to_first[..., 0], to_first[..., 1]
    # A camera's horizontal axis stays level as it pans, so a wide pan shows the vertical even if the camera is tilted.
    level = right.T @ right / len(times) + 0.01 * (np.eye(3) - np.outer(*[unit_vector(down.mean(axis=0))] * 2))
    axis = np.linalg.eigh(level)[1][:, 0]
    yaw = np.unwrap(np.arctan2(np.cross(right[0], right) @ axis, right @ right[0]))
    to_stabilised = to_first
    if not keep_first_axes:
        yaw -= (yaw.min() + yaw.max()) / 2
        mean = nearest_rotation((rotation_from_vector(np.outer(-yaw, axis)) @ to_first).mean(axis=0))
        to_stabilised, axis = mean.T @ to_first, mean.T @ axis
    excess = yaw - np.clip(yaw, -_MAX_VIRTUAL_PAN_RAD, _MAX_VIRTUAL_PAN_RAD)
    pan = rotation_from_vector(np.outer(moving_average(excess, times, _SMOOTHING_S / 4), axis))
    return pan.swapaxes(1, 2) @ to_stabilised, pan
