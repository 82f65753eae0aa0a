"""Characters on disk, and captures with planted feet and with cameras, for the animation writers."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.animation.characters import CHARACTERS
from kinetrace.core.camera import Camera, CameraPath
from kinetrace.core.skeleton import BODY
from support.bodies import random_motion
from support.formats.animation import make_motion_capture, motion_from_rotations

DESIGNS = {design.convention: design for design in CHARACTERS.values()}


def write_character(folder, convention="mixamo", edit=None):
    """`edit` may change the document before it is written."""
    document, path = DESIGNS[convention].build(), folder / ("hero.vrm" if "vrm" in convention else "hero.glb")
    if edit:
        edit(document)
    path.write_bytes(document.to_bytes())
    return path


def squat_with_sway(belt_speed=0.0):
    """Both feet are exactly still, or carried by a belt, while the pelvis drops and tilts."""
    phase = np.linspace(0, 2 * np.pi, 61)
    knee, tilt = 55 * (1 - np.cos(phase)), 20 * np.sin(phase)
    pitch = {"pelvis": tilt}
    for side in ("left", "right"):
        pitch |= {f"{side}_hip": -0.7 * knee - tilt, f"{side}_knee": knee, f"{side}_ankle": -0.3 * knee}
    motion = motion_from_rotations({joint: np.outer(degrees, [0, 1, 0]) for joint, degrees in pitch.items()})
    ankle = motion.positions[:, [BODY.index("left_ankle")]]
    positions = motion.positions - ankle + ankle[0] - motion.times[:, None, None] * [belt_speed, 0, 0]
    return replace(motion, positions=positions, contacts=np.ones((len(phase), 2), bool))


def filmed_capture(moving):
    """Two people, and a camera with an off-centre principal point. A `moving` one travels, turns and zooms."""
    capture = make_motion_capture(random_motion(1, rate=24), random_motion(2, rate=24).scaled(0.8))
    camera = Camera.assume((1280, 720), 900)
    camera = replace(
        camera, translation=np.array([-1, 1.1, 5]), matrix=camera.matrix + np.outer([30, -20, 0], [0, 0, 1])
    )
    times = capture.views[0].times
    rotations = Rotation.from_rotvec(np.outer(times, [0.03, 0.1, 0.2])).as_matrix() @ camera.rotation
    path = CameraPath(rotations, camera.centre + np.outer(times, [0.5, 0.2, 0.1]), 1 + times / 4, times >= 0)
    return replace(capture, views=(replace(capture.views[0], camera=camera, camera_path=path if moving else None),))
