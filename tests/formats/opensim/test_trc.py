"""TRC and MOT files, and the marker sets that the readers know."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import random_motion
from support.fitted_motions import capture_of, hide_joints, motion_from_angles, stride_motion

from kinetrace.body.angles import joint_angles
from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.formats.mocap import c3d
from kinetrace.formats.mocap.marker_names import find_landmark
from kinetrace.formats.opensim import mot, trc

# Metres forward, left and up of someone standing: the left side and the midline, in Plug-in Gait's names.
SKIN = {
    "ASI": (0.08, 0.12, 1.0),
    "PSI": (-0.08, 0.05, 1.0),
    "KNE": (0.03, 0.14, 0.5),
    "KNM": (0.03, 0.04, 0.5),
    "ANK": (0.02, 0.125, 0.08),
    "MED": (0.02, 0.055, 0.08),
    "HEE": (-0.05, 0.09, 0.04),
    "TOE": (0.15, 0.09, 0.04),
    "SHO": (0.03, 0.18, 1.48),
    "ELB": (0.03, 0.22, 1.14),
    "WRA": (0.06, 0.18, 0.89),
    "WRB": (0.0, 0.18, 0.89),
}
# The hip is Harrington's for a pelvis 240 mm wide and 160 mm deep.
CENTRES = {"hip": (0.0317, 0.0865, 0.9171), "knee": (0.03, 0.09, 0.5), "ankle": (0.02, 0.09, 0.08)}
CENTRES |= {"shoulder": (0.03, 0.18, 1.42), "elbow": (0.03, 0.18, 1.14), "wrist": (0.03, 0.18, 0.89)}
MIRRORS = (("L", 1), ("R", -1))
LEGS = ["ASI", "PSI", "KNE", "KNM", "ANK", "MED", "HEE", "TOE"]


def standing(parts=SKIN, prefix=""):
    return {f"{prefix}{side}{part}": np.multiply(SKIN[part], (1, sign, 1)) for part in parts for side, sign in MIRRORS}


def typed(folder, markers, units="m", stated=3, turn=None, scale=1.0):
    """A TRC file of three still frames. The markers are given Z up, and written Y up unless `turn` says otherwise."""
    points = scale * (turn or Rotation.from_euler("x", -90, degrees=True)).apply(list(markers.values()))
    lines = ["PathFileType\t4\t(X/Y/Z)\tt.trc", "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits"]
    lines += [f"120\t120\t{stated}\t{len(markers)}\t{units}", "Frame#\tTime\t" + "\t\t\t".join(markers)]
    lines += ["\t\t" + "\t".join(f"{axis}{n + 1}" for n in range(len(markers)) for axis in "XYZ"), ""]
    lines += [f"{n + 1}\t{n / 120:.3f}\t" + "\t".join(f"{value:.5f}" for value in points.ravel()) for n in range(3)]
    (folder / "t.trc").write_text("\n".join(lines) + "\n")
    return folder / "t.trc"


def joints_in(path, person=0):
    motion = trc.read(path, None).motions[person]
    return {name: motion.positions[0, at] for at, name in enumerate(BODY.joints) if motion.states[0, at]}


def assert_centres(joints, parts, tolerance):
    for part in parts:
        for side, sign in (("left", 1), ("right", -1)):
            expected = np.multiply(CENTRES[part], (1, sign, 1))
            np.testing.assert_allclose(joints[f"{side}_{part}"], expected, atol=tolerance, err_msg=part)


def written_trc(folder, motion):
    notes = trc.write(capture_of(motion), folder, no_progress)
    rows = [line.split("\t") for line in (folder / "person1.trc").read_text().splitlines()]
    table = np.array(rows[6:], float)
    points = table[:, 2:].reshape(len(table), -1, 3).swapaxes(0, 1)
    return rows, table[:, 1], dict(zip(rows[3][2::3], points, strict=True)), notes


def written_mot(folder, motion):
    capture = capture_of(motion)
    capture = replace(capture, people=(replace(capture.people[0], angles=joint_angles(motion)),))
    notes = mot.write(capture, folder, no_progress)
    lines = (folder / "person1.mot").read_text().splitlines()
    return lines[:6], dict(zip(lines[6].split("\t"), np.loadtxt(lines[7:], ndmin=2).T, strict=True)), notes


def test_trc_has_opensims_layout_and_axes(tmp_path):
    rows, _, at, notes = written_trc(
        tmp_path, motion_from_angles(np.arange(4) / 29.97, {}, (1.0, 2.0, 0.9), stature=1.7)
    )
    assert rows[0] == ["PathFileType", "4", "(X/Y/Z)", "person1.trc"]
    assert rows[2] == ["29.97", "29.97", "4", "32", "m", "29.97", "1", "4"]
    assert rows[4][:6] == ["", "", "X1", "Y1", "Z1", "X2"] and rows[5] == [""]
    assert [row[0] for row in rows[6:]] == ["1", "2", "3", "4"] and {len(row) for row in rows[3:5] + rows[6:]} == {98}
    np.testing.assert_allclose(at["LKnee"][0], (1, 0.9 - 0.405, -2.088))
    assert at["Nose"][0, 0] > at["Head"][0, 0] and at["Head"][0, 1] == pytest.approx(1.71, abs=0.01)
    assert at["LSmallToe"][0, 2] < at["LBigToe"][0, 2] < at["RBigToe"][0, 2] < at["RSmallToe"][0, 2]
    assert not notes


def test_markers_ride_rigidly_on_their_segments(tmp_path):
    at = written_trc(tmp_path, random_motion(0))[2]
    for pair in (("Nose", "Head"), ("LSmallToe", "LHeel"), ("RShoulder", "LSJC"), ("Neck", "RSJC"), ("LHip", "RHJC")):
        assert np.ptp(np.linalg.norm(at[pair[0]] - at[pair[1]], axis=1)) < 1e-4


def test_gaps_and_unseen_limbs_are_nan_and_the_whole_stretch_is_named(tmp_path):
    motion = hide_joints(random_motion(1), slice(0, 5), ("left_toe",)).take(np.r_[0:10, 16:40])
    _, times, at, notes = written_trc(tmp_path, motion)
    np.testing.assert_allclose(times, np.arange(40) / 30, atol=1e-6)
    assert np.flatnonzero(np.isnan(at["RKnee"][:, 0])).tolist() == [*range(10, 16)]
    assert np.flatnonzero(np.isnan(at["LSmallToe"][:, 0])).tolist() == [*range(5), *range(10, 16)]
    assert "Scale the OpenSim model on 0.533 to 1.300 s" in notes[0] and "0.000 to 0.300 s" in notes[1]


def test_a_variable_rate_is_resampled(tmp_path):
    uneven = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, 30))
    _, times, at, _ = written_trc(tmp_path, motion_from_angles(uneven, {}, np.outer(uneven, [2, 0, 0])))
    assert np.ptp(np.diff(times)) < 3e-6
    np.testing.assert_allclose(at["LKnee"][:, 0], 2 * times, atol=1e-4)


@pytest.mark.parametrize("writer", [trc, mot, c3d])
def test_nobody_a_photo_and_unknown_travel(tmp_path, writer):
    assert writer.write(capture_of(), tmp_path, no_progress) == [] and not any(tmp_path.iterdir())
    notes = writer.write(
        capture_of(random_motion(0, frames=1), replace(random_motion(1), origin="pelvis")), tmp_path, no_progress
    )
    assert sorted(path.stem for path in tmp_path.glob("person?.*")) == ["person1", "person2"]
    assert [note[:7] for note in notes if "travel is unknown" in note] == ["person2"]


@pytest.mark.parametrize("format_", [trc, c3d])
@pytest.mark.parametrize("frames", [1, 40])
def test_our_own_files_read_back_as_the_same_joints(tmp_path, format_, frames):
    motion = hide_joints(random_motion(2, frames), slice(3, 9), ("right_wrist", "right_hand"))
    format_.write(capture_of(replace(motion, times=motion.times + 2)), tmp_path, no_progress)
    recording = format_.read(next(tmp_path.iterdir()), None)
    np.testing.assert_allclose(recording.motions[0].positions, motion.positions, atol=2e-5)
    np.testing.assert_allclose(recording.times, motion.times + 2, atol=1e-6)
    assert not recording.notes


@pytest.mark.parametrize("pelvis", [("Y", 180, 1.0), ("Y", 90, 0.12)], ids=["handstand", "lying"])
def test_someone_who_is_not_upright_is_not_stood_up(tmp_path, pelvis):
    arms = dict.fromkeys(both_sides("shoulder"), ("Y", -180))
    motion = motion_from_angles(np.arange(2.0), {"pelvis": pelvis[:2]} | arms, (2.0, 0.0, pelvis[2] + 0.15))
    trc.write(capture_of(motion), tmp_path, no_progress)
    np.testing.assert_allclose(trc.read(tmp_path / "person1.trc", None).motions[0].positions, motion.positions, 0, 1e-4)


@pytest.mark.parametrize("heading", [0, 90, 180, -120])
def test_mot_has_the_known_flexion_at_any_heading(tmp_path, heading):
    motion, flexion = stride_motion(heading, squat=1)
    header, columns, _ = written_mot(tmp_path, motion)
    assert mot.MODEL_FILENAME in header[0]
    assert header[1:] == ["version=1", "nRows=30", "nColumns=41", "inDegrees=yes", "endheader"]
    for name, degrees in flexion.items():
        np.testing.assert_allclose(columns[name], degrees, atol=1e-4)
    assert np.abs(np.diff(columns["pelvis_rotation"])).max() < 5


def test_mot_signs_are_the_models_on_both_sides(tmp_path):
    degrees = {"pelvis": ("Y", 10), "spine": ("Y", 15), "neck": ("Z", 25)}
    for side, sign in (("left", 1), ("right", -1)):
        degrees |= {f"{side}_hip": ("XZ", sign * 20, sign * 12), f"{side}_ankle": ("Y", -7)}
        degrees |= {f"{side}_shoulder": ("YX", -30, sign * 40), f"{side}_elbow": ("Y", -50)}
    _, columns, notes = written_mot(tmp_path, motion_from_angles(np.zeros(1), degrees, (1.0, 2.0, 0.9)))
    expected = {"pelvis_tilt": -10, "L5_S1_Flex_Ext": -15, "neck_rotation": 25, "pelvis_tz": -2}
    limbs = {"hip_adduction": -20, "hip_rotation": -12, "ankle_angle": 7, "subtalar_angle": 0}
    limbs |= {"arm_flex": 30, "arm_add": -40, "arm_rot": 0, "elbow_flex": 50, "pro_sup": 90}
    expected |= {f"{name}_{side}": value for name, value in limbs.items() for side in "lr"}
    assert {name: columns[name][0] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert mot.MODEL_FILENAME in notes[0] and "pro_sup" in notes[0]
    assert "hip_rotation_l 100%" in notes[1] and "arm_rot" not in notes[1]


@pytest.mark.parametrize(("axis", "name", "sign"), [("X", "list", 1), ("Y", "tilt", -1), ("Z", "rotation", 1)])
def test_cartwheels_somersaults_and_pirouettes_do_not_jump(tmp_path, axis, name, sign):
    times = np.arange(73) / 36
    columns = written_mot(tmp_path, motion_from_angles(times, {"pelvis": (axis, 350 * times)}))[1]
    np.testing.assert_allclose(columns[f"pelvis_{name}"], sign * 350 * times, atol=1e-3)


def test_mot_bridges_what_was_unseen_and_says_so(tmp_path):
    _, columns, notes = written_mot(
        tmp_path, hide_joints(random_motion(3), slice(None), ("left_wrist",)).take(np.r_[0:9, 30:40])
    )
    assert len(columns["time"]) == 40 and np.isfinite(list(columns.values())).all()
    assert "gaps are bridged (100% of frames)" in notes[-1]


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
def test_names_of_the_common_sets(landmark, names):
    assert {find_landmark(name) for name in names.split()} == {landmark}


def test_markers_on_the_skin_give_joint_centres(tmp_path):
    joints = joints_in(typed(tmp_path, standing()))
    assert_centres(joints, ("hip", "knee", "ankle", "wrist"), 1e-4)
    assert_centres(joints, ("shoulder", "elbow"), 0.01)
    assert not {"spine", "thorax", "head", "left_hand"} & joints.keys()


def test_the_trunk_and_head_come_from_pairs_of_markers_or_from_the_crown(tmp_path):
    trunk = {"T10": (-0.1, 0, 1.25), "STRN": (0.12, 0, 1.23), "C7": (-0.05, 0, 1.52), "CLAV": (0.05, 0, 1.44)}
    joints = joints_in(typed(tmp_path, standing() | trunk))
    np.testing.assert_allclose([joints["spine"], joints["neck"]], [(0.01, 0, 1.24), (0, 0, 1.48)], atol=1e-5)
    keypoints = {
        f"{side}{part}": np.multiply(CENTRES[part], (1, sign, 1)) for part in CENTRES for side, sign in MIRRORS
    }
    joints = joints_in(typed(tmp_path, keypoints | {"Neck": (0, 0, 1.5), "Head": (0, 0, 1.7)}))
    assert_centres(joints, CENTRES, 1e-5)
    assert joints["head"] == pytest.approx((0, 0, 1.57))


def test_a_lower_body_with_lateral_markers_and_a_sacrum(tmp_path):
    markers = standing(["ASI", "KNE", "ANK"]) | {"V.Sacral": (-0.08, 0, 1.0)}
    helen_hayes = {name.replace("KNE", ".Knee").replace("ANK", ".Ankle"): point for name, point in markers.items()}
    joints = joints_in(typed(tmp_path, helen_hayes))
    assert set(joints) == {"pelvis", *both_sides("hip", "knee", "ankle")}
    assert_centres(joints, ("hip", "knee", "ankle"), 0.01)


def test_an_arm_that_names_no_side_takes_the_one_it_is_on(tmp_path):
    arm = {"ACRO_tip": "RSHO", "EPICl": "RELB", "STYLr": "RWRA", "STYLu": "RWRB"}
    joints = joints_in(typed(tmp_path, standing(["ASI", "PSI"]) | {new: standing()[old] for new, old in arm.items()}))
    assert set(joints) == {"pelvis", *both_sides("hip"), "right_shoulder", "right_elbow", "right_wrist"}


@pytest.mark.parametrize(
    ("units", "scale"), [("mm", 1e3), ("Centimeters", 1e2), ("m", 1e3), ("mm", 1), ("", 1 / 0.0254)]
)
def test_units_are_checked_against_the_body(tmp_path, units, scale):
    path = typed(tmp_path, standing(LEGS), units, scale=scale)
    assert_centres(joints_in(path), ("hip", "knee"), 1e-4)
    assert bool(trc.read(path, None).notes) == ((units, scale) not in (("mm", 1e3), ("Centimeters", 1e2)))


@pytest.mark.parametrize(("axis", "degrees"), [("x", 0), ("x", 90), ("x", 180), ("y", 90), ("y", -90)])
def test_any_up_axis_is_turned_to_z_without_mirroring(tmp_path, axis, degrees):
    moved = {name: np.add(point, (3, 3, 0)) for name, point in standing().items()}
    joints = joints_in(typed(tmp_path, moved, turn=Rotation.from_euler(axis, degrees, degrees=True)))
    assert joints["left_knee"][2] == pytest.approx(0.5)
    assert np.cross(joints["left_toe"] - joints["left_heel"], joints["left_hip"] - joints["right_hip"])[2] > 0


def test_each_subject_is_a_person_and_a_prop_is_not(tmp_path):
    ann = {name.lower(): np.add(point, (2, 0, 0)) for name, point in standing(LEGS, "Ann:").items()}
    path = typed(tmp_path, standing(prefix="Bob:") | {"Box:corner": (1, 1, 1)} | ann)
    assert [joints_in(path, person)["left_knee"][0] for person in (0, 1)] == pytest.approx([0.03, 2.03])
    assert "passed over Box" in trc.read(path, None).notes[0]


@pytest.mark.parametrize("stated", [1, 652])
def test_a_header_that_miscounts_loses_and_invents_nothing(tmp_path, stated):
    recording = trc.read(typed(tmp_path, standing(), stated=stated), None)
    np.testing.assert_allclose(recording.times, np.arange(3) / 120)
    assert f"counts {stated} frames, but 3 follow" in recording.notes[0]


def test_a_missing_time_comes_from_the_rate(tmp_path):
    path = typed(tmp_path, standing())
    path.write_text(path.read_text().replace("\t0.000\t", "\t\t").replace("\t0.008\t", "\t5\t"))
    np.testing.assert_allclose(trc.read(path, None).times, 5 + np.arange(-1, 2) / 120)


def test_fps_replaces_the_files_rate(tmp_path):
    np.testing.assert_allclose(trc.read(typed(tmp_path, standing()), 240).times, np.arange(3) / 240)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\t", ",").replace("\n", ",,\r\n"),
        lambda text: text.replace("\t", ";").replace(".", ","),
        lambda text: text.replace("\t", "  "),
        lambda text: "Trial 4\n\n" + text.upper().replace("\n", "\n\n"),
    ],
    ids=["commas", "decimal commas", "spaces", "title, capitals and empty rows"],
)
def test_files_as_people_save_them(tmp_path, saved):
    path = typed(tmp_path, standing())
    path.write_bytes(saved(path.read_text()).encode())
    assert_centres(joints_in(path), ("hip", "knee"), 1e-4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("ASI", "paw").replace("SHO", "tail"), "Found: Lpaw, Rpaw.*Needed.*LASI"),
        (lambda text: text.replace("Frame#", ""), "no row begins with `Frame#`"),
        (lambda text: text.split("\n\n")[0], "no frames"),
        (lambda text: text.replace("\n3\t0.017", "\n2\t0.008"), "line 9: frames and times must rise"),
        (lambda text: text.replace("\n2\t0.008\t", "\n2\t0.008\tabc"), "line 8: a number is needed"),
        (lambda text: text.replace("\n2\t0.008\t", "\n2\t0.008\t7\t"), "line 8: 73 values"),
        (lambda text: text.replace("\t", " ").replace("\n2 0.008 0.08000", "\n2 0.008"), "line 8: 71 values"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, damage, message):
    path = typed(tmp_path, standing())
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=f"t.trc.*{message}"):
        trc.read(path, None)


def test_a_body_of_no_human_size_is_refused(tmp_path):
    with pytest.raises(InputError, match="no human size"):
        trc.read(typed(tmp_path, standing(), scale=1e5), None)
