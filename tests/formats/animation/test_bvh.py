"""BVH files: what we write, and what other programs write."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.bodies import random_motion
from support.formats.animation import incomplete_motion, make_motion_capture, motion_from_rotations, somersault

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.errors import InputError
from kinetrace.core.motion import State
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY
from kinetrace.formats.animation import bvh

NO_HEELS = [index for index, joint in enumerate(BODY.joints) if not joint.endswith("heel")]


def write_bvh(motion, folder):
    bvh.write(make_motion_capture(motion), folder, no_progress)
    return folder / "person1.bvh"


def channel_values(path):
    return np.loadtxt(path.read_text().split("MOTION\n")[1].splitlines()[2:], ndmin=2)


def edit_and_read(path, change):
    path.write_text(change(path.read_text()), encoding="utf-8", newline="")
    return bvh.read(path, None)


def joint_track(recording, joint):
    return recording.motions[0].positions[:, BODY.index(joint)]


def assert_reads_as(recording, motion):
    (read_motion,) = recording.motions
    np.testing.assert_allclose(read_motion.positions[:, NO_HEELS], motion.positions[:, NO_HEELS], atol=5e-5)


LYING = motion_from_rotations({"pelvis": [[0, 90, 0]] * 3})
CHILD = motion_from_rotations({"left_knee": [[0, 30, 0]] * 3}, standard_offsets(0.9))


@pytest.mark.parametrize(
    "motion",
    [random_motion(1, spread=2), random_motion(2, rate=30 / 1.001), somersault(), LYING, CHILD, random_motion(5, 1)],
)
def test_a_written_bvh_round_trips(motion, tmp_path):
    recording = bvh.read(write_bvh(motion, tmp_path), None)
    assert_reads_as(recording, motion)
    np.testing.assert_allclose(recording.times, motion.times, atol=1e-7)
    assert recording.notes == ()
    assert (recording.motions[0].states[:, BODY.index("left_heel")] == State.UNSEEN).all()


def test_a_t_pose_has_no_rotation_and_the_header_is_as_importers_expect(tmp_path):
    path = write_bvh(motion_from_rotations({"left_shoulder": [[90, 0, 0]], "right_shoulder": [[-90, 0, 0]]}), tmp_path)
    text = path.read_text()
    np.testing.assert_allclose(channel_values(path), [[0.2, 0.939, 0.5, *[0] * 66]], atol=1e-3)
    assert text.startswith("HIERARCHY\nROOT Hips\n{\n\tOFFSET 0.000000 0.000000 0.000000\n\tCHANNELS 6 Xposition")
    assert re.search(r"JOINT LeftForeArm\s+{\s+OFFSET 0.296471 0.000000 0.000000\s+CHANNELS 3 Zrotation Xrot", text)
    offsets = np.array(re.findall(r"OFFSET (\S+) (\S+) (\S+)", text), float)
    assert np.linalg.norm(offsets[1:], axis=1).min() > 0.01 and text.count("End Site") == 5


def test_euler_angles_stay_continuous_through_gimbal_lock_and_full_turns(tmp_path):
    angles = channel_values(write_bvh(somersault(), tmp_path))[:, 3:]
    assert np.abs(np.diff(angles, axis=0)).max() < 12.2
    np.testing.assert_allclose(angles[-1, :3], [0, 730, 0], atol=1e-3)


def test_gaps_are_interpolated_and_the_notes_give_the_start_frame(tmp_path):
    notes = bvh.write(make_motion_capture(random_motion(0), incomplete_motion()), tmp_path, no_progress)
    gaps, joints, start = notes
    assert gaps.startswith("person2.bvh: the person was not observed in 5 of 34") and "29 of 34" in joints
    assert start.startswith("person2.bvh: ") and "Start Frame to 7" in start
    assert (
        channel_values(tmp_path / "person2.bvh").shape == (34, 69)
        and np.isfinite(channel_values(tmp_path / "person2.bvh")).all()
    )


def test_a_variable_frame_rate_is_resampled(tmp_path):
    uneven = random_motion(1, frames=61, rate=60).take(np.r_[0:30:2, 30:61])
    recording = bvh.read(write_bvh(replace(uneven, frames=np.arange(46)), tmp_path), None)
    np.testing.assert_allclose(recording.times, np.arange(46) / 45)
    np.testing.assert_allclose(joint_track(recording, "pelvis")[:, 0], 0.3 + np.arange(46) / 45, atol=1e-4)


def test_root_relative_motion_reads_back_as_root_relative(tmp_path):
    motion = random_motion(1)
    motion = replace(motion, positions=motion.positions - motion.positions[:, :1], origin="pelvis")
    recording = bvh.read(write_bvh(motion, tmp_path), None)
    assert_reads_as(recording, motion)
    assert recording.motions[0].origin == "pelvis"


OUR_BONES = ["Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot"]
DIALECTS = {
    "mixamo": ("mixamorig:{Side}{}", "Shoulder Arm ForeArm Hand UpLeg Leg Foot", "mixamorig:Head"),
    "max": ("{Side}{}", "Collar Shoulder Elbow Wrist Hip Knee Ankle", "Head"),
    "biped": ("Bip01 {S} {}", "Clavicle UpperArm Forearm Hand Thigh Calf Foot", "Bip01 Head"),
    "daz": ("{s}{}", "Collar Shldr ForeArm Hand Thigh Shin Foot", "head"),
    "rigify": ("DEF-{}.{S}", "shoulder upper_arm forearm hand thigh shin foot", "DEF-head"),
    "unreal": ("{}_{s}", "clavicle upperarm lowerarm hand thigh calf foot", "head"),
    "ours": ("{Side}_{}", "collar shoulder elbow wrist hip knee ankle", "head"),
    "character": ("Zoé_{Side}{}", "Shoulder Arm ForeArm Hand UpLeg Leg Foot", "Zoé_Head"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_joint_names_of_other_programs_are_recognised(dialect, tmp_path):
    pattern, parts, head = DIALECTS[dialect]
    names = {"Head": head, "Hips": "root"} | {
        side + our_name: pattern.format(other_name, Side=side, S=side[0], s=side[0].lower())
        for side in ("Left", "Right")
        for our_name, other_name in zip(OUR_BONES, parts.split(), strict=True)
    }
    path = write_bvh(random_motion(1), tmp_path)
    assert_reads_as(
        edit_and_read(path, lambda text: re.sub(r"(?<=T )\w+", lambda m: names.get(m[0], m[0]), text)), random_motion(1)
    )


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(".", ",").replace(" ", "\t"),
        lambda text: re.sub(r"\s+{", " {", text),
        lambda text: "Exported by a joint venture\n" + text,
    ],
)
def test_case_encoding_and_whitespace_do_not_change_the_result(change, tmp_path):
    assert_reads_as(edit_and_read(write_bvh(random_motion(1), tmp_path), change), random_motion(1))


def write_stick_figure(folder, rows, scale=1.0, order="ZXY", z_up=False):
    """Hips and shoulders about a root, with a left thigh 0.4 m long. Each row is the root's six numbers."""

    def joint(name, offset, inner=""):
        x, y, z = np.multiply(offset, scale)
        return f"JOINT {name}\n{{\nOFFSET {x} {-z if z_up else y} {y if z_up else z}\nCHANNELS 0\n{inner}}}\n"

    body = joint("LeftUpLeg", [0.1, 0, 0], joint("LeftLeg", [0, -0.4, 0])) + joint("RightUpLeg", [-0.1, 0, 0])
    body += joint("LeftArm", [0.2, 0.5, 0]) + joint("RightArm", [-0.2, 0.5, 0])
    channels = "Xposition Yposition Zposition " + " ".join(f"{axis}rotation" for axis in order)
    frames = "\n".join(" ".join(map(str, row)) for row in np.multiply(rows, [scale] * 3 + [1] * 3))
    path = folder / "stick.bvh"
    path.write_text(
        f"HIERARCHY\nROOT Hips\n{{\nOFFSET 0 0 0\nCHANNELS 6 {channels}\n{body}}}\n"
        f"MOTION\nFrames: {len(rows)}\nFrame Time: .0083333\n{frames}\n"
    )
    return path


