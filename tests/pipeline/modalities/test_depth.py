"""Depth against known answers: simulated keypoints of people who are not 1.70 m tall, with rendered depth."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.media.depth_images import render_depth, write_depth
from support.moving_camera import CAMERA, camera_path, film
from support.walkers import LIMBS, walking

import kinetrace
from kinetrace.batch.discovery import find_inputs
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.capture import Edit
from kinetrace.core.errors import InputError
from kinetrace.media.depth import ShadedDepth
from kinetrace.media.source import reopen_source

FOCAL, TIMES = CAMERA.matrix[0, 0], np.arange(16) / 15
ADULT, CHILD = walking((-1.0, 0.5), -0.7, size=1.12)(TIMES), walking((1.2, -0.5), 2.0, 0.6, size=0.75)(TIMES)


def record(folder, *bodies, **motion):
    path = camera_path(TIMES, **motion)
    cameras = [path.camera_at(row, CAMERA) for row in range(len(TIMES))]
    images = [render_depth(camera, joints) for camera, *joints in zip(cameras, *bodies, strict=True)]
    return film(path, TIMES, *bodies), write_depth(folder, images), cameras, images


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return record(tmp_path_factory.mktemp("scene") / "depth", ADULT, CHILD)


def error_m(capture, person, body, cameras):
    """In the camera's axes, with no alignment."""
    view, positions = capture.views[0], capture.people[person].motion.positions
    ours = [view.camera_at(row).world_to_camera(joints[LIMBS]) for row, joints in enumerate(positions)]
    true = [camera.world_to_camera(joints[LIMBS]) for camera, joints in zip(cameras, body, strict=True)]
    return np.nanmean(np.linalg.norm(np.subtract(ours, true), axis=-1))


def test_depth_gives_everyone_their_true_size_and_place(scene):
    recording, folder, cameras, _ = scene
    capture = kinetrace.capture(recording, depth=folder, focal=FOCAL)
    for index, body in enumerate((ADULT, CHILD)):
        stature = estimate_stature(estimate_offsets(body))
        assert capture.people[index].quality["stature_m"] == pytest.approx(stature, rel=0.03)
        assert error_m(capture, index, body, cameras) < 0.05
    assert not any("assume" in note or "depth" in note for note in capture.notes)
    assert error_m(kinetrace.capture(recording, focal=FOCAL), 0, ADULT, cameras) > 0.3


def test_depth_is_sampled_in_the_real_images_of_a_panning_camera(tmp_path):
    recording, folder, cameras, _ = record(tmp_path, ADULT, yaw_deg=12 * TIMES)
    capture = kinetrace.capture(recording, depth=folder, focal=FOCAL)
    assert capture.views[0].camera_path is not None
    assert error_m(capture, 0, ADULT, cameras) < 0.05


def test_holes_and_an_obstacle_do_not_move_the_person(scene, tmp_path):
    recording, _, cameras, images = scene
    rng = np.random.default_rng(0)
    damaged = [image * (rng.random(image.shape) > 0.3) for image in images]
    damaged[5][:], damaged[6][:], damaged[10][:], damaged[11][:] = 0, 0, 1500, 1500
    capture = kinetrace.capture(recording, depth=write_depth(tmp_path, damaged), focal=FOCAL, people=1)
    assert error_m(capture, 0, ADULT, cameras) < 0.06
    assert any("no depth in 25% of their frames" in note for note in capture.notes)


def test_people_beyond_the_sensors_range_are_marked_as_estimates(scene, tmp_path):
    recording, _, _, images = scene
    folder = write_depth(tmp_path, [image * 0 for image in images])
    notes = " ".join(kinetrace.capture(recording, depth=folder, focal=FOCAL, people=1).notes)
    assert "do not show anyone" in notes
    assert "Metres assume" in notes


def test_an_edit_reads_the_same_depth_again(scene, tmp_path, monkeypatch):
    recording, folder, cameras, _ = scene
    kinetrace.capture(recording, depth=folder, focal=FOCAL, people=1).export(tmp_path, "csv")
    stored, edit = kinetrace.load(tmp_path), Edit("hide", 1, 3, 3, ("left_wrist",))
    assert stored.settings["depth"] == "depth"
    with pytest.raises(InputError, match="moved or changed"):
        stored.edited(edit)
    monkeypatch.chdir(folder.parent)
    assert error_m(stored.edited(edit), 0, ADULT, cameras) < 0.05


def test_depth_that_does_not_belong_is_refused(scene, tmp_path):
    recording, folder, _, images = scene
    for changed, options, message in (
        (recording, {"depth": folder}, "Give `focal` or `calibration`"),
        (recording, {"depth": folder, "height": 1.8}, "Leave out `height`"),
        (recording, {"focal": 26}, "in pixels, not millimetres"),
        (recording, {"focal": FOCAL, "calibration": "rig.toml"}, "Leave out `focal`"),
        (recording, {"focal": FOCAL, "depth": tmp_path / "missing"}, "no such file"),
        (recording, {"focal": FOCAL, "depth": write_depth(tmp_path / "few", images[:9])}, "it has 9"),
        (replace(recording, size=(960, 720)), {"focal": FOCAL, "depth": folder}, "registered"),
        (replace(recording, size=None), {"focal": FOCAL, "depth": folder}, "no image size"),
    ):
        with pytest.raises(InputError, match=message):
            kinetrace.capture(changed, **options)
    with pytest.raises(InputError, match="`depth` is for one video"):
        kinetrace.fuse([folder, tmp_path], depth=folder)


def test_focal_replaces_the_assumed_focal_length(walking):
    capture = kinetrace.capture(walking[0], focal=777)
    assert capture.views[0].camera.matrix[0, 0] == 777


def test_depth_alone_is_shaded_and_tracked(tmp_path):
    body, camera = (
        walking((0, -1.6), -np.pi / 2, size=1.1)(TIMES)[2],
        camera_path(TIMES, pitch_deg=8).camera_at(0, CAMERA),
    )
    Image.fromarray(render_depth(camera, [body], 512)).save(path := tmp_path / "depth.png")
    capture = kinetrace.capture(path, depth=path, focal=FOCAL * 512 / 1280)
    pelvis = capture.views[0].camera.world_to_camera(capture.people[0].motion.positions[0, 0])
    assert np.linalg.norm(pelvis - camera.world_to_camera(body[0])) < 0.12
    assert isinstance(reopen_source(capture, capture.views[0], "the overlay"), ShadedDepth)


def test_a_batch_does_not_take_a_videos_depth_for_a_recording(scene, tmp_path):
    for trial in ("colour", "alone"):
        shutil.copytree(scene[1], tmp_path / trial / "maps")
    (tmp_path / "colour" / "clip.mp4").touch()
    found = find_inputs([tmp_path], tmp_path / "out", True, Path("maps"))
    assert [item.name for item in found] == ["alone/maps", "colour/clip.mp4"]
    with pytest.raises(InputError, match="Give `fps`"):
        find_inputs([scene[1]], tmp_path / "out", False, scene[1])
