import re
from dataclasses import replace

import numpy as np
import pytest
from support.animation import incomplete_motion, make_motion_capture, motion_from_rotations, somersault
from support.bodies import random_motion

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.errors import InputError
from kinetrace.core.motion import State
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY
from kinetrace.formats.animation import amc, bvh

NO_HEELS = [index for index, joint in enumerate(BODY.joints) if not joint.endswith("heel")]


def written(motion, folder):
    bvh.write(make_motion_capture(motion), folder, no_progress)
    return folder / "person1.bvh"


def table(path):
    return np.loadtxt(path.read_text().split("MOTION\n")[1].splitlines()[2:], ndmin=2)


def edited(path, change):
    path.write_text(change(path.read_text()), encoding="utf-8", newline="")
    return bvh.read(path, None)


def at(recording, joint):
    return recording.motions[0].positions[:, BODY.index(joint)]


def assert_reads_as(recording, motion):
    (found,) = recording.motions
    np.testing.assert_allclose(found.positions[:, NO_HEELS], motion.positions[:, NO_HEELS], atol=5e-5)


LYING = motion_from_rotations({"pelvis": [[0, 90, 0]] * 3})
CHILD = motion_from_rotations({"left_knee": [[0, 30, 0]] * 3}, standard_offsets(0.9))


@pytest.mark.parametrize(
    "motion",
    [random_motion(1, spread=2), random_motion(2, rate=30 / 1.001), somersault(), LYING, CHILD, random_motion(5, 1)],
)
def test_our_bvh_reads_back_the_same(motion, tmp_path):
    recording = bvh.read(written(motion, tmp_path), None)
    assert_reads_as(recording, motion)
    np.testing.assert_allclose(recording.times, motion.times, atol=1e-7)
    assert recording.notes == ()
    assert (recording.motions[0].states[:, BODY.index("left_heel")] == State.UNSEEN).all()


def test_a_t_pose_has_no_rotation_and_the_header_is_as_importers_expect(tmp_path):
    path = written(motion_from_rotations({"left_shoulder": [[90, 0, 0]], "right_shoulder": [[-90, 0, 0]]}), tmp_path)
    text = path.read_text()
    np.testing.assert_allclose(table(path), [[0.2, 0.939, 0.5, *[0] * 66]], atol=1e-3)
    assert text.startswith("HIERARCHY\nROOT Hips\n{\n\tOFFSET 0.000000 0.000000 0.000000\n\tCHANNELS 6 Xposition")
    assert re.search(r"JOINT LeftForeArm\s+{\s+OFFSET 0.296471 0.000000 0.000000\s+CHANNELS 3 Zrotation Xrot", text)
    offsets = np.array(re.findall(r"OFFSET (\S+) (\S+) (\S+)", text), float)
    assert np.linalg.norm(offsets[1:], axis=1).min() > 0.01 and text.count("End Site") == 5


def test_angles_run_on_through_gimbal_lock_and_whole_turns(tmp_path):
    angles = table(written(somersault(), tmp_path))[:, 3:]
    assert np.abs(np.diff(angles, axis=0)).max() < 12.2
    np.testing.assert_allclose(angles[-1, :3], [0, 730, 0], atol=1e-3)


def test_gaps_are_bridged_and_the_user_is_told_what_to_set(tmp_path):
    notes = bvh.write(make_motion_capture(random_motion(0), incomplete_motion()), tmp_path, no_progress)
    assert "person2.bvh: 5 of 34 frames bridge" in notes[0] and "Start Frame to 7" in notes[1]
    assert "Update Scene FPS" in notes[2] and "30 frames/s" in notes[2]
    assert table(tmp_path / "person2.bvh").shape == (34, 69) and np.isfinite(table(tmp_path / "person2.bvh")).all()


def test_a_variable_rate_is_made_even(tmp_path):
    uneven = random_motion(1, frames=61, rate=60).take(np.r_[0:30:2, 30:61])
    recording = bvh.read(written(replace(uneven, frames=np.arange(46)), tmp_path), None)
    np.testing.assert_allclose(recording.times, np.arange(46) / 45)
    np.testing.assert_allclose(at(recording, "pelvis")[:, 0], 0.3 + np.arange(46) / 45, atol=1e-4)


def test_a_figure_that_stays_on_the_spot_reads_back_with_travel_unknown(tmp_path):
    motion = random_motion(1)
    motion = replace(motion, positions=motion.positions - motion.positions[:, :1], origin="pelvis")
    recording = bvh.read(written(motion, tmp_path), None)
    assert_reads_as(recording, motion)
    assert recording.motions[0].origin == "pelvis"