@pytest.mark.parametrize(("order", "left_hip"), [("ZXY", [0, 0, 1.1]), ("XZY", [0.1, 0, 1]), ("YZX", [0, 0, 1.1])])
def test_the_first_channel_is_the_outermost_rotation(order, left_hip, tmp_path):
    recording = bvh.read(write_stick_figure(tmp_path, [[0, 1, 0, 90, 90, 0]], order=order), None)
    np.testing.assert_allclose(joint_track(recording, "left_hip"), [left_hip], atol=1e-9)


@pytest.mark.parametrize(
    ("scale", "name"), [(100, "centi"), (1000, "milli"), (1 / 0.0254, "inch"), (0.45 / 0.0254, "CMU")]
)
def test_the_unit_is_inferred_from_the_size_of_the_body(scale, name, tmp_path):
    recording = bvh.read(write_stick_figure(tmp_path, [[0, 1, 2, 0, 0, 0]] * 2, scale), None)
    np.testing.assert_allclose(joint_track(recording, "left_knee"), [[2, 0.1, 0.6]] * 2)
    assert name in recording.notes[0] and recording.times[1] == 1 / 120
    assert (recording.motions[0].states[0] == State.MEASURED).sum() == 6  # nothing that the file lacks


def test_an_uncommon_unit_is_scaled_to_the_standard_stature(tmp_path):
    recording = bvh.read(write_stick_figure(tmp_path, [[0, 1, 0, 0, 0, 0]], 300), None)
    assert (
        joint_track(recording, "pelvis")[0, 2] == pytest.approx(1, abs=0.02) and "no common unit" in recording.notes[0]
    )


