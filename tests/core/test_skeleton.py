"""The standard joint sets."""

from kinetrace.core.skeleton import BLAZEPOSE, BODY


def test_blazepose_joints_are_in_the_networks_order():
    names = ("left_eye", "right_eye", "left_ear", "left_shoulder", "right_wrist", "left_index", "left_hip", "right_toe")
    assert BLAZEPOSE.indices(names) == [2, 5, 7, 11, 16, 19, 23, 32]
    assert [BLAZEPOSE.mirror[joint] for joint in (0, 1, 11, 32)] == [0, 4, 12, 31]


def test_the_body_is_a_tree_with_parents_first():
    assert sorted(child for _, child in BODY.bones) == sorted(BODY.joints[1:])
    assert all(BODY.index(parent) < BODY.index(child) for parent, child in BODY.bones)
