"""Blender shows retargeted characters in the person's pose, and a scene's people where the camera saw them."""

import json
from pathlib import Path

import numpy as np
import pytest
from animators import TOOLS, run_tool, validate
from support.formats.characters import DESIGNS, filmed_capture, write_character

from benchmarks.animation.errors import limb_errors_deg
from kinetrace.core.options import AnimationOptions, no_progress
from kinetrace.formats import exports

CAPTURE, FRAMES = filmed_capture(moving=True), [0, 17, 39]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("characters"), []
    for name in ("mannequin", *DESIGNS):
        options = AnimationOptions(write_character(folder, name) if name in DESIGNS else None, root_bone=True)
        exports.write(CAPTURE, folder / name, ["glb", "fbx", "scene"], no_progress, animation=options)
        paths += [folder / name / f"{stem}.{kind}" for stem in ("person1", "scene") for kind in ("glb", "fbx")]
    run_tool(TOOLS / "blender/bin/python", Path(__file__).with_name("scene_in_blender.py"), FRAMES, *paths)
    return folder


def imported(path, part):
    return [frame[part] for frame in json.loads(Path(f"{path}.json").read_text())]


@pytest.mark.parametrize("kind", ["glb", "fbx"])
@pytest.mark.parametrize("name", DESIGNS)
def test_the_characters_limbs_have_the_persons_directions(folder, name, kind):
    poses = list(map(dict, imported(folder / name / f"person1.{kind}", "heads")))

    def path_of(bone):
        return np.array([pose[DESIGNS[name].node_name(bone)] for pose in poses])[:, [0, 2, 1]] * [1, 1, -1]

    assert limb_errors_deg(path_of, CAPTURE.people[0].motion.take(np.array(FRAMES))).max() < 0.1


@pytest.mark.parametrize("stem", ["person1", "scene"])
@pytest.mark.parametrize("name", ["mannequin", *DESIGNS])
def test_fbx_deforms_the_mesh_as_glb_does_and_the_glb_is_valid(folder, name, stem):
    glb, fbx = (imported(folder / name / f"{stem}.{kind}", "bounds") for kind in ("glb", "fbx"))
    np.testing.assert_allclose(fbx, glb, atol=0.001)
    assert validate(folder / name / f"{stem}.glb")["issues"]["numErrors"] == 0


@pytest.mark.parametrize(("kind", "missing_shift_px"), [("fbx", (0, 0)), ("glb", (30, -20))])
def test_a_moving_and_zooming_camera_sees_everyone_where_the_real_one_did(folder, kind, missing_shift_px):
    for frame, pixels in zip(FRAMES, imported(folder / "mannequin" / f"scene.{kind}", "pixels"), strict=True):
        wrists = [p.motion.positions[frame, p.motion.skeleton.index("left_wrist")] for p in CAPTURE.people]
        expected = CAPTURE.views[0].camera_at(frame).project(np.array(wrists)) - missing_shift_px
        found = sorted(point for bone, point in pixels if bone == "LeftHand")
        np.testing.assert_allclose(found, sorted(expected.tolist()), atol=0.1)