OURS = ["Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot"]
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
def test_other_programs_names(dialect, tmp_path):
    pattern, parts, head = DIALECTS[dialect]
    names = {"Head": head, "Hips": "root"} | {
        side + ours: pattern.format(theirs, Side=side, S=side[0], s=side[0].lower())
        for side in ("Left", "Right")
        for ours, theirs in zip(OURS, parts.split(), strict=True)
    }
    path = written(random_motion(1), tmp_path)
    assert_reads_as(
        edited(path, lambda text: re.sub(r"(?<=T )\w+", lambda m: names.get(m[0], m[0]), text)), random_motion(1)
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
def test_bvh_as_people_save_it(change, tmp_path):
    assert_reads_as(edited(written(random_motion(1), tmp_path), change), random_motion(1))


def stick_figure(folder, rows, scale=1.0, order="ZXY", z_up=False):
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
def test_the_first_channel_is_the_outermost_turn(order, left_hip, tmp_path):
    recording = bvh.read(stick_figure(tmp_path, [[0, 1, 0, 90, 90, 0]], order=order), None)
    np.testing.assert_allclose(at(recording, "left_hip"), [left_hip], atol=1e-9)


@pytest.mark.parametrize(
    ("scale", "name"), [(100, "centi"), (1000, "milli"), (1 / 0.0254, "inch"), (0.45 / 0.0254, "CMU")]
)
def test_the_unit_is_told_from_the_size_of_the_body(scale, name, tmp_path):
    recording = bvh.read(stick_figure(tmp_path, [[0, 1, 2, 0, 0, 0]] * 2, scale), None)
    np.testing.assert_allclose(at(recording, "left_knee"), [[2, 0.1, 0.6]] * 2)
    assert name in recording.notes[0] and recording.times[1] == 1 / 120
    assert (recording.motions[0].states[0] == State.MEASURED).sum() == 6  # nothing that the file lacks


def test_an_unusual_unit_gives_a_person_of_usual_size(tmp_path):
    recording = bvh.read(stick_figure(tmp_path, [[0, 1, 0, 0, 0, 0]], 300), None)
    assert at(recording, "pelvis")[0, 2] == pytest.approx(1, abs=0.02) and "no usual unit" in recording.notes[0]


@pytest.mark.parametrize(("z_up", "pitch"), [(True, 0), (False, 90)], ids=["skeleton", "motion only"])
def test_z_up_is_noticed(z_up, pitch, tmp_path):
    recording = bvh.read(stick_figure(tmp_path, [[0, 2, 0.45, 0, pitch, 0]], z_up=z_up), None)
    np.testing.assert_allclose(at(recording, "left_shoulder"), [[0.2, 2, 0.95]])
    assert recording.notes == ("Z was taken to be up.",)


def test_a_leading_t_pose_is_dropped_but_a_motion_that_starts_in_one_is_kept(tmp_path):
    def arms(degrees):
        return motion_from_rotations(
            {"left_shoulder": np.outer(degrees, [1, 0, 0]), "right_shoulder": np.outer(degrees, [-1, 0, 0])}
        )

    cut = bvh.read(written(arms([90, 10, 11, 12, 13, 14]), tmp_path), 60)
    assert cut.motions[0].frames.tolist() == [1, 2, 3, 4, 5] and cut.motions[0].times[0] == 1 / 60
    assert len(cut.frames) == 6 and "T-pose" in cut.notes[0]
    assert bvh.read(written(arms([90, 75, 60, 45, 30, 15]), tmp_path), None).motions[0].frames[0] == 0


@pytest.mark.parametrize("count", [0, 3, 10**12])
def test_a_miscounted_header_loses_and_invents_nothing(count, tmp_path):
    recording = edited(written(random_motion(1), tmp_path), lambda text: text.replace("Frames: 40", f"Frames: {count}"))
    assert_reads_as(recording, random_motion(1))
    assert "there are 40" in recording.notes[0]


def test_a_file_cut_short_keeps_its_whole_frames(tmp_path):
    recording = edited(written(random_motion(1), tmp_path), lambda text: text[:-100])
    assert_reads_as(recording, random_motion(1).take(slice(39)))
    assert "cut short" in recording.notes[0]


def test_each_root_is_a_person(tmp_path):
    path = written(random_motion(1), tmp_path)
    hierarchy, rows = (
        path.read_text().split("MOTION")[0],
        np.hstack([table(path), table(written(random_motion(2), tmp_path))]),
    )
    np.savetxt(path, rows, header=f"{hierarchy * 2}MOTION\nFrames: 40\nFrame Time: 0.04", comments="")
    recording = bvh.read(path, None)
    for found, seed in zip(recording.motions, (1, 2), strict=True):
        assert_reads_as(replace(recording, motions=(found,)), random_motion(seed))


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
        (lambda text: text.replace("0.0333333333", "0"), "--fps"),
        (lambda text: text.replace("\n0.20000 ", "\n", 1), "needs 69 numbers"),
        (lambda text: text.replace("\n0.20000 ", "\nx ", 1), "a number is needed"),
        (lambda text: text.replace("\n0.20000 ", "\nnan "), "no frame places"),
        (lambda text: text[: text.index("\n0.20000")], "no frames"),
        (lambda text: text.replace("\n0.20000 ", "\n1e300 ", 1), "too far"),
        (lambda text: text[:500], "no MOTION"),
    ],
)
def test_bad_bvh_is_refused_in_words(change, message, tmp_path):
    with pytest.raises(InputError, match=f"person1.bvh.*{message}"):
        edited(written(random_motion(1), tmp_path), change)


