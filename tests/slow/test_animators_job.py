"""An animator's job, from a real clip to files that an independent reader can use: docs/guides/animators.md."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.formats.animation import BONE_JOINTS
from support.media.videos import write_video
from support.rigs import cameras_around, write_view


def read_bvh(path):
    """The frame rate; and by joint, (T, 3) positions and (T,) rotations in the world. Shares no code with kinetrace."""
    header, rows = path.read_text().split("Frame Time:")
    period, *rows = rows.splitlines()
    rows, words = np.loadtxt(rows), iter(header.split())
    positions, rotations, stack, column = {}, {}, [], 3
    for word in words:
        if word in ("ROOT", "JOINT", "End"):
            stack.append(next(words) if word != "End" else f"{stack[-1].removesuffix('Base')}_End")
        elif word == "OFFSET":
            offset = [float(next(words)) for _ in range(3)]
            positions[stack[-1]] = (
                positions[stack[-2]] + rotations[stack[-2]].apply(offset) if stack[1:] else rows[:, :3]
            )
        elif word == "CHANNELS":
            local, column = Rotation.from_euler("ZXY", rows[:, column : column + 3], degrees=True), column + 3
            rotations[stack[-1]] = rotations[stack[-2]] * local if stack[1:] else local
        elif word == "}":
            stack.pop()
    return 1 / float(period), positions, rotations


def check_skeleton(positions, rotations, height):
    """It has Mixamo's bone names, is upright, life size and on the floor, and has no sudden rotation."""
    assert set(BONE_JOINTS) <= set(positions)
    assert np.median(positions["Head_End"][:, 1]) == pytest.approx(height, rel=0.08)
    assert np.abs(np.minimum(positions["LeftToe_End"][:, 1], positions["RightToe_End"][:, 1])).mean() < 0.06
    assert max(np.degrees((series[:-1].inv() * series[1:]).magnitude()).max() for series in rotations.values()) < 45


def test_from_one_camera(sample_images, command, tmp_path):
    write_video(tmp_path / "clip.mp4", [image[256:, 160:700] for image in sample_images[85:150]])
    done = command("run", "clip.mp4", "--height", 1.65, "--export", "bvh,glb", "-o", "out", cwd=tmp_path)
    assert "person1.bvh" in done.stdout and (tmp_path / "out/person1.glb").read_bytes()[:4] == b"glTF"
    rate, positions, rotations = read_bvh(tmp_path / "out/person1.bvh")
    check_skeleton(positions, rotations, 1.65)
    travel = positions["Hips"][-1] - positions["Hips"][0]
    forward = rotations["Hips"].apply([0, 0, 1]).mean(axis=0)
    assert rate == pytest.approx(30) and 0.8 < travel @ forward / (len(positions["Hips"]) / rate) < 1.8
    slides = [np.linalg.norm(np.diff(positions[f"{side}Toe_End"], axis=0), axis=1) for side in ("Left", "Right")]
    assert np.mean(np.minimum(*slides) < 0.005) > 0.6, "one foot stands still for most of a walk"

    command("export", "out", "--to", "bvh", "--rate", 24, "--centimetres", "-o", "scene", cwd=tmp_path)
    rate, resampled, _ = read_bvh(tmp_path / "scene/person1.bvh")
    assert rate == pytest.approx(24)
    np.testing.assert_allclose(resampled["LeftHand"][::4], 100 * positions["LeftHand"][::5], atol=0.1)


def test_from_two_cameras(command, tmp_path):
    views = [
        write_view(tmp_path / f"{name}.csv", camera) for name, camera in zip("ab", cameras_around(3), strict=False)
    ]
    assert command("fuse", *views, "--height", 1.8, "--export", "bvh", "-o", tmp_path / "out").returncode == 0
    check_skeleton(*read_bvh(tmp_path / "out/person1.bvh")[1:], 1.8)
