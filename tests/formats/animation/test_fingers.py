"""The fingers in the armature's files, read back by code that shares nothing with the writers."""

import numpy as np
import pytest
from support.formats.animation import GlbFile
from support.formats.captures import exportable
from support.formats.characters import DESIGNS, write_character
from support.hands import HAND_BONES, capture_with_parts

from benchmarks.animation.posed_glb import PosedGlb
from kinetrace.body.parts.hands import hand_motion
from kinetrace.core.geometry import unit_vector
from kinetrace.core.parts.skeletons import FINGER_DOFS, HAND
from kinetrace.formats.animation import bvh


@pytest.fixture(scope="module")
def capture():
    low, _, high = np.transpose(list(FINGER_DOFS.values()))
    fingers = np.random.default_rng(0).uniform(low, high)
    return exportable(capture_with_parts(slice(20), pronation=50, flexion=-30, deviation=10, fingers=fingers))


def true_joints(capture):
    """(42, 3) in the first frame, as left, up, forward."""
    return hand_motion(capture.people[0]).positions[0][:, [1, 2, 0]]


def test_the_mannequins_fingers_are_on_the_hands_joints_and_relax_when_unseen(capture, tmp_path):
    capture.export(tmp_path, ["glb"])
    file = GlbFile(tmp_path / "person1.glb")
    nodes = [file.names.index(bone) for bone in HAND_BONES]
    joints = file.matrices(0)[nodes, :3, 3]
    np.testing.assert_allclose(joints, true_joints(capture), atol=1e-4)
    assert file.inside(joints[[6, 7, 30, 39]], 0).all()
    assert np.degrees(
        2 * np.arccos(abs(file.tracks[nodes[HAND.index("ring_pip")], "rotation"][-1, 3]))
    ) == pytest.approx(20, abs=0.1)
    # At rest the palms are down, the fingers point outwards and the thumbs forwards.
    rest = file.matrices()[nodes, :3, 3]
    np.testing.assert_allclose(rest[[12, 33]] - rest[[0, 21]], [[0.181, 0, 0], [-0.181, 0, 0]], atol=1e-4)
    assert ((rest[[4, 25]] - rest[[0, 21]])[:, 1:] * [-1, 1] > 0.02).all()
    face = file.matrices(0)[[file.names.index(bone) for bone in ("Spine2", "Head")], :3, 2]
    assert np.degrees(np.arccos(face[0] @ face[1])) == pytest.approx(40, abs=1)


def test_bvh_has_the_same_fingers(capture, tmp_path, monkeypatch):
    capture.export(tmp_path, ["bvh"])
    monkeypatch.setattr(bvh, "recording_from_trees", lambda _, trees, *rest: trees[0])
    tree = bvh.read(tmp_path / "person1.bvh")
    first = [tree.names.index(bone) for bone in HAND_BONES[:: len(HAND)]]
    joints = np.vstack([tree.positions[0, start : start + len(HAND)] for start in first])
    np.testing.assert_allclose(joints, true_joints(capture), atol=1e-4)


@pytest.mark.parametrize("convention", DESIGNS)
def test_a_characters_fingers_take_the_persons_directions(capture, convention, tmp_path):
    capture.export(tmp_path, ["glb"], character=write_character(tmp_path, convention))
    file, truth = PosedGlb(tmp_path / "person1.glb"), dict(zip(HAND_BONES, true_joints(capture), strict=True))
    pairs = [(bone, f"{bone[:-1]}{int(bone[-1]) + 1}") for bone in HAND_BONES if bone[-1] in "12"]
    for start, end in [*pairs, ("LeftHand", "LeftHandMiddle1"), ("RightHand", "RightHandMiddle1")]:
        ours = np.subtract(*(file.path(DESIGNS[convention].node_name(bone))[0] for bone in (end, start)))
        assert unit_vector(ours) @ unit_vector(truth[end] - truth[start]) > np.cos(np.radians(0.5)), start
    for hand in ("LeftHand", "RightHand"):
        ends = [f"{hand}Index1", f"{hand}Pinky1", f"{hand}Middle1", hand]
        normals = [
            unit_vector(np.cross(index - pinky, middle - wrist))
            for index, pinky, middle, wrist in (
                [truth[bone] for bone in ends],
                [file.path(DESIGNS[convention].node_name(bone))[0] for bone in ends],
            )
        ]
        assert normals[0] @ normals[1] > np.cos(np.radians(0.5))
