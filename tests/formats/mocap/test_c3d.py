"""C3D files. The marker sets, which C3D shares with TRC, are tested in `test_marker_sets.py`."""

import contextlib
import struct
from dataclasses import replace

import ezc3d
import numpy as np
import pytest
from support.bodies import random_motion
from support.fitted_motions import capture_of, hide_joints, motion_from_angles

from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY
from kinetrace.formats.mocap import c3d
from kinetrace.formats.mocap.c3d import read_markers

KNEE = BODY.index("left_knee")


def write_c3d(folder, motion):
    notes = c3d.write(capture_of(motion), folder, no_progress)
    return folder / "person1.c3d", notes


def test_ezc3d_reads_millimetres_z_up_and_missing_markers(tmp_path):
    motion = hide_joints(random_motion(0, rate=29.97), slice(2, 4), ("right_wrist",))
    file = ezc3d.c3d(str(write_c3d(tmp_path, motion)[0]))
    point = {name: value["value"] for name, value in file["parameters"]["POINT"].items() if "value" in value}
    assert (point["UNITS"], point["Y_SCREEN"], point["FRAMES"][0]) == (["mm"], ["+Z"], 40)
    assert point["RATE"][0] == pytest.approx(29.97) and file["parameters"]["ANALOG"]["USED"]["value"][0] == 0
    knee, wrist = point["LABELS"].index("LKnee"), point["LABELS"].index("RWrist")
    np.testing.assert_allclose(file["data"]["points"][:3, knee].T, 1000 * motion.positions[:, KNEE], atol=0.01)
    assert np.flatnonzero(file["data"]["meta_points"]["residuals"][0, wrist] < 0).tolist() == [2, 3]


def test_a_file_can_have_more_frames_than_the_header_can_count(tmp_path):
    times = np.arange(66_001) / 100
    motion = motion_from_angles(times, {"left_hip": ("Y", 30 * np.sin(times))})
    path, notes = write_c3d(tmp_path, motion)
    points = read_markers(path, None)
    np.testing.assert_allclose(points.points[:, points.names.index("LKnee")] / 1000, motion.positions[:, KNEE], 0, 1e-5)
    assert not points.notes and "65,535" in notes[0]


def test_a_start_frame_that_overflows_the_header_is_reported(tmp_path):
    motion = random_motion(0)
    path, notes = write_c3d(tmp_path, replace(motion, times=motion.times + 3000))
    assert len(c3d.read(path, None).times) == 40 and "frame 1 is at 3000.000 s" in notes[0]


def test_analog_samples_between_the_frames_are_skipped(tmp_path):
    rng, file = np.random.default_rng(0), ezc3d.c3d()
    file["parameters"]["POINT"]["RATE"]["value"], file["parameters"]["ANALOG"]["RATE"]["value"] = [100], [400]
    file["parameters"]["POINT"]["LABELS"]["value"] = names = [f"Bob:M{number}" for number in range(300)]
    file["parameters"]["ANALOG"]["LABELS"]["value"] = ["Fx", "Fy"]
    file["data"]["points"], file["data"]["analogs"] = rng.normal(size=(3, 300, 5)), rng.normal(size=(1, 2, 20))
    expected = file["data"]["points"].T.copy()
    file.write(str(tmp_path / "lab.c3d"))
    points = read_markers(tmp_path / "lab.c3d", 50)
    assert points.names == names and points.times[-1] == pytest.approx(4 / 50)
    np.testing.assert_allclose(points.points, expected, atol=1e-6)


@pytest.mark.parametrize("floats", [False, True], ids=["integers", "floats"])
@pytest.mark.parametrize("processor", [84, 85, 86], ids=["Intel", "DEC", "MIPS"])
def test_every_processor_and_number_format_is_read(tmp_path, processor, floats):
    order = ">" if processor == 86 else "<"

    def real(value):
        packed = struct.pack(f"{order}f", value * (4 if processor == 85 else 1))
        return packed[2:] + packed[:2] if processor == 85 else packed

    header = b"\2P" + struct.pack(f"{order}5H", 2, 0, 1, 1, 0) + real(-1 if floats else 0.5)
    header += struct.pack(f"{order}2H", 3, 0) + real(50)
    group = b"\5\xffPOINT" + struct.pack(f"{order}H", 3) + b"\0"
    labels = b"\6\1LABELS\0\0\xff\2\4\2LASIC7  \0"
    words = [20, -40, 60, 0, 1, 1, 1, -1]
    data = b"".join(real(word / 2) for word in words) if floats else struct.pack(f"{order}8h", *words)
    blocks = (header, bytes([1, 80, 1, processor]) + group + labels, data)
    (tmp_path / "old.c3d").write_bytes(b"".join(block.ljust(512, b"\0") for block in blocks))
    points = read_markers(tmp_path / "old.c3d", None)
    assert points.names == ["LASI", "C7"]
    np.testing.assert_array_equal(points.points, [[(10, -20, 30), (np.nan,) * 3]])


@pytest.mark.parametrize(("last", "length", "frames"), [(7, None, 40), (900, None, 40), (40, -5000, 30)])
def test_a_wrong_count_or_a_truncated_file_gives_the_complete_frames(tmp_path, last, length, frames):
    path, _ = write_c3d(tmp_path, random_motion(0))
    content = path.read_bytes()
    path.write_bytes(content[:8] + struct.pack("<H", last) + content[10:length])
    recording = c3d.read(path, None)
    np.testing.assert_allclose(recording.motions[0].positions, random_motion(0).positions[:frames], atol=1e-5)
    assert f"declares {last} frames, but {frames} were found" in recording.notes[0]


@pytest.mark.parametrize("length", [0, 100, 600, 1100, 1900])
def test_a_file_truncated_before_its_first_frame_is_rejected(tmp_path, length):
    path, _ = write_c3d(tmp_path, random_motion(0))
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=r"person1\.c3d.*Export it again"):
        c3d.read(path, None)


def test_random_damage_gives_a_result_or_an_input_error(tmp_path):
    path, _ = write_c3d(tmp_path, random_motion(0, frames=3))
    content, rng = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for trial in range(300):
        damaged = content.copy()
        damaged[rng.integers((24, 1500, len(content))[trial % 3], size=4)] = rng.integers(256, size=4)
        damaged.tofile(path)
        with contextlib.suppress(InputError):
            assert c3d.read(path, None).motions
