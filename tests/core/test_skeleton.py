"""The standard joint sets."""

from kinetrace.core.skeleton import BLAZEPOSE, BODY, WHOLE_BODY_JOINTS, skeleton_from_joints


def test_blazepose_joints_are_in_the_networks_order():
    names = ("left_eye", "right_eye", "left_ear", "left_shoulder", "right_wrist", "left_index", "left_hip", "right_toe")
    assert BLAZEPOSE.indices(names) == [2, 5, 7, 11, 16, 19, 23, 32]
    assert [BLAZEPOSE.mirror[joint] for joint in (0, 1, 11, 32)] == [0, 4, 12, 31]


def test_the_body_is_a_tree_with_parents_first():
    assert sorted(child for _, child in BODY.bones) == sorted(BODY.joints[1:])
    assert all(BODY.index(parent) < BODY.index(child) for parent, child in BODY.bones)


def test_whole_body_joints_mirror_as_in_coco_wholebody():
    mirror = skeleton_from_joints(WHOLE_BODY_JOINTS).mirror
    pairs = {17: 20, 23: 39, 31: 31, 40: 49, 59: 68, 63: 70, 78: 82, 88: 90, 91: 112, 111: 132}
    assert {joint: mirror[joint] for joint in pairs} == pairs
