"""Each maker's layout, written here from known rotations."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinetrace import InputError
from kinetrace.evaluate.sets3d import totalcapture
from kinetrace.formats.imu import read_sensors
from kinetrace.formats.imu.segment_names import find_segment

COUNT = 300
TIMES = np.arange(COUNT) / 60
TURNS = Rotation.from_rotvec(np.outer(np.sin(1.3 * TIMES), [0.9, 0.3, 0]) + np.outer(np.sin(TIMES), [0, 0.4, 0.8]))
TURNS = TURNS * Rotation.from_rotvec([0.4, -1.1, 0.7])
WXYZ, XYZW, FELT = TURNS.as_quat(scalar_first=True), TURNS.as_quat(), TURNS.inv().apply([0, 0, 9.81])
SPIN = np.vstack([np.zeros(3), (TURNS[:-1].inv() * TURNS[1:]).as_rotvec() * 60])
PACKETS = np.arange(COUNT)


def table(header, *columns, mark=",", above=""):
    rows = (mark.join(f"{value:.12g}" for value in row) for row in np.column_stack(columns))
    return above + mark.join(header.split()) + "\n" + "\n".join(rows) + "\n"


def cells(values, mark):
    return [mark.join(f"{value:.8f}" for value in row) for row in values]


def read(tmp_path, text, name="take.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_sensors(tmp_path / name)[0]


MT = "// Update Rate: 60.0Hz\n// Filter Profile: human (46.1)\n"
DOT = "sep=,\nDeviceTag:,Left Thigh,,\nSyncStatus:,Synced,,\nOutputRate:,60Hz,,\n\n"
MATRIX = " ".join(f"Mat[{row}][{column}]" for column in "123" for row in "123")
EULER, WRAPPING = TURNS.as_euler("xyz", degrees=True), (PACKETS + 65_400) % 2**16
TICKS = (np.round(TIMES * 1e6) + 2**32 - 10**6) % 2**32
NED = (Rotation.from_euler("x", np.pi) * TURNS).as_quat(scalar_first=True)
APDM = (
    "Time "
    + " ".join(f"LThigh/Acceleration/{a}" for a in "XYZ")
    + " "
    + " ".join(f"LThigh/Orientation/{a}" for a in ("Scalar", *"XYZ"))
)
FILES = {
    "L_UpLeg_quaternions.txt": table(
        "PacketCounter Quat_q0 Quat_q1 Quat_q2 Quat_q3", WRAPPING, WXYZ, mark="\t", above=MT
    ),
    "L_UpLeg_ned.txt": table(
        "PacketCounter Quat_q0 Quat_q1 Quat_q2 Quat_q3", PACKETS, NED, above=MT + "// Coordinate system: NED\n"
    ),
    "femur_l matrix.txt": table(
        f"PacketCounter Acc_X Acc_Y Acc_Z {MATRIX}",
        PACKETS,
        FELT,
        TURNS.as_matrix().swapaxes(1, 2).reshape(-1, 9),
        above=MT,
    ),
    "leftThigh.txt": table(
        "PacketCounter SampleTimeFine Roll Pitch Yaw", PACKETS, TIMES * 1e4 + 5, EULER, above="// MT\n"
    ),
    "dot euler.csv": table("PacketCounter SampleTimeFine Euler_X Euler_Y Euler_Z", PACKETS, TICKS, EULER, above=DOT),
    "dot.csv": table("PacketCounter SampleTimeFine Quat_W Quat_X Quat_Y Quat_Z", PACKETS, TICKS, WXYZ, above=DOT),
    "apdm.csv": table(APDM, TIMES, FELT, WXYZ, above="Sample Rate:,60,Hz\n").replace(
        "/Z\n", "/Z\ns,m/s^2,m/s^2,m/s^2,,,,\n"
    ),
    "apdm 7.csv": table(
        "",
        TIMES * 1e6 + 1e9,
        FELT,
        WXYZ,
        above="Format=7,5718,,,Left Upper Leg,,,\nTime,Accelerometer,,,Orientation,,,\n,X,Y,Z,S,X,Y,Z",
    ),
    "walk.sto": "DataRate=60\nDataType=Quaternion\nendheader\ntime\tfemur_l_imu\n"
    + "\n".join(map("{}\t{}".format, TIMES, cells(WXYZ, ","))),
    "s1.sensors": f"1\t{COUNT}\n"
    + "".join(f"{n + 1}\nL_UpLeg\t{row}\n" for n, row in enumerate(cells(np.hstack([WXYZ, FELT]), "\t"))),
    "vicon.csv": "Neck_quat,Neck_accel,LeftUpLeg_quat,LeftUpLeg_accel\n"
    + "\n".join(map("NaN NaN NaN NaN,NaN NaN NaN,{},{}".format, cells(XYZW, " "), cells(FELT, " "))),
    "wide.csv": table("time_ms left_thigh_qx left_thigh_qy left_thigh_qz left_thigh_qw", 1000 * TIMES, XYZW),
    "left thigh.csv": "Tuesday's take\n\n" + table("Time_s QW QX QY QZ", TIMES, WXYZ, mark=";").replace(".", ","),
}


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_sensor(tmp_path, name):
    (sensor,) = read(tmp_path, FILES[name], name)
    assert sensor.segment == "left_thigh"
    np.testing.assert_allclose(sensor.times, TIMES, atol=2e-6)
    assert (Rotation.from_quat(sensor.quaternions, scalar_first=True).inv() * TURNS).magnitude().max() < 1e-6


@pytest.mark.parametrize(
    "text",
    [
        table("time_s gyr_x_rad_s gyr_y_rad_s gyr_z_rad_s acc_x acc_y acc_z", TIMES, SPIN, FELT),
        table(
            "time_s gyro_x_deg_s gyro_y_deg_s gyro_z_deg_s acc_x_g acc_y_g acc_z_g",
            TIMES,
            np.degrees(SPIN),
            FELT / 9.81,
        ),
        table("PacketCounter Gyr_X Gyr_Y Gyr_Z Acc_X Acc_Y Acc_Z", PACKETS, SPIN, FELT, above=MT),
        table(
            "PacketCounter SampleTimeFine Gyr_X Gyr_Y Gyr_Z Acc_X Acc_Y Acc_Z",
            PACKETS,
            TICKS,
            np.degrees(SPIN),
            FELT,
            above=DOT,
        ),
    ],
    ids=["plain", "plain in degrees and g", "xsens", "dot"],
)
def test_raw_readings_give_the_turns_up_to_a_heading(tmp_path, text):
    (sensor,) = read(tmp_path, text)
    apart = Rotation.from_quat(sensor.quaternions, scalar_first=True) * TURNS.inv()
    assert np.degrees((apart * apart.mean().inv()).magnitude()).max() < 1 and apart.mean().as_matrix()[2, 2] > 0.999


@pytest.mark.parametrize("seed", range(3))
def test_lost_and_repeated_packets_and_a_wrap_between_two_starts_keep_sensors_in_step(tmp_path, seed):
    rng = np.random.default_rng(seed)
    kept = {"a": np.sort(rng.choice(250, 230)), "b": np.delete(np.arange(150, COUNT), np.s_[50:90])}
    for name, rows in kept.items():
        text = table("PacketCounter Quat_q0 Quat_q1 Quat_q2 Quat_q3", WRAPPING[rows], WXYZ[rows], mark="\t", above=MT)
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
    rotations, there = second.rotations_at(TIMES - TIMES[kept["a"][0]])
    assert np.flatnonzero(there).tolist() == kept["b"].tolist()
    np.testing.assert_allclose(rotations[there], TURNS[there].as_matrix(), atol=1e-6)


def test_dots_that_were_not_synchronised_keep_their_own_clocks(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(
            FILES["dot.csv"].replace("Synced", "Un-synced").replace("Left Thigh", name)
        )
    assert [sensor.clock for sensor in read_sensors(tmp_path)[0]] == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("time_s q0 q1 q2 q3", TIMES, WXYZ), "which part of a quaternion is the scalar"),
        (table("time_s qw qx qy qz acc_x acc_y acc_z", TIMES, XYZW, FELT), "do not put its gravity along Z"),
        (table("time_s gyr_x gyr_y gyr_z acc_x acc_y acc_z", TIMES, SPIN, FELT), "has no unit"),
        (table("time_s qw qx qy", TIMES, WXYZ[:, :3]), "a `q` column for each"),
        (table("time qw qx qy qz", 1000 * TIMES, WXYZ), "unit of its times"),
        (table("time_s qw qx qy qz", np.append(TIMES[1:], 1e9), WXYZ), "times that leap"),
        (table("qw qx qy qz", WXYZ), "no column of times"),
        (table("time_s qw qx qy qz", TIMES, 90 * WXYZ), "length is not 1"),
        (table("time_s acc_x acc_y acc_z", TIMES, FELT), "has no orientation"),
        ("a,b\n1,2\n", "no sensors' readings"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_in_doubt_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"take.csv.*{message}"):
        read(tmp_path, text)


def test_names_give_a_segment_only_where_they_are_plain():
    names = {
        "R_LowArm": "right_forearm",
        "Left Ankle": "left_shank",
        "Sternum": "thorax",
        "humerus_l_imu": "left_upper_arm",
    }
    names |= dict.fromkeys(("left leg", "thigh", "headstand", "00B4227D", "pelvis to head"))
    assert {name: find_segment(name) for name in names} == names


def test_totalcaptures_joints_and_cameras_share_a_world_with_z_up(tmp_path):
    bones = [
        "Spine2",
        "Neck",
        "Head",
        *(s + b for s in ("Left", "Right") for b in ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")),
    ]
    inches = np.random.default_rng(0).uniform(0, 60, (len(bones), 3))
    for take in ("acting3", "rom1"):
        (folder := tmp_path / "S2" / "vicon" / take).mkdir(parents=True)
        (folder / totalcapture.TRUTH_FILE).write_text(
            "\t".join(bones) + "\t\n" + ("\t".join(cells(inches, " ")) + "\t\n") * 2
        )
        (tmp_path / f"s2_{take}_Xsens.sensors").touch()
    (tmp_path / "TC_S2_acting3_cam3.mp4").touch()
    (tmp_path / "calibration.cal").write_text(
        "1 1\n0 1079 0 1919\n1000 1000 959.5 539.5\n0\n1 0 0\n0 -1 0\n0 0 -1\n0 1 5\n"
    )
    (take,) = totalcapture.find_takes(tmp_path)
    assert (take.name, take.sensors.name, list(take.videos)) == ("s2 acting3", "s2_acting3_Xsens.sensors", [3])
    head, camera, (x, y, z) = (
        totalcapture.read_truth(take.truth)[0, 4],
        totalcapture.read_cameras(take.calibration)[1],
        inches[2] * 0.0254,
    )
    assert head[2] == pytest.approx(y) and camera.size == (1920, 1080)
    np.testing.assert_allclose(camera.project(head), [960 + 1000 * x / (5 - z), 540 + 1000 * (1 - y) / (5 - z)])
