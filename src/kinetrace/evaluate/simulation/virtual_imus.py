"""Seeded IMUs strapped to known motion, with the faults of real ones."""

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

_WHITE_VARIANCE_FRACTION = 0.1  # of the noise's variance; the rest wanders, as flesh does under a strap
_UP = np.array([0.0, 0, 1])


@dataclass(frozen=True)
class ImuNoise:
    """Degrees. Every sensor is also mounted at random, and their world faces anywhere.

    Attributes:
        noise: the RMS error of a limb's direction; its twist has as much again as either axis of that.
        noise_s: as `Faults.drift_s`.
        heading: standard deviation of each sensor's heading about the common one.
        drift: standard deviation of each sensor's drift in heading, in a minute.
        slip: by which the first sensor turns on its limb, about a random axis, somewhere in the middle third.
    """

    noise: float = 5.0
    noise_s: float = 0.3
    heading: float = 3.0
    drift: float = 10.0
    slip: float = 0.0
    rate: float = 60.0


@dataclass(frozen=True, eq=False)
class SimulatedImus:
    """Virtual sensors, and the truth of each, as `Worn` would state it.

    Attributes:
        headings: (S, N) radians at each of a sensor's times.
        mountings: (S, 3, 3).
    """

    sensors: list[Sensor]
    clock_offset: float
    headings: np.ndarray
    mountings: np.ndarray


def simulate_imus(
    segments: Mapping[str, np.ndarray], times: np.ndarray, rng: np.random.Generator, imu_noise: ImuNoise
) -> SimulatedImus:
    """A sensor on each of these segments, which have (T, 3, 3) rotations to the world."""
    clock = np.arange(times[0] + rng.uniform(0, 1 / imu_noise.rate), times[-1], 1 / imu_noise.rate)
    offset, common = rng.uniform(-20, 20), rng.uniform(-np.pi, np.pi)
    sensors, headings, mountings = list[Sensor](), [], []
    for name, rotations in segments.items():
        true = Sensor(name, times, quaternion_from_rotation(rotations)).rotations_at(clock)[0]
        noise = np.sqrt(1 - _WHITE_VARIANCE_FRACTION) * smooth_noise(
            (len(clock), 3), imu_noise.noise_s * imu_noise.rate, rng
        )
        noise += np.sqrt(_WHITE_VARIANCE_FRACTION) * rng.normal(size=noise.shape)
        shaken = true @ rotation_from_vector(np.radians(imu_noise.noise) / np.sqrt(2) * noise)
        late, axis = clock > times[0] + np.ptp(times) * rng.uniform(1 / 3, 2 / 3), unit_vector(rng.normal(size=3))
        if not sensors:
            shaken[late] = shaken[late] @ rotation_from_vector(np.radians(imu_noise.slip) * axis)
        astray = rng.normal(0, imu_noise.heading) + rng.normal(0, imu_noise.drift) * (clock - clock[0]) / 60
        headings.append(common + np.radians(astray))
        mountings.append(rotation_from_quaternion(rng.normal(size=4)))
        read = rotation_from_vector(-headings[-1][:, None] * _UP) @ shaken @ mountings[-1].T
        sensors.append(Sensor(name, clock - offset, quaternion_from_rotation(read), name))
    return SimulatedImus(sensors, offset, np.array(headings), np.array(mountings))
