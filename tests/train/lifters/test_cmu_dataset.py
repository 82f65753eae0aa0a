"""The motion dataset that is built from ASF and AMC files."""

import numpy as np
import pytest
from support.formats.acclaim import bone

from kinetrace import InputError
from kinetrace.core.skeleton import BODY
from kinetrace.evaluate import cmu
from kinetrace.train.lifters.cmu_dataset import build_cmu_dataset

METRES_PER_UNIT = 0.0254 / 0.45


def write_subject(folder, subject, frames=120):
    """CMU's skeleton, with bones of 4 units, travels 0.1 units a frame. Its left leg is vertical."""
    chains = [("root", dict.fromkeys(("lowerback", "upperback", "thorax", "lowerneck", "upperneck", "head"), "0 1 0"))]
    for side, sign in (("l", 1), ("r", -1)):
        outwards, splayed = f"{sign} 0 0", f"{sign * 0.34202} -0.939693 0"
        arm = dict.fromkeys(("clavicle", "humerus", "radius", "wrist", "hand"), outwards)
        leg = {"hipjoint": outwards, "femur": splayed, "tibia": splayed, "foot": "0 0 1", "toes": "0 0 1"}
        chains += [
            (top, {side + name: way for name, way in limb.items()}) for top, limb in (("thorax", arm), ("root", leg))
        ]
    bones = "".join(
        bone(name, way, 4, dof="dof rz" * (name == "lfemur")) for _, chain in chains for name, way in chain.items()
    )
    links = "".join(f"{a} {b}\n" for top, chain in chains for a, b in zip([top, *chain], chain, strict=False))
    header = ":units\nlength 0.45\nangle deg\n:root\norder TX TY TZ RX RY RZ\naxis XYZ\n"
    (folder / f"{subject}.asf").write_text(f"{header}:bonedata\n{bones}:hierarchy\nbegin\n{links}end\n")
    motion = "".join(f"{n + 1}\nroot 0 20 {n / 10} 0 0 0\nlfemur -20\n" for n in range(frames))
    (folder / f"{subject}_01.amc").write_text(f":DEGREES\n{motion}")


def test_clips_get_their_split_rate_axes_floor_and_orientations(tmp_path):
    for subject in ("35", "141"):
        write_subject(tmp_path, subject)
    (tmp_path / "35_02.amc").write_text("damaged")
    summary, left_out = build_cmu_dataset(tmp_path, tmp_path / "mocap")
    assert "1 train, 0 val, 1 test" in summary and "35_02.amc" in left_out
    for split, fps in (("train", 120), ("test", 60)):
        (clip,) = cmu.read_clips(tmp_path / "mocap", split)
        assert (clip.source_fps, len(clip.positions)) == (fps, 120 * 30 // fps)
        velocity = (clip.positions[20, 0] - clip.positions[10, 0]) * 3
        np.testing.assert_allclose(velocity, [0, -0.1 * fps * METRES_PER_UNIT, 0], atol=0.005)
        pose = clip.positions[15] - clip.positions[15, 0] * [1, 1, 0]
        expected = [[4 * METRES_PER_UNIT, 0, 0.03], [12 * METRES_PER_UNIT, 0, 0.03 + 20 * METRES_PER_UNIT]]
        np.testing.assert_allclose(pose[BODY.indices(["left_ankle", "left_wrist"])], expected, atol=0.002)
        turns = np.degrees(np.arccos(np.clip((np.trace(clip.orientations[15], axis1=1, axis2=2) - 1) / 2, -1, 1)))
        np.testing.assert_allclose(turns, [0] * 10 + [20] * 3, atol=0.2)


def test_an_existing_dataset_and_a_folder_without_clips_are_refused(tmp_path):
    with pytest.raises(InputError, match="no file such as"):
        build_cmu_dataset(tmp_path, tmp_path / "mocap")
    (tmp_path / "index.csv").write_text("mine")
    with pytest.raises(InputError, match="already has"):
        build_cmu_dataset(tmp_path, tmp_path)
