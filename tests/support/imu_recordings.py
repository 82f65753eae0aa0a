"""A synthetic motion with known rotations, and its simulated keypoint and IMU files."""

from dataclasses import replace

import numpy as np

from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.sensors import LIMBS, SEGMENTS
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.metrics.errors3d import fill_gaps
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.evaluate.simulation.virtual_imus import ImuNoise, simulate_imus
from kinetrace.formats.calibration import write_calibration
from kinetrace.formats.capture.csv_writer import write_keypoints
from kinetrace.formats.imu import plain
from support.fitted_motions import motion_from_angles
from support.rigs import STATURE

SMALL_ERRORS = ImuNoise(noise=2.0)


def twisting_motion(times, seed=0, place=(0.0, 0.0)):
    """A random motion. The right knee is straight for long periods, which hides its hip rotation from cameras."""
    rng = np.random.default_rng(seed)

    def swing(size, middle=0.0):
        rates, phases = rng.uniform(1, 5, 3), rng.uniform(0, 6, 3)
        return middle + size * np.sin(np.outer(times, rates) + phases).mean(axis=1)

    degrees = {"pelvis": ("Z", swing(60)), "spine": ("XY", swing(15), swing(10)), "neck": ("Z", swing(50))}
    for side, sign in (("left", 1), ("right", -1)):
        degrees[f"{side}_shoulder"] = ("XY", sign * swing(50, 50), swing(60, -30))
        degrees[f"{side}_elbow"] = ("YZ", swing(40, -60), swing(60))
        degrees[f"{side}_hip"] = ("YXZ", swing(45, -15), sign * swing(15, 10), swing(25))
        degrees[f"{side}_knee"] = ("Y", swing(45, 45) * (1 if sign > 0 else np.sin(0.8 * times).clip(0)))
    path = np.column_stack(
        [place[0] + 0.4 * np.sin(0.5 * times), place[1] + 0.4 * np.cos(0.7 * times), 0.94 + 0 * times]
    )
    return motion_from_angles(times, degrees, path, STATURE)


def simulate_sensors(motion, segments=LIMBS, noise=SMALL_ERRORS, seed=0):
    rotations = rotation_from_quaternion(motion.rotations)
    by_segment = {name: rotations[:, BODY.index(SEGMENTS[name])] for name in segments}
    return simulate_imus(by_segment, motion.times, np.random.default_rng(seed), noise)


def write_sensors(path, sensors, names=None):
    plain.write(
        path, [replace(sensor, name=name) for sensor, name in zip(sensors, names, strict=True)] if names else sensors
    )
    return path


def write_views(folder, motions, count, corrupt=lambda view, keypoints: keypoints):
    """Writes keypoint files and their calibration. `corrupt` may change the first person's keypoints in each view."""
    rng, views = np.random.default_rng(1), [folder / f"cam{n}.csv" for n in range(count)]
    cameras = virtual_cameras.place_rig(np.concatenate([motion.positions for motion in motions]), count, rng)
    for n, (path, camera) in enumerate(zip(views, cameras, strict=True)):
        noise = virtual_cameras.KeypointNoise(0.004, 0.004, dropped=0)
        first, *others = (
            virtual_cameras.simulate_keypoints(motion.positions, motion.times, camera, STATURE, rng, noise)
            for motion in motions
        )
        write_keypoints(path, dict(enumerate([corrupt(n, first), *others], start=1)))
    write_calibration(folder / "rig.toml", {f"cam{n}": camera for n, camera in enumerate(cameras)}, [0.0] * count)
    return views, folder / "rig.toml"


def limb_positions(motion, truth):
    """The estimated and the true limb joints, on every frame of the truth."""
    limbs = BODY.indices(LIMB_JOINTS)
    return fill_gaps(motion.positions[:, limbs], motion.frames, truth.frames)[0], truth.positions[:, limbs]
