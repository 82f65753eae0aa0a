"""A person with known hands and head, and the keypoints that exact networks would give for them."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from kinetrace.body.model.hand import HAND_OFFSETS, finger_rotations
from kinetrace.body.parts.head import RIGID_FACE_CM
from kinetrace.body.people import assemble_person
from kinetrace.core.capture import CaptureData, View
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.parts.skeletons import FACE, FINGERS, HAND, HANDS, RELAXED_FINGERS_DEG
from kinetrace.core.parts.values import PartKeypoints
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.pipeline.parts.adding import attach_parts
from support.bodies import CAMERA, project_keypoints
from support.fitted_motions import motion_from_angles

TIMES = np.arange(60) / 30
PLACE = (1.0, 3.0, 0.4)  # well off the optical axis
HAND_BONES = [
    f"{side}Hand{bone}"
    for side in ("Left", "Right")
    for bone in ("", *(f"{finger.title()}{number}" for finger in FINGERS for number in range(1, 5)))
]


def view_of(camera=CAMERA):
    return View("/clips/hands.mp4", "video", "ab" * 32, np.arange(len(TIMES)), TIMES, camera)


def standing_person(elbow_deg=90.0, heading_deg=-70.0, camera_count=1):
    """The body's fit, which knows no twist of the forearms or the head."""
    bent = {f"{side}_elbow": ("y", -elbow_deg) for side in ("left", "right")}
    motion = motion_from_angles(TIMES, {"pelvis": ("z", heading_deg), **bent}, PLACE, 1.7)
    keypoints = project_keypoints(motion.positions, TIMES, (*LIMB_JOINTS, "head"), (0, 0, 0))
    keypoints = replace(keypoints, skeleton=replace(keypoints.skeleton, joints=(*LIMB_JOINTS, "nose")))
    return assemble_person(1, (keypoints,) * camera_count, motion, len(TIMES), foot_roll=False)


def segment_of(person, joint):
    return Rotation.from_quat(person.motion.rotations[0, BODY.index(joint)], scalar_first=True)


def true_hands(person, pronation=0.0, flexion=0.0, deviation=0.0, fingers=RELAXED_FINGERS_DEG):
    """(42, 3) joints in the world. Each rotation is written from anatomy, for the right hand, and then mirrored."""
    right = forward_kinematics(HAND, HAND_OFFSETS, finger_rotations(np.array([fingers], float)))[0] * (1, -1, 1)
    # The right palm faces left (+Y) and the thumb forwards (+X). Pronation takes the thumb inwards, to +Y.
    turn = Rotation.from_euler("z", pronation, degrees=True) * Rotation.from_rotvec([flexion, -deviation, 0], True)
    return np.vstack(
        [
            person.motion.positions[0, BODY.index(f"{side}_wrist")]
            + segment_of(person, f"{side}_elbow").apply(turn.apply(right) * mirror)
            for side, mirror in (("left", (1, -1, 1)), ("right", (1, 1, 1)))
        ]
    )


def true_face(person, rotation=0.0, bend=0.0, flexion=0.0):
    """(68, 3) landmarks in the world, with the nose's bridge on the body's keypoint."""
    points = np.tile(np.array(RIGID_FACE_CM[27], float), (len(FACE), 1))
    points[list(RIGID_FACE_CM)] = list(RIGID_FACE_CM.values())
    head = segment_of(person, "thorax") * Rotation.from_euler("ZXY", [rotation, bend, flexion], degrees=True)
    return person.motion.positions[0, BODY.index("head")] + head.apply(points - points[27]) / 100


def observe(joints, camera=CAMERA, rows=slice(None)):
    """The keypoints of hands or a face that keep this pose."""
    skeleton, shapes = (HANDS, []) if len(joints) == len(HANDS) else (FACE, [])
    for part in np.split(camera.world_to_camera(joints), 2 if skeleton is HANDS else 1):
        to_axis, _ = Rotation.align_vectors([0, 0, 1], part.mean(axis=0))
        shapes.append(to_axis.apply(part - part.mean(axis=0)) * 700)
    points, shapes = (np.tile(values, (len(TIMES), 1, 1)) for values in (camera.project(joints), np.vstack(shapes)))
    ones = np.ones(points.shape[:2])
    return PartKeypoints(skeleton, np.arange(len(TIMES)), TIMES, points, ones, ones[:, 0], shapes=shapes).take(rows)


def capture_with_parts(rows=slice(None), **hand_pose):
    """The head is turned 40° to the left."""
    person, views = standing_person(), (view_of(),)
    hands, face = observe(true_hands(person, **hand_pose), rows=rows), observe(true_face(person, 40), rows=rows)
    return CaptureData(views, (attach_parts(person, [hands], [face], views),))
