"""Joint centres, units and axes from the marker sets that TRC and C3D share."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.fitted_motions import capture_of, motion_from_angles
from support.formats.marker_sets import (
    CENTRES,
    LEGS,
    MIRRORS,
    assert_centres,
    read_joints,
    standing_markers,
    write_static_trc,
)

from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import both_sides
from kinetrace.formats.mocap.marker_names import find_landmark
from kinetrace.formats.opensim import trc


@pytest.mark.parametrize("pelvis", [("Y", 180, 1.0), ("Y", 90, 0.12)], ids=["handstand", "lying"])
def test_a_person_who_is_not_upright_is_not_rotated(tmp_path, pelvis):
    arms = dict.fromkeys(both_sides("shoulder"), ("Y", -180))
    motion = motion_from_angles(np.arange(2.0), {"pelvis": pelvis[:2]} | arms, (2.0, 0.0, pelvis[2] + 0.15))
    trc.write(capture_of(motion), tmp_path, no_progress)
    np.testing.assert_allclose(trc.read(tmp_path / "person1.trc", None).motions[0].positions, motion.positions, 0, 1e-4)


@pytest.mark.parametrize(
    ("landmark", "names"),
    [
        ("left_asis", "LASI L.ASIS L_IAS ASISl lasi L.ASIS_study"),
        ("right_knee_lateral", "RKNE R.Knee.Lat R_FLE RLFC r_knee_study RLE"),
        ("left_ankle_medial", "LMED L.Ankle.Med L_TAM LMMAL L_mankle_study"),
        ("right_hip_centre", "RHJC RHJC_study RFEP"),
        ("right_shoulder", "RShoulder right_shoulder shoulder_r RIGHT-SHOULDER"),
        ("left_heel", "LHEE LHeel L_FCC LCAL L_calc_study"),
        ("sacrum", "SACR V.Sacral"),
        (None, "LTHI snout LKneeAngles *12"),
    ],
)
def test_the_names_of_common_marker_sets_are_recognised(landmark, names):
    assert {find_landmark(name) for name in names.split()} == {landmark}


def test_markers_on_the_skin_give_joint_centres(tmp_path):
    joints = read_joints(write_static_trc(tmp_path, standing_markers()))
    assert_centres(joints, ("hip", "knee", "ankle", "wrist"), 1e-4)
    assert_centres(joints, ("shoulder", "elbow"), 0.01)
    assert not {"spine", "thorax", "head", "left_hand"} & joints.keys()


def test_the_trunk_and_head_come_from_pairs_of_markers_or_from_the_crown(tmp_path):
    trunk = {"T10": (-0.1, 0, 1.25), "STRN": (0.12, 0, 1.23), "C7": (-0.05, 0, 1.52), "CLAV": (0.05, 0, 1.44)}
    joints = read_joints(write_static_trc(tmp_path, standing_markers() | trunk))
    np.testing.assert_allclose([joints["spine"], joints["neck"]], [(0.01, 0, 1.24), (0, 0, 1.48)], atol=1e-5)
    keypoints = {
        f"{side}{part}": np.multiply(CENTRES[part], (1, sign, 1)) for part in CENTRES for side, sign in MIRRORS
    }
    joints = read_joints(write_static_trc(tmp_path, keypoints | {"Neck": (0, 0, 1.5), "Head": (0, 0, 1.7)}))
    assert_centres(joints, CENTRES, 1e-5)
    assert joints["head"] == pytest.approx((0, 0, 1.57))


def test_a_lower_body_set_with_lateral_markers_and_a_sacrum_gives_joint_centres(tmp_path):
    markers = standing_markers(["ASI", "KNE", "ANK"]) | {"V.Sacral": (-0.08, 0, 1.0)}
    helen_hayes = {name.replace("KNE", ".Knee").replace("ANK", ".Ankle"): point for name, point in markers.items()}
    joints = read_joints(write_static_trc(tmp_path, helen_hayes))
    assert set(joints) == {"pelvis", *both_sides("hip", "knee", "ankle")}
    assert_centres(joints, ("hip", "knee", "ankle"), 0.01)


def test_markers_without_a_side_are_assigned_to_the_side_that_they_lie_on(tmp_path):
    arm = {"ACRO_tip": "RSHO", "EPICl": "RELB", "STYLr": "RWRA", "STYLu": "RWRB"}
    joints = read_joints(
        write_static_trc(
            tmp_path, standing_markers(["ASI", "PSI"]) | {new: standing_markers()[old] for new, old in arm.items()}
        )
    )
    assert set(joints) == {"pelvis", *both_sides("hip"), "right_shoulder", "right_elbow", "right_wrist"}


@pytest.mark.parametrize(
    ("units", "scale"), [("mm", 1e3), ("Centimeters", 1e2), ("m", 1e3), ("mm", 1), ("", 1 / 0.0254)]
)
def test_units_are_checked_against_the_body(tmp_path, units, scale):
    path = write_static_trc(tmp_path, standing_markers(LEGS), units, scale=scale)
    assert_centres(read_joints(path), ("hip", "knee"), 1e-4)
    assert bool(trc.read(path, None).notes) == ((units, scale) not in (("mm", 1e3), ("Centimeters", 1e2)))


@pytest.mark.parametrize(("axis", "degrees"), [("x", 0), ("x", 90), ("x", 180), ("y", 90), ("y", -90)])
def test_any_up_axis_is_rotated_to_z_without_mirroring(tmp_path, axis, degrees):
    moved = {name: np.add(point, (3, 3, 0)) for name, point in standing_markers().items()}
    joints = read_joints(write_static_trc(tmp_path, moved, rotation=Rotation.from_euler(axis, degrees, degrees=True)))
    assert joints["left_knee"][2] == pytest.approx(0.5)
    assert np.cross(joints["left_toe"] - joints["left_heel"], joints["left_hip"] - joints["right_hip"])[2] > 0


def test_each_subject_is_a_person_and_a_prop_is_not(tmp_path):
    ann = {name.lower(): np.add(point, (2, 0, 0)) for name, point in standing_markers(LEGS, "Ann:").items()}
    path = write_static_trc(tmp_path, standing_markers(prefix="Bob:") | {"Box:corner": (1, 1, 1)} | ann)
    assert [read_joints(path, person)["left_knee"][0] for person in (0, 1)] == pytest.approx([0.03, 2.03])
    assert "ignored Box" in trc.read(path, None).notes[0]


def test_a_body_of_implausible_size_is_rejected(tmp_path):
    with pytest.raises(InputError, match="plausible body size"):
        trc.read(write_static_trc(tmp_path, standing_markers(), scale=1e5), None)
