"""Reading calibration files, matching their cameras to views, and writing them."""

import contextlib
import tomllib
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from support.formats.calibration import (
    ANIPOSE_CAMERA,
    CALIBRATION_FILES,
    DISTORTION,
    POINTS,
    ROTATION_VECTOR,
    TRANSLATION,
    K,
)

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.formats.calibration import (
    derive_camera_names,
    read_calibration,
    read_camera,
    read_cameras,
    write_calibration,
)
from kinetrace.media.decode.video import Video

CLIP = Path("trial/clip.mp4")


@pytest.fixture
def toml(tmp_path):
    def write(*names, old="", new=""):
        text = "".join(ANIPOSE_CAMERA.format(name=name, number=number) for number, name in enumerate(names or ["only"]))
        (tmp_path / "cameras.toml").write_text(text.replace(old, new) + "[metadata]\nerror = 0.0\n")
        return tmp_path / "cameras.toml"

    return write


def test_a_point_projects_to_the_hand_calculated_pixel(toml):
    cameras = read_cameras(toml("a", "b"))
    camera = cameras["b"]  # level, 1.5 m up, at X = -1 and Y = -4, looking along +Y
    pixel = camera.matrix @ (camera.rotation @ [0, 0, 2.5] + camera.translation)
    np.testing.assert_allclose(pixel[:2] / pixel[2], [544 + 1600 / 4, 950 - 1610 / 4])
    assert list(cameras) == ["a", "b"] and camera.size == (1088, 1920) and not camera.assumed
    assert camera.distortion.tolist() == [-0.1, 0.02, 0.003, 0.004, 0]


def test_millimetres_become_metres_with_a_note(toml):
    camera, notes = read_camera(toml(old="1.5, 4.0", new="1500, 4000"), CLIP, None)
    assert camera.translation.tolist() == [0, 1.5, 4] and "millimetres" in notes[0]


@pytest.mark.parametrize(
    ("names", "source"),
    [
        (("cam_10", "cam_01"), "videos/Cam01.mp4"),
        (("cam_10", "cam_01"), "cam10/trial10_camera1.mov"),
        (("cam_10", "cam_01"), "pose/cam01_json"),
        (("int_cam02_img", "int_cam01_img"), "cam01.mp4"),
        (("B", "A"), "take-b-camA.avi"),
        (("1", "2"), "trial1_cam2.mp4"),
        (("side", "side_left"), "jump_side_left.mp4"),
        (("side", "back"), "back/jump.mp4"),
    ],
)
def test_the_camera_is_chosen_by_the_name_of_the_source_or_its_folder(toml, names, source):
    camera, notes = read_camera(toml(*names), Path(source), (1088, 1920))
    assert camera.translation[0] == 1 and names[1] in notes[0]


@pytest.mark.parametrize("source", ["cam11.mp4", "trial1.mp4", "cam1_and_cam2.mp4"])
def test_a_name_that_matches_no_camera_or_two_is_rejected(toml, source):
    with pytest.raises(InputError, match=r"cameras 1, 2.*Put one camera's name"):
        read_camera(toml("1", "2"), Path("videos", source), None)


def test_another_resolution_rescales_with_a_note(toml):
    assert read_camera(toml(), CLIP, (1088, 1920))[1] == []
    half, notes = read_camera(toml(), CLIP, (544, 960))
    assert half.matrix.tolist() == [[800, 0, 272], [0, 805, 475], [0, 0, 1]] and "544 x 960" in notes[0]
    narrower = read_camera(toml(), CLIP, (1080, 1920))[0]
    assert narrower.size == (1080, 1920) and narrower.matrix[0, 2] == pytest.approx(540)
    assert narrower.matrix[1, 1:] == pytest.approx([1610 * 1080 / 1088, 960 - 10 * 1080 / 1088])  # letterboxed


@pytest.mark.parametrize(("size", "message"), [((1070, 1920), "1070 x 1920"), ((1920, 1080), "1920 x 1080.*sideways")])
def test_another_aspect_ratio_is_rejected_with_both_sizes(toml, size, message):
    with pytest.raises(InputError, match=f"1088 x 1920.*{message}"):
        read_camera(toml(), CLIP, size)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("false", "true", "fisheye"),
        ("1088.0, 1920.0", "1920, 1088", "width, height"),
        ("0.004]", "0.004, 0, 0.1, 0, 0]", "distortion coefficients"),
        ("1600.0", "nan", "needs matrix"),
        ("1600.0", "0", "matrix"),
        ("translation", "position", "needs translation"),
        ("[1.5707963267948966, 0, 0]", "[[1, 0, 0], [0, 1, 0], [0, 0, -1]]", "invalid rotation"),
        ("]\n", "\n", "not TOML"),
        ('"b"', '"a"', "two cameras"),
    ],
)
def test_an_invalid_calibration_is_rejected_with_its_cause(toml, old, new, message):
    with pytest.raises(InputError, match=rf"cameras\.toml.*{message}"):
        read_cameras(toml("a", "b", old=old, new=new))


