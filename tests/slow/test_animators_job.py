"""An animator's take, from a real clip to files that another reader makes sense of: docs/for-animators.md."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.animation import BONE_JOINTS
from support.rigs import cameras_around, write_view
from support.videos import write_video


def read_bvh(path):
    """The rate; and by name, (T, 3) places and (T,) rotations in the world. It shares no code with ours."""
    header, rows = path.read_text().split("Frame Time:")
    period, *rows = rows.splitlines()
    rows, words = np.loadtxt(rows), iter(header.split())
    places, turns, stack, column = {}, {}, [], 3
    for word in words:
        if word in ("ROOT", "JOINT", "End"):
            stack.append(next(words) if word != "End" else f"{stack[-1].removesuffix('Base')}_End")
        elif word == "OFFSET":
            offset = [float(next(words)) for _ in range(3)]
            places[stack[-1]] = places[stack[-2]] + turns[stack[-2]].apply(offset) if stack[1:] else rows[:, :3]
        elif word == "CHANNELS":
            local, column = Rotation.from_euler("ZXY", rows[:, column : column + 3], degrees=True), column + 3
            turns[stack[-1]] = turns[stack[-2]] * local if stack[1:] else local
        elif word == "}":
            stack.pop()
    return 1 / float(period), places, turns


def check_figure(places, turns, height):
    """Mixamo's names; upright, life size and on the floor; and no flip."""
    assert set(BONE_JOINTS) <= set(places)
    assert np.median(places["Head_End"][:, 1]) == pytest.approx(height, rel=0.08)
    assert np.abs(np.minimum(places["LeftToe_End"][:, 1], places["RightToe_End"][:, 1])).mean() < 0.06
    assert max(np.degrees((turn[:-1].inv() * turn[1:]).magnitude()).max() for turn in turns.values()) < 45


def test_from_one_camera(sample_pictures, command, tmp_path):
    write_video(tmp_path / "clip.mp4", [picture[256:, 160:700] for picture in sample_pictures[85:150]])
    done = command("run", "clip.mp4", "--height", 1.65, "--export", "bvh,glb", "-o", "out", cwd=tmp_path)
    assert "person1.bvh" in done.stdout and (tmp_path / "out/person1.glb").read_bytes()[:4] == b"glTF"
    rate, places, turns = read_bvh(tmp_path / "out/person1.bvh")
    check_figure(places, turns, 1.65)
    travel = places["Hips"][-1] - places["Hips"][0]
    forward = turns["Hips"].apply([0, 0, 1]).mean(axis=0)
    assert rate == pytest.approx(30) and 0.8 < travel @ forward / (len(places["Hips"]) / rate) < 1.8
    slides = [np.linalg.norm(np.diff(places[f"{side}Toe_End"], axis=0), axis=1) for side in ("Left", "Right")]
    assert np.mean(np.minimum(*slides) < 0.005) > 0.6, "one foot stands still for most of a walk"

    command("export", "out", "--to", "bvh", "--rate", 24, "--centimetres", "-o", "scene", cwd=tmp_path)
    rate, resampled, _ = read_bvh(tmp_path / "scene/person1.bvh")
    assert rate == pytest.approx(24)
    np.testing.assert_allclose(resampled["LeftHand"][::4], 100 * places["LeftHand"][::5], atol=0.1)


def test_from_two_cameras(command, tmp_path):
    views = [write_view(tmp_path / f"{name}.csv", one) for name, one in zip("ab", cameras_around(3), strict=False)]
    assert command("fuse", *views, "--height", 1.8, "--export", "bvh", "-o", tmp_path / "out").returncode == 0
    check_figure(*read_bvh(tmp_path / "out/person1.bvh")[1:], 1.8)