@pytest.mark.parametrize(("z_up", "pitch"), [(True, 0), (False, 90)], ids=["skeleton", "motion only"])
def test_z_up_is_detected(z_up, pitch, tmp_path):
    recording = bvh.read(write_stick_figure(tmp_path, [[0, 2, 0.45, 0, pitch, 0]], z_up=z_up), None)
    np.testing.assert_allclose(joint_track(recording, "left_shoulder"), [[0.2, 2, 0.95]])
    assert recording.notes == ("Z is assumed to be up.",)


def test_a_leading_t_pose_is_dropped_but_a_motion_that_starts_in_one_is_kept(tmp_path):
    def arms(degrees):
        return motion_from_rotations(
            {"left_shoulder": np.outer(degrees, [1, 0, 0]), "right_shoulder": np.outer(degrees, [-1, 0, 0])}
        )

    cut = bvh.read(write_bvh(arms([90, 10, 11, 12, 13, 14]), tmp_path), 60)
    assert cut.motions[0].frames.tolist() == [1, 2, 3, 4, 5] and cut.motions[0].times[0] == 1 / 60
    assert len(cut.frames) == 6 and "T-pose" in cut.notes[0]
    assert bvh.read(write_bvh(arms([90, 75, 60, 45, 30, 15]), tmp_path), None).motions[0].frames[0] == 0


@pytest.mark.parametrize("count", [0, 3, 10**12])
def test_a_wrong_frame_count_in_the_header_is_ignored(count, tmp_path):
    recording = edit_and_read(
        write_bvh(random_motion(1), tmp_path), lambda text: text.replace("Frames: 40", f"Frames: {count}")
    )
    assert_reads_as(recording, random_motion(1))
    assert "there are 40" in recording.notes[0]


def test_a_truncated_file_keeps_its_complete_frames(tmp_path):
    recording = edit_and_read(write_bvh(random_motion(1), tmp_path), lambda text: text[:-100])
    assert_reads_as(recording, random_motion(1).take(slice(39)))
    assert "truncated" in recording.notes[0]


def test_each_root_is_a_person(tmp_path):
    path = write_bvh(random_motion(1), tmp_path)
    hierarchy = path.read_text().split("MOTION")[0]
    rows = np.hstack([channel_values(path), channel_values(write_bvh(random_motion(2), tmp_path))])
    np.savetxt(path, rows, header=f"{hierarchy * 2}MOTION\nFrames: 40\nFrame Time: 0.04", comments="")
    recording = bvh.read(path, None)
    for read_motion, seed in zip(recording.motions, (1, 2), strict=True):
        assert_reads_as(replace(recording, motions=(read_motion,)), random_motion(seed))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda text: text.replace("Left", "Paw").replace("Right", "Tail"),
            "Found: Hips, .*PawArm.*Needed: left_shoulder",
        ),
        (
            lambda text: "ROOT a {\n" + "JOINT b {\n" * 5000 + "}\n" * 5001 + "MOTION\n",
            "line 102: it has 101 levels of nesting",
        ),
        (lambda text: text.replace("}", "", 1), "lacks a closing brace"),
        (lambda text: text.replace("{", "", 1), "line 4: the braces"),
        (lambda text: text.replace("OFFSET 0.000000 ", "OFFSET ", 1), "line 4: OFFSET needs three"),
        (lambda text: text.replace("CHANNELS 6", "CHANNELS 5"), "line 5: CHANNELS"),
        (lambda text: text.replace("0.0333333333", "0"), "Pass `fps`"),
        (lambda text: text.replace("\n0.20000 ", "\n", 1), "needs 69 numbers"),
        (lambda text: text.replace("\n0.20000 ", "\nx ", 1), "a number is needed"),
        (lambda text: text.replace("\n0.20000 ", "\nnan "), "no frame has positions"),
        (lambda text: text[: text.index("\n0.20000")], "no frames"),
        (lambda text: text.replace("\n0.20000 ", "\n1e300 ", 1), "too large"),
        (lambda text: text[:500], "no MOTION"),
    ],
)
def test_an_invalid_bvh_is_rejected_with_its_cause(change, message, tmp_path):
    with pytest.raises(InputError, match=f"person1.bvh.*{message}"):
        edit_and_read(write_bvh(random_motion(1), tmp_path), change)
