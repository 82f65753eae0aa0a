"""One sensor's known rotations, written in each manufacturer's format."""

import numpy as np
from scipy.spatial.transform import Rotation

COUNT = 300
TIMES = np.arange(COUNT) / 60
ROTATIONS = Rotation.from_rotvec(np.outer(np.sin(1.3 * TIMES), [0.9, 0.3, 0]) + np.outer(np.sin(TIMES), [0, 0.4, 0.8]))
ROTATIONS = ROTATIONS * Rotation.from_rotvec([0.4, -1.1, 0.7])
WXYZ = ROTATIONS.as_quat(scalar_first=True)
XYZW = ROTATIONS.as_quat()
ACCELERATION = ROTATIONS.inv().apply([0, 0, 9.81])
ANGULAR_VELOCITY = np.vstack([np.zeros(3), (ROTATIONS[:-1].inv() * ROTATIONS[1:]).as_rotvec() * 60])
PACKETS = np.arange(COUNT)


def format_table(header, *columns, separator=",", preamble=""):
    rows = (separator.join(f"{value:.12g}" for value in row) for row in np.column_stack(columns))
    return preamble + separator.join(header.split()) + "\n" + "\n".join(rows) + "\n"


def format_vectors(values, separator):
    return [separator.join(f"{value:.8f}" for value in row) for row in values]


MT = "// Update Rate: 60.0Hz\n// Filter Profile: human (46.1)\n"
DOT = "sep=,\nDeviceTag:,Left Thigh,,\nSyncStatus:,Synced,,\nOutputRate:,60Hz,,\n\n"
MATRIX = " ".join(f"Mat[{row}][{column}]" for column in "123" for row in "123")
EULER, WRAPPING = ROTATIONS.as_euler("xyz", degrees=True), (PACKETS + 65_400) % 2**16
TICKS = (np.round(TIMES * 1e6) + 2**32 - 10**6) % 2**32
NED = (Rotation.from_euler("x", np.pi) * ROTATIONS).as_quat(scalar_first=True)
APDM = (
    "Time "
    + " ".join(f"LThigh/Acceleration/{a}" for a in "XYZ")
    + " "
    + " ".join(f"LThigh/Orientation/{a}" for a in ("Scalar", *"XYZ"))
)
IMU_FILES = {
    "L_UpLeg_quaternions.txt": format_table(
        "PacketCounter Quat_q0 Quat_q1 Quat_q2 Quat_q3", WRAPPING, WXYZ, separator="\t", preamble=MT
    ),
    "L_UpLeg_ned.txt": format_table(
        "PacketCounter Quat_q0 Quat_q1 Quat_q2 Quat_q3", PACKETS, NED, preamble=MT + "// Coordinate system: NED\n"
    ),
    "femur_l matrix.txt": format_table(
        f"PacketCounter Acc_X Acc_Y Acc_Z {MATRIX}",
        PACKETS,
        ACCELERATION,
        ROTATIONS.as_matrix().swapaxes(1, 2).reshape(-1, 9),
        preamble=MT,
    ),
    "leftThigh.txt": format_table(
        "PacketCounter SampleTimeFine Roll Pitch Yaw", PACKETS, TIMES * 1e4 + 5, EULER, preamble="// MT\n"
    ),
    "L_UpLeg spaces.txt": format_table(
        "PacketCounter Quat_q0 Quat_q1 Quat_q2 Quat_q3", PACKETS, WXYZ, separator="  ", preamble=MT
    ).replace("  Quat", " Year Quat"),
    "dot euler.csv": format_table(
        "PacketCounter SampleTimeFine Euler_X Euler_Y Euler_Z", PACKETS, TICKS, EULER, preamble=DOT
    ),
    "dot.csv": format_table(
        "PacketCounter SampleTimeFine Quat_W Quat_X Quat_Y Quat_Z", PACKETS, TICKS, WXYZ, preamble=DOT
    ),
    "apdm.csv": format_table(APDM, TIMES, ACCELERATION, WXYZ, preamble="Sample Rate:,60,Hz\n").replace(
        "/Z\n", "/Z\ns,m/s^2,m/s^2,m/s^2,,,,\n"
    ),
    "apdm 7.csv": format_table(
        "",
        TIMES * 1e6 + 1e9,
        ACCELERATION,
        WXYZ,
        preamble="Format=7,5718,,,Left Upper Leg,,,\nTime,Accelerometer,,,Orientation,,,\n,X,Y,Z,S,X,Y,Z",
    ),
    "walk.sto": "DataRate=60\nDataType=Quaternion\nendheader\ntime\tfemur_l_imu\n"
    + "\n".join(map("{}\t{}".format, TIMES, format_vectors(WXYZ, ","))),
    "s1.sensors": f"1\t{COUNT}\n"
    + "".join(
        f"{n + 1}\nL_UpLeg\t{row}\n" for n, row in enumerate(format_vectors(np.hstack([WXYZ, ACCELERATION]), "\t"))
    ),
    "vicon.csv": "Neck_quat,Neck_accel,LeftUpLeg_quat,LeftUpLeg_accel\n"
    + "\n".join(
        map("NaN NaN NaN NaN,NaN NaN NaN,{},{}".format, format_vectors(XYZW, " "), format_vectors(ACCELERATION, " "))
    ),
    "wide.csv": format_table("time_ms left_thigh_qx left_thigh_qy left_thigh_qz left_thigh_qw", 1000 * TIMES, XYZW),
    "left thigh.csv": "Tuesday's take\n\n"
    + format_table("Time_s QW QX QY QZ", TIMES, WXYZ, separator=";").replace(".", ","),
}
