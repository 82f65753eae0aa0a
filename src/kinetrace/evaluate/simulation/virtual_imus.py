"""Seeded virtual IMUs attached to known motion, with the errors of real sensors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kinetrace.core.geometry import (
    quaternion_from_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
    unit_vector,
)
from kinetrace.core.sensors import Sensor
from kinetrace.evaluate.simulation.virtual_cameras import smooth_noise

_WHITE_VARIANCE_FRACTION = 0.1  # The rest drifts, like soft tissue under a strap.
_UP = np.array([0.0, 0, 1])


@dataclass(frozen=True)
class ImuNoise:
    """The errors of simulated IMUs, in degrees. The mountings and the common heading are always random.

    Attributes:
        noise: the RMS error of a limb's direction. The twist has the same error as each of the other two axes.
        noise_s: the sigma, in seconds, of the Gaussian that smooths the noise.
        heading: the standard deviation of each sensor's heading about the common heading.
        drift: the standard deviation of each sensor's heading drift in one minute.
        slip: the angle by which the first sensor slips on its limb, about a random axis, in the middle third of the
            take.
        rate: the sampling rate, in Hz.
    """

    noise: float = 5.0
    noise_s: float = 0.3
    heading: float = 3.0
    drift: float = 10.0
    slip: float = 0.0
    rate: float = 60.0


@dataclass(frozen=True, eq=False)
class SimulatedImus:
    """Virtual sensors, with the true values of the parameters that IMU calibration estimates.

    Attributes:
        clock_offset: seconds to add to the sensors' times to get the cameras' times.
        headings: (S, N) radians, at each sample of each sensor.
        mountings: (S, 3, 3) rotations from sensor to segment.
    """

    sensors: list[Sensor]
    clock_offset: float
    headings: np.ndarray
    mountings: np.ndarray


def simulate_imus(
    segments: Mapping[str, np.ndarray], times: np.ndarray, rng: np.random.Generator, imu_noise: ImuNoise
) -> SimulatedImus:
    """Simulates one sensor on each segment, from the segments' (T, 3, 3) rotations to the world."""
    clock = np.arange(times[0] + rng.uniform(0, 1 / imu_noise.rate), times[-1], 1 / imu_noise.rate)
    offset, common_heading = rng.uniform(-20, 20), rng.uniform(-np.pi, np.pi)
    sensors, headings, mountings = list[Sensor](), [], []
    for name, rotations in segments.items():
        true_rotations = Sensor(name, times, quaternion_from_rotation(rotations)).rotations_at(clock)[0]
        slow_noise = smooth_noise((len(clock), 3), imu_noise.noise_s * imu_noise.rate, rng)
        noise = np.sqrt(1 - _WHITE_VARIANCE_FRACTION) * slow_noise
        noise += np.sqrt(_WHITE_VARIANCE_FRACTION) * rng.normal(size=noise.shape)
        noisy = true_rotations @ rotation_from_vector(np.radians(imu_noise.noise) / np.sqrt(2) * noise)
        after_slip, axis = clock > times[0] + np.ptp(times) * rng.uniform(1 / 3, 2 / 3), unit_vector(rng.normal(size=3))
        if not sensors:
            noisy[after_slip] = noisy[after_slip] @ rotation_from_vector(np.radians(imu_noise.slip) * axis)
        heading_error = rng.normal(0, imu_noise.heading) + rng.normal(0, imu_noise.drift) * (clock - clock[0]) / 60
        headings.append(common_heading + np.radians(heading_error))
        mountings.append(rotation_from_quaternion(rng.normal(size=4)))
        measured = rotation_from_vector(-headings[-1][:, None] * _UP) @ noisy @ mountings[-1].T
        sensors.append(Sensor(name, clock - offset, quaternion_from_rotation(measured), name))
    return SimulatedImus(sensors, offset, np.array(headings), np.array(mountings))
