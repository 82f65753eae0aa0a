"""Retargeting, measured in the exported file by a reader that shares no code with it."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import random_motion
from support.formats.animation import make_motion_capture, motion_from_rotations, somersault
from support.formats.characters import DESIGNS, squat_with_sway, write_character

from benchmarks.animation.characters import SIDES
from benchmarks.animation.errors import limb_errors_deg
from benchmarks.animation.posed_glb import PosedGlb
from benchmarks.animation.retargeting import measure_character
from kinetrace.body.retargeting.root_motion import root_trajectory
from kinetrace.body.skinning.armature import TO_Y_UP
from kinetrace.core.geometry import rotation_from_quaternion, unit_vector
from kinetrace.core.options import AnimationOptions, no_progress
from kinetrace.formats.animation import glb

every_convention = pytest.mark.parametrize("convention", DESIGNS)


def export(motion, folder, convention=None, **options):
    """Returns the file, and a function from a bone's name to its path."""
    character = convention and write_character(folder, convention)
    glb.write(make_motion_capture(motion), folder, no_progress, AnimationOptions(character, **options))
    file = PosedGlb(folder / "person1.glb")
    return file, lambda bone, point=None: file.path(DESIGNS[convention].node_name(bone) if convention else bone, point)


@every_convention
@pytest.mark.parametrize("motion", [random_motion(1, spread=2), somersault(), random_motion(2, frames=1)])
def test_the_limbs_take_the_persons_directions(convention, motion, tmp_path):
    assert limb_errors_deg(export(motion, tmp_path, convention)[1], motion).max() < 0.05


@every_convention
def test_a_standing_character_has_flat_feet_on_the_floor_and_its_thumbs_forwards(convention, tmp_path):
    _, path = export(motion_from_rotations({"pelvis": [[0, 0, 0]]}), tmp_path, convention)
    for side in SIDES:
        heel, toe = (path(f"{side}Foot", point)[0] for point in DESIGNS[convention].sole(side))
        np.testing.assert_allclose([heel[1], *(toe - heel)], [0, 0, 0, DESIGNS[convention].foot], atol=1e-4)
        np.testing.assert_allclose(
            unit_vector(path(f"{side}HandMiddle1") - path(f"{side}Hand")), [[0, -1, 0]], atol=1e-4
        )
        assert unit_vector(path(f"{side}HandIndex1") - path(f"{side}HandPinky1"))[0, 2] > 0.999


@every_convention
def test_planted_feet_stay_still_where_copying_the_angles_would_slide(convention):
    capture = make_motion_capture(squat_with_sway())
    errors, drifts = measure_character(capture, DESIGNS[convention])
    assert len(drifts) == 4 and drifts.max() < 0.003 and errors.max() < 2
    if convention == "vrm1":
        assert measure_character(capture, DESIGNS[convention], plant=False)[1].max() > 0.03


def test_feet_ride_a_treadmill_at_the_characters_scale(tmp_path):
    motion, design = squat_with_sway(belt_speed=1), DESIGNS["vrm1"]
    _, path = export(motion, tmp_path, "vrm1")
    scale = (design.thigh + design.shank) / (0.815 * 1.8 / 1.7)
    foot = path("LeftFoot")
    np.testing.assert_allclose(foot - foot[0], np.outer(motion.times, [0, 0, -scale]), atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_impossible_contacts_never_bend_a_limb_by_two_degrees(seed, tmp_path):
    motion = replace(random_motion(seed, spread=1), contacts=np.random.default_rng(seed).random((40, 2)) < 0.8)
    assert 0.1 < limb_errors_deg(export(motion, tmp_path, "vrm1")[1], motion).max() < 2


@pytest.mark.parametrize("convention", [None, *DESIGNS])
def test_the_root_carries_the_travel_and_moves_no_joint(convention, tmp_path):
    motion, name = random_motion(5, frames=90), "root" if convention == "unreal" else "Root"
    _, plain = export(motion, tmp_path, convention)
    file, rooted = export(motion, tmp_path, convention, root_bone=True)
    np.testing.assert_allclose(rooted("LeftHand"), plain("LeftHand"), atol=1e-5)
    root = file.path(name)
    assert file.names.count(name) == 1 and file.names.index(name) in file.json["skins"][0]["joints"]
    np.testing.assert_allclose(root[:, 1], 0, atol=1e-6)
    np.testing.assert_allclose(root[:, [0, 2]], plain("Hips")[:, [0, 2]], atol=0.03)

    file, in_place = export(motion, tmp_path, convention, root_bone=True, in_place=True)
    np.testing.assert_allclose(file.path(name), 0, atol=1e-6)
    np.testing.assert_allclose(in_place("LeftHand") + root, plain("LeftHand"), atol=1e-5)


def test_the_root_follows_a_turn_and_ignores_a_somersault():
    def headings(motion):
        pelvis = TO_Y_UP @ rotation_from_quaternion(motion.rotations[:, 0]) @ TO_Y_UP.T
        return root_trajectory(motion.positions[:, 0] @ TO_Y_UP.T, pelvis, motion.times)[1][:, :, 2]

    np.testing.assert_allclose(headings(somersault()) - [0, 0, 1], 0, atol=1e-6)
    radians = np.linspace(0, 2 * np.pi, 121)
    turning = headings(motion_from_rotations({"pelvis": np.outer(np.degrees(radians), [0, 0, 1])}))
    np.testing.assert_allclose(turning[20:-20, [0, 2]].T, [np.sin(radians[20:-20]), np.cos(radians[20:-20])], atol=0.01)
