"""The human mesh export. It needs the extra `mesh`, which is too large for `make test`."""

import site
import socket
import sys
import sysconfig
from dataclasses import replace

import numpy as np
import pytest
from animators import TOOLS, import_into_blender, validate
from support.bodies import random_motion, walking_poses
from support.formats.animation import INSIDE_MESH, GlbFile, make_motion_capture, motion_from_rotations
from support.formats.captures import exportable
from support.hands import HAND_BONES, capture_with_parts
from support.media.videos import write_video

import kinetrace
from kinetrace.body.model.shape import standard_offsets
from kinetrace.body.skinning import mesh
from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.options import no_progress
from kinetrace.core.parts.skeletons import RELAXED_FINGERS_DEG
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.formats import exports
from kinetrace.formats.animation.glb_mesh import fit_meshes

site.addsitedir(sysconfig.get_path("purelib", vars={"base": TOOLS / "mesh"}))


def _long_legged():
    offsets = standard_offsets(1.7)
    offsets[BODY.indices(both_sides("knee", "ankle"))] *= 1.2
    offsets[BODY.indices(both_sides("elbow", "wrist"))] *= 0.85
    return offsets


SQUAT = {"left_hip": [[0, -90, 0]], "left_knee": [[0, 100, 0]], "right_elbow": [[0, -90, 0]]}
PEOPLE = {
    1.8: random_motion(4),
    1.3: motion_from_rotations(SQUAT, standard_offsets(1.3)),
    1.863: motion_from_rotations(SQUAT, _long_legged()),
}  # by stature


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    def refuse(*arguments, **settings):
        raise AssertionError("the mesh must not use the network")

    folder = tmp_path_factory.mktemp("mesh")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", refuse)
        patch.setattr(socket, "getaddrinfo", refuse)
        exports.write(make_motion_capture(*PEOPLE.values()), folder, ["mesh"], no_progress)
    assert "warp" not in sys.modules
    return {stature: folder / f"person{n}_mesh.glb" for n, stature in enumerate(PEOPLE, start=1)}


@pytest.mark.parametrize("stature", PEOPLE)
def test_the_mesh_has_the_persons_height_and_encloses_their_joints(paths, stature):
    file = GlbFile(paths[stature])
    assert np.ptp(file.vertices()[:, 1]) == pytest.approx(stature, rel=0.02)
    for key in (None, -1):
        assert file.inside(file.joints(key)[INSIDE_MESH], key).all()
    assert validate(paths[stature])["issues"]["messages"] == []


def test_the_meshs_fingers_enclose_their_bones_in_a_grip(tmp_path):
    exportable(capture_with_parts(fingers=2.5 * RELAXED_FINGERS_DEG)).export(tmp_path, ["mesh"])
    file = GlbFile(tmp_path / "person1_mesh.glb")
    nodes = [file.names.index(bone) for bone in HAND_BONES if not bone.endswith("4")]
    assert file.inside(file.matrices(0)[nodes, :3, 3], 0).all()


def test_blender_poses_the_mesh_as_we_do(paths):
    joints, skin, expected_joints = import_into_blender({paths[1.8]: PEOPLE[1.8]})[paths[1.8]]
    worst = np.linalg.norm(joints - expected_joints, axis=-1).max()
    print(f"mesh: {worst * 1000:.4f} mm")
    assert worst < 0.001
    expected = GlbFile(paths[1.8]).vertices(-1)[:, [0, 2, 1]] * [1, -1, 1]
    np.testing.assert_allclose(np.sort(skin, axis=0), np.sort(expected, axis=0), atol=0.001)


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("anny.paths._ANNY_CACHE_DIR", [tmp_path / "file"])
    mesh._anny.cache_clear()
    with pytest.raises(InputError, match="ANNY_CACHE_DIR"):
        exports.write(make_motion_capture(random_motion(0)), tmp_path / "out", ["mesh"], no_progress)


def test_the_build_follows_the_silhouettes_of_a_rendered_person(tmp_path):
    from kinetrace.train.rendering.humans import random_humans, rig_rotations
    from kinetrace.train.rendering.images import Appearance, Renderer

    def litres(vertices, triangles):
        return 1000 * abs(np.linalg.det(vertices[triangles]).sum()) / 6

    rng, times = np.random.default_rng(0), np.arange(12) / 30
    humans = sorted(random_humans(rng, 8, max_weight=1.7), key=lambda human: litres(human.vertices, human.triangles))
    camera, appearance = replace(Camera.assume((480, 480)), translation=np.array([0, 0, 2.8])), Appearance.random(rng)
    rotations = rig_rotations(
        walking_poses(times, -0.8), rotation_from_vector(np.tile([0, 0, -0.8], (12, 1))), np.zeros((12, 3))
    )
    for human in humans[0], humans[-1]:
        renderer, background = Renderer(human, rng, appearance), np.full((480, 480, 3), 200, np.uint8)
        images = [renderer.draw(background, camera, pose, np.zeros(3)) for pose in human.pose(rotations)[0]]
        capture = kinetrace.capture(video := write_video(tmp_path / "view.mp4", images))
        ((_, fitted),) = fit_meshes(capture, no_progress)
        assert litres(fitted.vertices, fitted.triangles) == pytest.approx(
            litres(human.vertices, human.triangles), rel=0.17
        )
    assert litres(humans[-1].vertices, human.triangles) > 1.5 * litres(humans[0].vertices, human.triangles)

    video.unlink()
    _, notes = exports.write(capture, tmp_path, ["mesh"], no_progress)
    assert any("the build is an average adult's" in note and "has moved" in note for note in notes)