def test_any_value_under_any_key_gives_a_camera_or_an_input_error(toml):
    for key in ("name", "size", "matrix", "distortions", "rotation", "translation", "fisheye"):
        for value in ('"x"', "[]", "{a = 1}", "[[1], 2]", "[0, 0]", "[0, 0, 0]", "[inf, 1]", "1979-05-27", "9" * 400):
            with contextlib.suppress(InputError):
                camera, _ = read_camera(toml(old=f"{key} =", new=f"{key} = {value} #"), CLIP, (1080, 1920))
                assert np.isfinite(camera.rotation).all()


@pytest.fixture
def files(tmp_path):
    (tmp_path / "easy").mkdir()
    for name, text in CALIBRATION_FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return tmp_path


@pytest.mark.parametrize("name", [*list(CALIBRATION_FILES)[:-1], "easy"])
def test_every_format_projects_as_opencv_does_with_a_half_pixel_offset(files, name):
    calibration = read_calibration(files / name, [CLIP], [(640, 480)])
    expected = cv2.projectPoints(POINTS, ROTATION_VECTOR, TRANSLATION, K, DISTORTION)[0].reshape(-1, 2) + 0.5
    np.testing.assert_allclose(calibration.cameras[0].project(POINTS), expected)
    assert calibration.has_extrinsics and calibration.cameras[0].size == (640, 480)


def test_one_set_of_intrinsics_serves_every_view(files):
    calibration = read_calibration(files / "opencap.json", [Path("a.mov"), Path("b_json")], [(1280, 960), None])
    assert not calibration.has_extrinsics and [camera.matrix[0, 0] for camera in calibration.cameras] == [1600, 800]


def test_a_file_without_a_size_is_checked_against_its_principal_point(files):
    with pytest.raises(InputError, match=r"no size.*1280 x 960"):
        read_camera(files / "easy", CLIP, (1280, 960))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.qca.txt", '<!DOCTYPE a [<!ENTITY b "bb">]><a>&b;</a>', "XML entities"),
        ("a.qca.txt", "<calibration><cameras>", "not valid XML"),
        ("a.pickle", "anything", "pickle can run code"),
        ("extri.yml", CALIBRATION_FILES["easy/extri.yml"], "no intrinsics"),
        ("a.json", "[1, 2]", "no camera"),
    ],
)
def test_unsupported_files_are_rejected_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_cameras(tmp_path / name)


def test_a_damaged_file_of_any_format_gives_cameras_or_an_input_error(files):
    rng = np.random.default_rng(0)
    for name, text in CALIBRATION_FILES.items():
        for start in rng.integers(len(text), size=25):
            (files / name).write_text(text[:start] + text[start + rng.integers(1, 12) :])
            with contextlib.suppress(InputError):
                read_calibration(files / name, [CLIP], [(640, 480)])


@pytest.mark.parametrize(
    ("names", "views", "expected", "method"),
    [
        ("0 1 2", "kps/2 kps/0", "2 0", "by name:"),
        ("cam_01 cam_02", "cam02_json cam01_json", "cam_02 cam_01", "by name:"),
        ("00_03 00_12", "hd_00_12.mp4 hd_00_03.mp4", "00_12 00_03", "by name:"),
        ("side back", "side/IMG_2.mov side/IMG_1.mov", "side back", "by order:"),
        ("side back top", "back.mp4 IMG_2.mov IMG_1.mov", "back side top", "the rest by order"),
        ("cam_0 cam_1 cam_2", "cam1.mp4 cam2.mp4 cam3.mp4", "cam_0 cam_1 cam_2", "their numbers differ"),
    ],
)
def test_views_are_matched_by_name_and_then_by_order(toml, names, views, expected, method):
    sources = list(map(Path, views.split()))
    calibration = read_calibration(toml(*names.split()), sources, [None] * len(sources))
    assert calibration.names == tuple(expected.split()) and method in calibration.notes[0]