def bone(name, direction, length, axis="0 0 0", dof=""):
    return f"begin\nname {name}\ndirection {direction}\nlength {length}\naxis {axis} XYZ\n{dof}\nend\n"


# In centimetres. The left thigh turns about axes that are themselves a quarter turn about Z.
ASF = (
    "# made for this test\n:version 1.10\n:units\nlength 2.54\nangle deg\n:root\norder TX TY TZ RX RY RZ\naxis XYZ\n"
    "position 0 0 0\norientation 0 0 0\n:bonedata\n"
    + bone("lhipjoint", "1 0 0", 10)
    + bone("rhipjoint", "-1 0 0", 10)
    + bone("lfemur", "0 -1 0", 40, "0 0 90", "dof rx ry\nlimits (-160 20)\n(-70 70)")
    + bone("rfemur", "0 -1 0", 40)
    + bone("ltibia", "0 -1 0", 42, dof="dof rx")
    + bone("back", "0 1 0", 50)
    + bone("lclavicle", "1 0 0", 20)
    + bone("rclavicle", "-1 0 0", 20)
    + bone("lhumerus", "1 0 0", 30)
    + bone("rhumerus", "-1 0 0", 30)
    + bone("lfoot", "0 0 1", 18)
    + ":hierarchy\nbegin\nroot lhipjoint rhipjoint back\nlhipjoint lfemur\nrhipjoint rfemur\nlfemur ltibia\n"
    "ltibia lfoot\nback lclavicle rclavicle\nlclavicle lhumerus\nrclavicle rhumerus\nend\n"
)
AMC = (
    "#!OML:ASF 07.ASF\n:FULLY-SPECIFIED\n:DEGREES\n"
    "1\nroot 0 90 100 0 0 0\nlfemur 0 90\nltibia 90\n"
    "2\nroot 0 90 100 90 90 0\nlfemur 0 0\nltibia 0\n"
)


def acclaim(folder, motion=AMC, skeleton=ASF, name="07.asf", fps=None):
    (folder / name).write_text(skeleton, newline="")
    (folder / "07_01.amc").write_text(motion, newline="")
    return amc.read(folder / "07_01.amc", fps)


@pytest.mark.parametrize("change", [str, str.upper, lambda text: text.replace("\n", "\r\n\r\n").replace(" ", "\t")])
def test_amc_by_hand(change, tmp_path):
    recording = acclaim(tmp_path, change(AMC), change(ASF), change("07.asf"))
    # First the thigh is level and the shank hangs; then the body is pitched forwards and turned to its left.
    np.testing.assert_allclose(at(recording, "left_knee"), [[1.4, 0.1, 0.9], [0.9, -0.4, 0.9]], atol=1e-9)
    np.testing.assert_allclose(at(recording, "left_ankle")[0], [1.4, 0.1, 0.48], atol=1e-9)
    np.testing.assert_allclose(at(recording, "left_toe")[0], [1.58, 0.1, 0.48], atol=1e-9)
    np.testing.assert_allclose(at(recording, "thorax"), [[1, 0, 1.4], [1, 0.5, 0.9]], atol=1e-9)
    assert recording.frames.tolist() == [0, 1] and recording.times[1] == 1 / 120 and "--fps" in recording.notes[0]


def test_amc_keeps_its_frame_numbers_and_a_frame_cut_short_is_partly_unseen(tmp_path):
    recording = acclaim(tmp_path, AMC + "5\nroot 0 90 100 0 0 0\nlfemur 3", name="anyone.asf", fps=50)
    assert recording.frames.tolist() == [0, 1, 4] and recording.times[2] == 0.08
    assert np.isnan(at(recording, "left_knee")[2]).all() and np.isfinite(at(recording, "left_hip")).all()
    assert recording.notes == ("1 of 3 frames lack some bones, which are unseen there.",)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"name": "08.asf"}, "Put 07.asf in the same folder"),
        ({"motion": AMC.replace("ltibia 90", "tail 90")}, "line 7: 07.asf has no bone tail"),
        ({"motion": AMC.replace("\n2\n", "\n")}, "line 8: .*twice"),
        ({"motion": AMC.replace("\n2\n", "\n1\n")}, "frame 1 follows frame 1"),
        ({"motion": ":DEGREES\n"}, "no numbered frames"),
        ({"skeleton": ASF[:400]}, "07.asf: it has no :hierarchy"),
        ({"skeleton": ASF.replace("ltibia lfoot", "ltibia lfoot lfemur")}, "lfemur has two parents"),
        (
            {"skeleton": ASF + "lfoot b0\n" + "".join(f"b{n} b{n + 1}\n" for n in range(5000))},
            "nesting, and the limit is 100",
        ),
        ({"skeleton": ASF.replace("length 42", "")}, "length or axis of ltibia"),
        ({"skeleton": ASF.replace("0 0 90 XYZ", "0 0 90 XYY")}, "not an order of axes"),
        ({"skeleton": ASF.replace("humerus", "wing")}, "Found: root, .*lwing.*Needed"),
    ],
)
def test_bad_amc_is_refused_in_words(given, message, tmp_path):
    with pytest.raises(InputError, match=message):
        acclaim(tmp_path, **given)
