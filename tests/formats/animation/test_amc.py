"""Acclaim's AMC motion and ASF skeleton files."""

import numpy as np
import pytest
from support.formats.acclaim import AMC, ASF

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import BODY
from kinetrace.formats.animation import amc


def joint_track(recording, joint):
    return recording.motions[0].positions[:, BODY.index(joint)]


def read_amc(folder, motion=AMC, skeleton=ASF, name="07.asf", fps=None):
    (folder / name).write_text(skeleton, newline="")
    (folder / "07_01.amc").write_text(motion, newline="")
    return amc.read(folder / "07_01.amc", fps)


@pytest.mark.parametrize("change", [str, str.upper, lambda text: text.replace("\n", "\r\n\r\n").replace(" ", "\t")])
def test_joint_positions_match_a_hand_calculation(change, tmp_path):
    recording = read_amc(tmp_path, change(AMC), change(ASF), change("07.asf"))
    # In frame 1 the thigh is level and the shank hangs. In frame 2 the body is pitched forwards and turned left.
    np.testing.assert_allclose(joint_track(recording, "left_knee"), [[1.4, 0.1, 0.9], [0.9, -0.4, 0.9]], atol=1e-9)
    np.testing.assert_allclose(joint_track(recording, "left_ankle")[0], [1.4, 0.1, 0.48], atol=1e-9)
    np.testing.assert_allclose(joint_track(recording, "left_toe")[0], [1.58, 0.1, 0.48], atol=1e-9)
    np.testing.assert_allclose(joint_track(recording, "thorax"), [[1, 0, 1.4], [1, 0.5, 0.9]], atol=1e-9)
    assert recording.frames.tolist() == [0, 1] and recording.times[1] == 1 / 120 and "--fps" in recording.notes[0]


def test_frame_numbers_are_kept_and_a_truncated_frame_is_partly_unseen(tmp_path):
    recording = read_amc(tmp_path, AMC + "5\nroot 0 90 100 0 0 0\nlfemur 3", name="anyone.asf", fps=50)
    assert recording.frames.tolist() == [0, 1, 4] and recording.times[2] == 0.08
    assert (
        np.isnan(joint_track(recording, "left_knee")[2]).all() and np.isfinite(joint_track(recording, "left_hip")).all()
    )
    assert recording.notes == ("Some bones are missing from 1 of 3 frames, and are marked unseen there.",)


@pytest.mark.parametrize(
    ("arguments", "message"),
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
def test_an_invalid_amc_or_asf_is_rejected_with_its_cause(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_amc(tmp_path, **arguments)
