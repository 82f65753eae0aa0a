"""Synthetic performances for the scoring tests, whose differences are known exactly."""

import numpy as np
from scipy.spatial.transform import Rotation

from kinetrace.core.capture import Person
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, both_sides
from support.bodies import walking_poses
from support.fitted_motions import motion_from_angles


def dance(seed, times):
    """(T, J, 3) positions at these times in a random routine that never repeats."""
    rng = np.random.default_rng(seed)

    def swing(amplitude, centre=0.0):
        rates, phases = rng.uniform(1, 5, 3), rng.uniform(0, 6, 3)
        return centre + amplitude * np.sin(np.outer(times, rates) + phases).mean(axis=1)

    degrees = {"pelvis": ("Z", swing(60)), "spine": ("XY", swing(15), swing(20))}
    for side, sign in (("left", 1), ("right", -1)):
        degrees[f"{side}_shoulder"] = ("XY", sign * swing(50, 50), swing(60, -30))
        degrees[f"{side}_elbow"] = ("Y", swing(30, -60))
        degrees[f"{side}_hip"] = ("Y", swing(35, -15))
        degrees[f"{side}_knee"] = ("Y", swing(30, 35))
    return motion_from_angles(np.arange(len(times)) / 30, degrees).positions


def squats(depths, seconds=2.0, arms=None):
    """One squat for each depth from 0 to 1, between two rests. `arms` raises the left arm in each, in degrees."""
    frames = round(30 * seconds)
    cycle = np.sin(np.linspace(0, np.pi, frames, endpoint=False)) ** 2
    depth, arm = (np.pad(np.outer(sizes, cycle).ravel(), 15) for sizes in (depths, arms or [0] * len(depths)))
    degrees = {"spine": ("Y", 25 * depth), "left_shoulder": ("XY", arm, -70 * depth)}
    degrees["right_shoulder"] = ("Y", -70 * depth)
    for side in ("left", "right"):
        degrees |= {f"{side}_hip": ("Y", -80 * depth), f"{side}_knee": ("Y", 110 * depth)}
    positions = motion_from_angles(np.arange(len(depth)) / 30, degrees).positions
    return positions - positions[:, [BODY.index("left_ankle")]] + [0, 0, 0.08]


def standing(seconds, elbows=0, heading=0):
    """(T, J, 3) positions of someone who stands and sways, with this elbow flexion and heading in degrees."""
    times = np.arange(round(30 * seconds)) / 30
    degrees = {"pelvis": ("ZY", heading + 8 * np.sin(times), 2 * np.sin(2 * times))}
    return motion_from_angles(times, degrees | dict.fromkeys(both_sides("elbow"), ("Y", -elbows))).positions


def walking_in(seconds, heading=0.7):
    """(T, J, 3) positions of a walk that ends at the origin, where the routines are performed."""
    times = np.arange(round(30 * seconds)) / 30
    path = np.outer(1.2 * (times - seconds), [np.cos(heading), np.sin(heading), 0])
    return walking_poses(times, heading) + path[:, None] + [0, 0, 0.94]


def rotate_heading(positions, degrees):
    return positions @ Rotation.from_euler("z", degrees, degrees=True).as_matrix().T


def mirror_positions(positions):
    return positions[:, BODY.mirror] * [1, -1, 1]


def bend_left_elbow(positions, degrees):
    """Flexes the left elbow further by (T,) degrees."""
    shoulder, elbow, wrist, hand = BODY.indices(f"left_{part}" for part in ("shoulder", "elbow", "wrist", "hand"))
    axis = np.cross(positions[:, elbow] - positions[:, shoulder], positions[:, wrist] - positions[:, elbow])
    rotation = Rotation.from_rotvec(axis / np.linalg.norm(axis, axis=1, keepdims=True) * np.radians(degrees)[:, None])
    moved = positions.copy()
    for joint in (wrist, hand):
        moved[:, joint] = positions[:, elbow] + rotation.apply(positions[:, joint] - positions[:, elbow])
    return moved


def make_person(positions, rate=30.0, start=0.0):
    frames = np.arange(len(positions))
    joints = dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True))
    return Person(1, (), Motion.from_joints(joints, frames, start + frames / rate))


def write_joints(path, positions):
    """Writes positions in the format of `joints3d.csv`, without states."""
    header = ["frame", "time_s", "person", *(f"{joint}_{axis}_m" for joint in BODY.joints for axis in "xyz")]
    frames = np.arange(len(positions))
    table = np.column_stack([frames, frames / 30, np.ones(len(frames)), positions.reshape(len(frames), -1)])
    np.savetxt(path, table, ["%d", "%.6f", "%d", *["%.5f"] * 3 * len(BODY)], ",", header=",".join(header), comments="")
    return path
