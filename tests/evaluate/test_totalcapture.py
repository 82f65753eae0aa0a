"""The TotalCapture dataset's ground truth and cameras."""

import numpy as np
import pytest
from support.formats.imu import format_vectors

from kinetrace.evaluate.sets3d import totalcapture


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
            "\t".join(bones) + "\t\n" + ("\t".join(format_vectors(inches, " ")) + "\t\n") * 2
        )
        (tmp_path / f"s2_{take}_Xsens.sensors").touch()
    (tmp_path / "TC_S2_acting3_cam3.mp4").touch()
    (tmp_path / "calibration.cal").write_text(
        "1 1\n0 1079 0 1919\n1000 1000 959.5 539.5\n0\n1 0 0\n0 -1 0\n0 0 -1\n0 1 5\n"
    )
    (take,) = totalcapture.find_takes(tmp_path)
    assert (take.name, take.sensors.name, list(take.videos)) == ("s2 acting3", "s2_acting3_Xsens.sensors", [3])
    head = totalcapture.read_truth(take.truth)[0, 4]
    camera = totalcapture.read_cameras(take.calibration)[1]
    (x, y, z) = inches[2] * 0.0254
    assert head[2] == pytest.approx(y) and camera.size == (1920, 1080)
    np.testing.assert_allclose(camera.project(head), [960 + 1000 * x / (5 - z), 540 + 1000 * (1 - y) / (5 - z)])
