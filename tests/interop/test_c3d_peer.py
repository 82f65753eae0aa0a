"""The `c3d` library, in an environment of its own, reads our files. `setup_opensim.sh` installs it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.fitted_motions import capture_of, hide_joints, motion_from_angles

from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY
from kinetrace.formats.mocap import c3d

PYTHON = Path(__file__).parents[2] / "build/interop/opensim/bin/python"
READ = """
import c3d, numpy as np
with open("person1.c3d", "rb") as file:
    reader = c3d.Reader(file)
    frames, points = zip(*((frame, points[:, :4].copy()) for frame, points, _ in reader.read_frames()))
    stated = [reader.get(f"POINT:{name}").string_value.strip() for name in ("UNITS", "X_SCREEN", "Y_SCREEN")]
    labels = [label.strip() for label in reader.point_labels]
    np.savez("read.npz", frames=frames, points=points, labels=labels, rate=reader.point_rate, stated=stated)
"""


@pytest.mark.parametrize("count", [1, 50, 66_000])
def test_the_c3d_library_reads_every_frame_and_the_missing_markers(tmp_path, count):
    times = np.arange(count) / 29.97
    motion = hide_joints(
        motion_from_angles(times, {"left_hip": ("Y", 30 * np.sin(times))}), slice(0, 3), ("right_wrist",)
    )
    c3d.write(capture_of(motion), tmp_path, no_progress)

    process = subprocess.run([PYTHON, "-c", READ], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    with np.load(tmp_path / "read.npz") as read:
        points = dict(zip(read["labels"].tolist(), read["points"].swapaxes(0, 1), strict=True))
        assert read["frames"].tolist() == list(range(1, count + 1))
        assert read["stated"].tolist() == ["mm", "+X", "+Z"]
        assert count == 1 or read["rate"] == pytest.approx(29.97)
    np.testing.assert_allclose(points["LKnee"][:, :3], 1000 * motion.positions[:, BODY.index("left_knee")], atol=0.01)
    assert (points["RWrist"][:, 3] < 0).tolist() == [frame < 3 for frame in range(count)]
