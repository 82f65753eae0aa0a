"""Each manufacturer's IMU format, generated from known rotations."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.formats.imu import (
    ACCELERATION,
    ANGULAR_VELOCITY,
    COUNT,
    DOT,
    IMU_FILES,
    MT,
    PACKETS,
    ROTATIONS,
    TICKS,
    TIMES,
    WRAPPING,
    WXYZ,
    XYZW,
    format_table,
)

from kinetrace import InputError
from kinetrace.formats.imu import read_sensors
from kinetrace.formats.imu.segment_names import find_segment


def read(tmp_path, text, name="take.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_sensors(tmp_path / name)[0]


@pytest.mark.parametrize("name", IMU_FILES)
def test_every_layout_gives_the_same_sensor(tmp_path, name):
    (sensor,) = read(tmp_path, IMU_FILES[name], name)
    assert sensor.segment == "left_thigh"
    np.testing.assert_allclose(sensor.times, TIMES, atol=2e-6)
    assert (Rotation.from_quat(sensor.quaternions, scalar_first=True).inv() * ROTATIONS).magnitude().max() < 1e-6


@pytest.mark.parametrize(
    "text",
    [
        format_table(
            "time_s gyr_x_rad_s gyr_y_rad_s gyr_z_rad_s acc_x acc_y acc_z", TIMES, ANGULAR_VELOCITY, ACCELERATION
        ),
        format_table(
            "time_s gyro_x_deg_s gyro_y_deg_s gyro_z_deg_s acc_x_g acc_y_g acc_z_g",
            TIMES,
            np.degrees(ANGULAR_VELOCITY),
            ACCELERATION / 9.81,
        ),
        format_table(
            "PacketCounter Gyr_X Gyr_Y Gyr_Z Acc_X Acc_Y Acc_Z", PACKETS, ANGULAR_VELOCITY, ACCELERATION, preamble=MT
        ),
        format_table(
            "PacketCounter SampleTimeFine Gyr_X Gyr_Y Gyr_Z Acc_X Acc_Y Acc_Z",
            PACKETS,
            TICKS,
            np.degrees(ANGULAR_VELOCITY),
            ACCELERATION,
            preamble=DOT,
        ),
    ],
    ids=["plain", "plain in degrees and g", "xsens", "dot"],
)
def test_raw_samples_give_the_orientation_up_to_a_heading(tmp_path, text):
    (sensor,) = read(tmp_path, text)
    error = Rotation.from_quat(sensor.quaternions, scalar_first=True) * ROTATIONS.inv()
    assert np.degrees((error * error.mean().inv()).magnitude()).max() < 1 and error.mean().as_matrix()[2, 2] > 0.999


@pytest.mark.parametrize("seed", range(3))
def test_sensors_stay_synchronised_through_lost_and_repeated_packets_and_a_counter_wrap(tmp_path, seed):
    rng = np.random.default_rng(seed)
    received = {"a": np.sort(rng.choice(250, 230)), "b": np.delete(np.arange(150, COUNT), np.s_[50:90])}
    for name, rows in received.items():
        text = format_table(
            "PacketCounter Quat_q0 Quat_q1 Quat_q2 Quat_q3", WRAPPING[rows], WXYZ[rows], separator="\t", preamble=MT
        )
        (tmp_path / f"MT_trial_00B4{name}.txt").write_text(text)
    (tmp_path / "notes.txt").write_text("The strap was loose.")
    sensor = '<ExperimentalSensor name="_00B4b"><name_in_model>calcn_r_imu</name_in_model></ExperimentalSensor>'
    (tmp_path / "map.xml").write_text(f"<OpenSimDocument>{sensor}</OpenSimDocument>")
    (first, second), notes = read_sensors(tmp_path)
    assert (first.segment, second.segment, first.clock, second.clock) == (
        None,
        "right_foot",
        0,
        0,
    ) and "notes.txt" in notes[0]
    rotations, present = second.rotations_at(TIMES - TIMES[received["a"][0]])
    assert np.flatnonzero(present).tolist() == received["b"].tolist()
    np.testing.assert_allclose(rotations[present], ROTATIONS[present].as_matrix(), atol=1e-6)


def test_unsynchronised_dot_sensors_keep_their_own_clocks(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(
            IMU_FILES["dot.csv"].replace("Synced", "Un-synced").replace("Left Thigh", name)
        )
    assert [sensor.clock for sensor in read_sensors(tmp_path)[0]] == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_table("time_s q0 q1 q2 q3", TIMES, WXYZ), "which part of a quaternion is the scalar"),
        (
            format_table("time_s qw qx qy qz acc_x acc_y acc_z", TIMES, XYZW, ACCELERATION),
            "do not put its gravity along Z",
        ),
        (
            format_table("time_s gyr_x gyr_y gyr_z acc_x acc_y acc_z", TIMES, ANGULAR_VELOCITY, ACCELERATION),
            "has no unit",
        ),
        (format_table("time_s qw qx qy", TIMES, WXYZ[:, :3]), "a q column for each"),
        (format_table("time qw qx qy qz", 1000 * TIMES, WXYZ), "unit of its times"),
        (format_table("time_s qw qx qy qz", np.append(TIMES[1:], 1e9), WXYZ), "large jump"),
        (format_table("qw qx qy qz", WXYZ), "no time column"),
        (format_table("time_s qw qx qy qz", TIMES, 90 * WXYZ), "length is not 1"),
        (format_table("time_s acc_x acc_y acc_z", TIMES, ACCELERATION), "has no orientation"),
        ("a,b\n1,2\n", "no IMU data"),
    ],
    ids=lambda value: value[:24],
)
def test_ambiguous_or_invalid_data_is_rejected_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"take.csv.*{message}"):
        read(tmp_path, text)


def test_only_unambiguous_names_give_a_segment():
    names = {
        "R_LowArm": "right_forearm",
        "Left Ankle": "left_shank",
        "Sternum": "thorax",
        "humerus_l_imu": "left_upper_arm",
    }
    names |= dict.fromkeys(("left leg", "thigh", "headstand", "00B4227D", "pelvis to head"))
    assert {name: find_segment(name) for name in names} == names


@pytest.mark.parametrize("tag", ["Xsens DOT", "Movella DOT"])
def test_dots_that_keep_the_factory_tag_are_told_apart_by_their_files(tmp_path, tag):
    text = IMU_FILES["dot.csv"].replace("Left Thigh", tag)
    for name in (f"{tag}_D422CD007E6E_20260317_130209", f"{tag}_D422CD009708_20260317_130209", "right shank"):
        (tmp_path / f"{name}.csv").write_text(text)
    segments = {sensor.name: sensor.segment for sensor in read_sensors(tmp_path)[0]}
    assert segments == {f"{tag} D422CD007E6E": None, f"{tag} D422CD009708": None, "right shank": "right_shank"}
    (tmp_path / f"{tag}_D422CD007E6E_20260317_140000.csv").write_text(text)
    with pytest.raises(InputError, match="only one recording"):
        read_sensors(tmp_path)