@pytest.mark.parametrize(
    ("names", "views", "message"),
    [
        ("a b", "x.mp4 y.mp4 z.mp4", r"too few cameras: 2 \(a, b\) for 3 views \(x, y, z\)"),
        ("a b c", "x.mp4 y.mp4", "does not identify"),
        ("cam_0 cam_1", "cam2.mp4 cam1.mp4", "does not identify"),
        ("cam_1 cam_2", "cam1_walk.mp4 cam1_run.mp4", "does not identify"),
    ],
)
def test_views_that_cannot_be_matched_are_rejected(toml, names, views, message):
    sources = list(map(Path, views.split()))
    with pytest.raises(InputError, match=message):
        read_calibration(toml(*names.split()), sources, [None] * len(sources))


@pytest.mark.parametrize(
    "views",
    ["a/x.mp4 b/x.mp4", "a/1.mp4 a/2.mp4 b/1.mp4", "x.mp4 x.mov", "a/v/x.mp4 b/v/x.mp4", '\u5de6.mp4 "é\\.mp4'],
)
def test_written_camera_names_match_their_views_again(toml, tmp_path, views):
    sources, (camera,) = list(map(Path, views.split())), read_cameras(toml()).values()
    names = derive_camera_names(sources)
    write_calibration(tmp_path / "new.toml", dict.fromkeys(names, camera), [0.5] * len(names))
    assert read_calibration(tmp_path / "new.toml", sources[::-1], [None] * len(names)).names == tuple(names[::-1])


def test_written_cameras_read_back_and_keep_their_order_when_sorted(files):
    (camera,) = read_cameras(files / "shelf.json").values()
    cameras = {f"phone{12 - number}": replace(camera, translation=TRANSLATION + number) for number in range(12)}
    for _ in range(2):  # an earlier calibration is replaced
        write_calibration(files / "new.toml", cameras, [0.5] * 12)
    tables = tomllib.loads((files / "new.toml").read_text())
    assert [tables[key]["name"] for key in sorted(tables) if key != "metadata"] == list(cameras)
    assert tables["cam_01"]["matrix"] == K.tolist()
    for name, read in read_cameras(files / "new.toml").items():
        np.testing.assert_allclose(read.project(POINTS), cameras[name].project(POINTS))
    for name in ("camera_array.toml", "Calib.qca.txt", "easy", "opencap.json/new.toml"):
        with pytest.raises(InputError, match="output file"):
            write_calibration(files / name, cameras, [0.5] * 12)


@pytest.mark.parametrize("degrees", [90, -90])
def test_a_camera_calibrated_sideways_is_rotated_to_match_its_video(files, degrees):
    with av.open(files / "clip.mp4", "w") as file:
        stream = file.add_stream("mpeg4", 25, width=640, height=480)
        stream.set_display_rotation(degrees)
        file.mux(stream.encode(av.VideoFrame(640, 480, "yuv420p")) + stream.encode(None))
    (frame,) = Video(files / "clip.mp4").frames()
    stored, upright = (read_camera(files / "shelf.json", files / "clip.mp4", size)[0] for size in (None, (480, 640)))
    normalized = upright.project(POINTS) @ frame.to_stored[:, :2].T + frame.to_stored[:, 2]
    np.testing.assert_allclose(normalized * [640, 480], stored.project(POINTS))


def test_a_4k_calibration_serves_1080p_within_one_per_cent_of_its_aspect_ratio(tmp_path):
    write_calibration(tmp_path / "4k.toml", {"phone": Camera.assume((3840, 2160), 3000)}, [0.0])
    camera, notes = read_camera(tmp_path / "4k.toml", CLIP, (1920, 1080))
    assert camera.matrix.tolist() == [[1500, 0, 960], [0, 1500, 540], [0, 0, 1]] and "rescaled" in notes[0]
    assert read_camera(tmp_path / "4k.toml", CLIP, (1920, 1090))[0].size == (1920, 1090)
    with pytest.raises(InputError, match=r"3840 x 2160.*1920 x 1092"):
        read_camera(tmp_path / "4k.toml", CLIP, (1920, 1092))


def test_caliscopes_cameras_without_a_pose_give_intrinsics(tmp_path):
    text = CALIBRATION_FILES["camera_array.toml"].partition("rotation")[0] + 'rotation = "null"\ntranslation = "null"'
    (tmp_path / "camera_array.toml").write_text(text)
    calibration = read_calibration(tmp_path / "camera_array.toml", [CLIP], [(640, 480)])
    assert not calibration.has_extrinsics and calibration.cameras[0].matrix[0, 0] == 800
