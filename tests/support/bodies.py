"""Synthetic bodies and captures. They come from formulas, so their 3D is known and independent of any training data."""

import numpy as np
from scipy.spatial.transform import Rotation

from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.body.model.shape import standard_offsets
from kinetrace.core import geometry
from kinetrace.core.camera import Camera
from kinetrace.core.capture import CaptureData, Person, Repair, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Angles, Motion, State
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS, Skeleton

CAMERA = Camera.assume((1280, 720))
TALL_OFFSETS = standard_offsets(1.8)


def walking_poses(times, heading=0.7):
    """(T, J, 3) metres of `BODY` about the pelvis, Z up. At heading 0 it faces +X, with its left at +Y."""
    zero = np.zeros_like(times)

    def limb(length, forward_angle):
        return length * np.column_stack([np.sin(forward_angle), zero, -np.cos(forward_angle)])

    heights = {"pelvis": 0, "spine": 0.32, "thorax": 0.44, "neck": 0.53, "head": 0.62}
    points = {name: np.column_stack([zero, zero, zero + height]) for name, height in heights.items()}
    for side, sign in (("left", 1), ("right", -1)):
        swing, lift = sign * np.sin(2 * np.pi * times), sign * np.cos(2 * np.pi * times)
        thigh, arm = 0.1 + 0.35 * swing, -0.3 * swing
        shank = thigh - 0.15 - 0.8 * np.maximum(lift, 0) ** 2
        hip, shoulder = points["pelvis"] + [0, sign * 0.09, 0], points["pelvis"] + [0, sign * 0.17, 0.5]
        knee, elbow = hip + limb(0.41, thigh), shoulder + limb(0.28, arm) + [0, sign * 0.03, 0]
        ankle, wrist = knee + limb(0.41, shank), elbow + limb(0.25, arm + 0.5)
        parts = {"hip": hip, "knee": knee, "ankle": ankle, "shoulder": shoulder, "elbow": elbow, "wrist": wrist}
        parts |= {"hand": wrist + limb(0.085, arm + 0.5), "toe": ankle + limb(0.18, shank + 1.3)}
        parts["heel"] = ankle + limb(0.08, shank - 0.6)
        points |= {f"{side}_{part}": position for part, position in parts.items()}
    return np.stack([points[joint] for joint in BODY.joints], axis=1) @ Rotation.from_euler("z", heading).as_matrix().T


def random_motion(seed, frames=40, rate=30.0, spread=0.5):
    """A fitted motion made by forward kinematics: every joint swings smoothly, and the body travels along +X."""
    rng, times = np.random.default_rng(seed), np.arange(frames) / rate
    swings = (
        spread
        * rng.normal(0, 0.5, (len(BODY), 3))
        * np.sin(3 * times[:, None, None] + rng.uniform(0, 6, (len(BODY), 3)))
    )
    world = [Rotation.from_rotvec(swing) for swing in swings.swapaxes(0, 1)]
    offsets = standard_offsets(1.8)
    positions = [np.array([0.3, 0.2, 0.95]) + np.outer(times, [1, 0, 0])]
    for joint, parent in enumerate(BODY.parents[1:], start=1):
        world[joint] = world[parent] * world[joint]
        positions.append(positions[parent] + world[parent].apply(offsets[joint]))
    rotations = np.stack([rotation.as_quat(scalar_first=True) for rotation in world], axis=1)
    states = np.full((frames, len(BODY)), State.MEASURED, np.uint8)
    return Motion(BODY, np.arange(frames), times, np.stack(positions, axis=1), states, "world", rotations, offsets)


def project_keypoints(positions, times, joints=LIMB_JOINTS, place=(0.0, 5.0, 0.0)):
    """The exact keypoints in `CAMERA` of a body that stands at `place`."""
    pixels = (positions[:, BODY.indices(joints)] + place) @ CAMERA.rotation.T @ CAMERA.matrix.T
    points, count = pixels[..., :2] / pixels[..., 2:], len(times)
    return Keypoints(Skeleton(joints), np.arange(count), times, points, np.ones(points.shape[:2]), np.ones(count))


def random_capture(seed, views=1, people=2):
    """A capture in which every field has random values, with gaps and missing values."""
    rng = np.random.default_rng(seed)
    frames = np.arange(5, 25)
    times = frames / 29.97

    def rows():
        selected = np.sort(rng.choice(len(frames), rng.integers(1, len(frames)), replace=False))
        return frames[selected], times[selected], len(selected)

    def keypoints():
        *timeline, count = rows()
        confidence = np.where(rng.random((count, 33)) < 0.2, 0, rng.uniform(0.01, 1, (count, 33)))
        points = np.where(confidence[..., None] > 0, rng.uniform(0, 700, (count, 33, 2)), np.nan)
        return Keypoints(BLAZEPOSE, *timeline, points, confidence, rng.random(count))

    def motion():
        *timeline, count = rows()
        states = rng.integers(3, size=(count, len(BODY)), dtype=np.uint8)
        positions = np.where(states[..., None] > 0, rng.normal(size=(count, len(BODY), 3)), np.nan)
        fitted = rng.normal(size=(count, len(BODY), 4)), rng.random((len(BODY), 3)), rng.random((count, 2)) < 0.5
        return Motion(BODY, *timeline, positions, states, "world", *(fitted if rng.random() < 0.5 else ()))

    repairs = (Repair("swap", 6, 8, ("left_knee", "right_knee")),)

    def person(id_):
        person_motion = motion()
        angles = Angles(ANGLE_NAMES, rng.choice([np.nan, -12.345, 170], (len(person_motion.frames), len(ANGLE_NAMES))))
        return Person(
            id_, tuple(keypoints() for _ in range(views)), person_motion, repairs, {"q": rng.random()}, angles
        )

    return CaptureData(
        tuple(
            View(f"/clips/舞 é {n}.mp4", "video", "ab" * 32, frames, times, CAMERA, rng.normal()) for n in range(views)
        ),
        tuple(person(n + 1) for n in range(people)),
        {"quality": "balanced", "fps": None, "start": 1.5, "array": "not one"},
        {"network.onnx": "cd" * 32},
        ("A note.",),
    )


def motion_from_local_rotations(local, heading=0.0):
    """A fitted motion of a 1.8 m body, from a scipy Rotation of each named joint in its parent."""
    count = max(len(np.atleast_2d(rotation.as_quat())) for rotation in local.values())
    world = []
    for name, parent in zip(BODY.joints, BODY.parents, strict=True):
        base = world[parent] if world else Rotation.from_euler("z", np.full((count, 1), heading))
        world.append(base * local.get(name, Rotation.identity()))
    rotations = np.stack([rotation.as_matrix() for rotation in world], axis=1)
    positions = forward_kinematics(BODY, TALL_OFFSETS, rotations) + np.array([0, 0, 1])
    states, frames = np.full((count, len(BODY)), State.MEASURED, np.uint8), np.arange(count)
    return Motion(
        BODY,
        frames,
        frames / 30,
        positions,
        states,
        "world",
        geometry.quaternion_from_rotation(rotations),
        TALL_OFFSETS,
    )
