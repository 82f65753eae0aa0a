"""What is known of a camera: a calibration file, or the focal length in a photo or a video."""

import contextlib
import json
import struct
import tomllib
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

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
from kinetrace.media.metadata.focal_length import focal_length_px

CAMERA = """
[table{number}]
name = "{name}"
size = [1088.0, 1920.0]
matrix = [[1600.0, 0.0, 543.5], [0.0, 1610.0, 949.5], [0.0, 0.0, 1.0]]
distortions = [-0.1, 0.02, 0.003, 0.004]
rotation = [1.5707963267948966, 0, 0]
translation = [{number}, 1.5, 4.0]
fisheye = false
"""
APPLE_KEY = "com.apple.quicktime.camera.focal_length.35mm_equivalent"
CLIP = Path("trial/clip.mp4")


@pytest.fixture
def toml(tmp_path):
    def write(*names, old="", new=""):
        text = "".join(CAMERA.format(name=name, number=number) for number, name in enumerate(names or ["only"]))
        (tmp_path / "cameras.toml").write_text(text.replace(old, new) + "[metadata]\nerror = 0.0\n")
        return tmp_path / "cameras.toml"

    return write


def test_a_camera_sees_a_point_where_geometry_puts_it(toml):
    cameras = read_cameras(toml("a", "b"))
    camera = cameras["b"]  # level, 1.5 m up, at X = -1 and Y = -4, and looking along +Y
    seen = camera.matrix @ (camera.rotation @ [0, 0, 2.5] + camera.translation)
    np.testing.assert_allclose(seen[:2] / seen[2], [544 + 1600 / 4, 950 - 1610 / 4])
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
def test_a_name_that_fits_no_camera_or_two_is_refused(toml, source):
    with pytest.raises(InputError, match=r"cameras 1, 2.*Put one camera's name"):
        read_camera(toml("1", "2"), Path("videos", source), None)


def test_another_resolution_rescales_with_a_note(toml):
    assert read_camera(toml(), CLIP, (1088, 1920))[1] == []
    half, notes = read_camera(toml(), CLIP, (544, 960))
    assert half.matrix.tolist() == [[800, 0, 272], [0, 805, 475], [0, 0, 1]] and "544 x 960" in notes[0]
    narrower = read_camera(toml(), CLIP, (1080, 1920))[0]
    assert narrower.size == (1080, 1920) and narrower.matrix[0, 2] == pytest.approx(540)
    assert narrower.matrix[1, 1:] == pytest.approx([1610 * 1080 / 1088, 960 - 10 * 1080 / 1088])  # between two bars


@pytest.mark.parametrize(("size", "message"), [((1070, 1920), "1070 x 1920"), ((1920, 1080), "1920 x 1080.*sideways")])
def test_another_shape_is_refused_with_both_sizes(toml, size, message):
    with pytest.raises(InputError, match=f"1088 x 1920.*{message}"):
        read_camera(toml(), CLIP, size)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("false", "true", "fisheye"),
        ("1088.0, 1920.0", "1920, 1088", "width, height"),
        ("0.004]", "0.004, 0, 0.1, 0, 0]", "terms of distortion"),
        ("1600.0", "nan", "needs matrix"),
        ("1600.0", "0", "matrix"),
        ("translation", "position", "needs translation"),
        ("[1.5707963267948966, 0, 0]", "[[1, 0, 0], [0, 1, 0], [0, 0, -1]]", "no rotation"),
        ("]\n", "\n", "not TOML"),
        ('"b"', '"a"', "two cameras"),
    ],
)
def test_a_bad_calibration_is_refused_with_the_cause(toml, old, new, message):
    with pytest.raises(InputError, match=rf"cameras\.toml.*{message}"):
        read_cameras(toml("a", "b", old=old, new=new))


def test_any_value_under_any_key_gives_a_camera_or_an_input_error(toml):
    for key in ("name", "size", "matrix", "distortions", "rotation", "translation", "fisheye"):
        for value in ('"x"', "[]", "{a = 1}", "[[1], 2]", "[0, 0]", "[0, 0, 0]", "[inf, 1]", "1979-05-27", "9" * 400):
            with contextlib.suppress(InputError):
                camera, _ = read_camera(toml(old=f"{key} =", new=f"{key} = {value} #"), CLIP, (1080, 1920))
                assert np.isfinite(camera.rotation).all()


K, DISTORTION = np.array([[800.0, 0, 330], [0, 810, 235], [0, 0, 1]]), np.array([-0.1, 0.02, 0.003, 0.004, 0.05])
TURN, SHIFT = np.array([1.7, 0.3, -0.2]), np.array([0.2, 1.1, 3.5])
ROTATION = cv2.Rodrigues(TURN)[0]
CENTRE_MM = -1000 * ROTATION.T @ SHIFT
POINTS = np.array([[0.4, 0.2, 1.5], [-0.9, 0.1, 0.3]])


def as_json(document):
    return json.dumps(document, default=np.ndarray.tolist)


def as_yaml(**matrices):
    blocks = (f"{key}: !!opencv-matrix\n  dt: d\n  data: {value.ravel().tolist()}\n" for key, value in matrices.items())
    return "%YAML:1.0\n---\n" + "".join(blocks)


def qualisys_camera(serial, model):
    turn = " ".join(f'r{i + 1}{j + 1}="{r}"' for (i, j), r in np.ndenumerate(ROTATION * [[1], [-1], [-1]]))
    return f"""<camera active="1" serial="{serial}" model="{model}">
    <fov_video left="10" right="649" top="20" bottom="499"/>
    <transform x="{CENTRE_MM[0]}" y="{CENTRE_MM[1]}" z="{CENTRE_MM[2]}" {turn}/>
    <intrinsic focalLengthU="{800 * 64}" focalLengthV="{810 * 64}" centerPointU="{340 * 64}" centerPointV="{255 * 64}"
      radialDistortion1="-0.1" radialDistortion2="0.02" radialDistortion3="0.05"
      tangentalDistortion1="0.003" tangentalDistortion2="0.004"/></camera>"""


QUALISYS = qualisys_camera(2, "Miqus Video") + qualisys_camera(1, "Miqus M3")
PANOPTIC = {"name": "00_01", "resolution": [640, 480], "K": K, "distCoef": DISTORTION, "R": ROTATION, "t": 100 * SHIFT}
SHELF = {
    "K": K.ravel(),
    "RT": np.column_stack([ROTATION, SHIFT]).ravel(),
    "imgSize": [640, 480],
    "distCoeff": DISTORTION,
}
VOXELPOSE = {"fx": 800, "fy": 810, "cx": 330, "cy": 235, "k": DISTORTION[[0, 1, 4]], "p": DISTORTION[2:4]}
FILES = {
    "Calib.qca.txt": f"<?xml version='1.0' encoding='ASCII'?><calibration><cameras>{QUALISYS}</cameras></calibration>",
    "camera_array.toml": f"[cameras.0]\nsize = [640, 480]\nmatrix = {K.tolist()}\ndistortions = {DISTORTION.tolist()}\n"
    f"rotation = {ROTATION.tolist()}\ntranslation = {SHIFT.tolist()}",
    "panoptic.json": as_json({"cameras": [PANOPTIC]}),
    "shelf.json": as_json({"0": SHELF}),
    "voxelpose.json": as_json({"0": VOXELPOSE | {"R": ROTATION, "T": CENTRE_MM[:, None]}}),
    "easy/intri.yml": as_yaml(K_1=K, dist_1=DISTORTION),
    "easy/extri.yml": as_yaml(R_1=TURN, T_1=SHIFT),
    "opencap.json": as_json({"intrinsicMat": K, "distortion": DISTORTION[None], "imageSize": [[480], [640]]}),
}


@pytest.fixture
def files(tmp_path):
    (tmp_path / "easy").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return tmp_path


@pytest.mark.parametrize("name", [*list(FILES)[:-1], "easy"])
def test_every_format_projects_as_opencv_does_but_for_half_a_pixel(files, name):
    calibration = read_calibration(files / name, [CLIP], [(640, 480)])
    expected = cv2.projectPoints(POINTS, TURN, SHIFT, K, DISTORTION)[0].reshape(-1, 2) + 0.5
    np.testing.assert_allclose(calibration.cameras[0].project(POINTS), expected)
    assert calibration.has_extrinsics and calibration.cameras[0].size == (640, 480)


def test_one_lens_serves_every_view(files):
    calibration = read_calibration(files / "opencap.json", [Path("a.mov"), Path("b_json")], [(1280, 960), None])
    assert not calibration.has_extrinsics and [camera.matrix[0, 0] for camera in calibration.cameras] == [1600, 800]


def test_a_file_with_no_size_is_checked_by_its_centre(files):
    with pytest.raises(InputError, match=r"no size.*1280 x 960"):
        read_camera(files / "easy", CLIP, (1280, 960))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.qca.txt", '<!DOCTYPE a [<!ENTITY b "bb">]><a>&b;</a>', "XML entities"),
        ("a.qca.txt", "<calibration><cameras>", "not valid XML"),
        ("a.pickle", "anything", "pickle can run code"),
        ("extri.yml", FILES["easy/extri.yml"], "no lenses"),
        ("a.json", "[1, 2]", "no camera"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_cameras(tmp_path / name)


def test_a_damaged_file_of_any_format_gives_cameras_or_an_input_error(files):
    rng = np.random.default_rng(0)
    for name, text in FILES.items():
        for start in rng.integers(len(text), size=25):
            (files / name).write_text(text[:start] + text[start + rng.integers(1, 12) :])
            with contextlib.suppress(InputError):
                read_calibration(files / name, [CLIP], [(640, 480)])


@pytest.mark.parametrize(
    ("names", "views", "expected", "how"),
    [
        ("0 1 2", "kps/2 kps/0", "2 0", "by name:"),
        ("cam_01 cam_02", "cam02_json cam01_json", "cam_02 cam_01", "by name:"),
        ("00_03 00_12", "hd_00_12.mp4 hd_00_03.mp4", "00_12 00_03", "by name:"),
        ("side back", "side/IMG_2.mov side/IMG_1.mov", "side back", "by order:"),
        ("side back top", "back.mp4 IMG_2.mov IMG_1.mov", "back side top", "the rest by order"),
        ("cam_0 cam_1 cam_2", "cam1.mp4 cam2.mp4 cam3.mp4", "cam_0 cam_1 cam_2", "their numbers differ"),
    ],
)
def test_views_are_matched_by_name_and_then_by_order(toml, names, views, expected, how):
    sources = list(map(Path, views.split()))
    calibration = read_calibration(toml(*names.split()), sources, [None] * len(sources))
    assert calibration.names == tuple(expected.split()) and how in calibration.notes[0]


@pytest.mark.parametrize(
    ("names", "views", "message"),
    [
        ("a b", "x.mp4 y.mp4 z.mp4", r"too few cameras: 2 \(a, b\) for 3 views \(x, y, z\)"),
        ("a b c", "x.mp4 y.mp4", "does not tell"),
        ("cam_0 cam_1", "cam2.mp4 cam1.mp4", "does not tell"),
        ("cam_1 cam_2", "cam1_walk.mp4 cam1_run.mp4", "does not tell"),
    ],
)
def test_views_that_cannot_be_matched_are_refused(toml, names, views, message):
    sources = list(map(Path, views.split()))
    with pytest.raises(InputError, match=message):
        read_calibration(toml(*names.split()), sources, [None] * len(sources))


@pytest.mark.parametrize(
    "views",
    ["a/x.mp4 b/x.mp4", "a/1.mp4 a/2.mp4 b/1.mp4", "x.mp4 x.mov", "a/v/x.mp4 b/v/x.mp4", '\u5de6.mp4 "é\\.mp4'],
)
def test_the_names_that_are_written_find_their_views_again(toml, tmp_path, views):
    sources, (camera,) = list(map(Path, views.split())), read_cameras(toml()).values()
    names = derive_camera_names(sources)
    write_calibration(tmp_path / "new.toml", dict.fromkeys(names, camera), [0.5] * len(names))
    assert read_calibration(tmp_path / "new.toml", sources[::-1], [None] * len(names)).names == tuple(names[::-1])


def test_written_cameras_read_back_and_keep_their_order_when_sorted(files):
    (camera,) = read_cameras(files / "shelf.json").values()
    cameras = {f"phone{12 - number}": replace(camera, translation=SHIFT + number) for number in range(12)}
    for _ in range(2):  # an earlier calibration is replaced
        write_calibration(files / "new.toml", cameras, [0.5] * 12)
    tables = tomllib.loads((files / "new.toml").read_text())
    assert [tables[key]["name"] for key in sorted(tables) if key != "metadata"] == list(cameras)
    assert tables["cam_01"]["matrix"] == K.tolist()
    for name, read in read_cameras(files / "new.toml").items():
        np.testing.assert_allclose(read.project(POINTS), cameras[name].project(POINTS))
    for name in ("camera_array.toml", "Calib.qca.txt", "easy", "opencap.json/new.toml"):
        with pytest.raises(InputError, match="Give"):
            write_calibration(files / name, cameras, [0.5] * 12)


@pytest.mark.parametrize("degrees", [90, -90])
def test_a_camera_calibrated_sideways_is_turned_as_its_video_is(files, degrees):
    with av.open(files / "clip.mp4", "w") as file:
        stream = file.add_stream("mpeg4", 25, width=640, height=480)
        stream.set_display_rotation(degrees)
        file.mux(stream.encode(av.VideoFrame(640, 480, "yuv420p")) + stream.encode(None))
    (frame,) = Video(files / "clip.mp4").frames()
    stored, upright = (read_camera(files / "shelf.json", files / "clip.mp4", size)[0] for size in (None, (480, 640)))
    shares = upright.project(POINTS) @ frame.to_stored[:, :2].T + frame.to_stored[:, 2]
    np.testing.assert_allclose(shares * [640, 480], stored.project(POINTS))


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"FocalLengthIn35mmFilm": 36}, 60),  # the shape of the film, so 36 mm is its long side
        ({"FocalLengthIn35mmFilm": 72, "ExifImageWidth": 6000, "ExifImageHeight": 4000}, 120),
        ({"FocalLengthIn35mmFilm": 36, "ExifImageWidth": 4000, "ExifImageHeight": 3000}, None),
        ({"FocalLengthIn35mmFilm": 0}, None),
        ({"FocalLength": 4.2}, None),
    ],
)
def test_a_photo_states_its_focal_length(tmp_path, tags, expected):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    Image.new("RGB", (40, 60)).save(tmp_path / "photo.JPG", exif=exif)
    assert focal_length_px(tmp_path / "photo.JPG", (40, 60)) == pytest.approx(expected)
    assert focal_length_px(tmp_path, (40, 60)) == pytest.approx(expected)


def box(kind, *content):
    return struct.pack(">I", 8 + sum(map(len, content))) + kind + b"".join(content)


def phone_movie(value):
    """The boxes that matter: pictures with a 64-bit size, then tags within the track."""
    keys = box(b"keys", struct.pack(">II", 0, 2), box(b"mdta", b"lens"), box(b"mdta", APPLE_KEY.encode()))
    items = [box(struct.pack(">I", n), box(b"data", struct.pack(">II", 1, 0), v)) for n, v in ((1, b"99"), (2, value))]
    meta = box(b"meta", box(b"hdlr", bytes(8), b"mdta", bytes(14)), keys, box(b"ilst", *items))
    return box(b"ftyp", b"qt  ") + struct.pack(">I4sQ", 1, b"mdat", 20) + b"data" + box(b"moov", box(b"trak", meta))


@pytest.mark.parametrize(("value", "expected"), [(b"18", 300), (b"54.00mm", 900), (b"0", None), (b"wide", None)])
def test_a_video_states_its_focal_length_in_its_track(tmp_path, value, expected):
    (tmp_path / "clip.mov").write_bytes(phone_movie(value))
    assert focal_length_px(tmp_path / "clip.mov", (600, 400)) == pytest.approx(expected)


@pytest.mark.parametrize(("tags", "expected"), [({APPLE_KEY: "36"}, 96), ({}, None)])
def test_a_video_that_ffmpeg_tagged(tmp_path, tags, expected):
    with av.open(tmp_path / "clip.mp4", "w", container_options={"movflags": "use_metadata_tags"}) as file:
        file.metadata.update(tags)
        stream = file.add_stream("mpeg4", 25, width=96, height=64)
        file.mux(stream.encode(av.VideoFrame(96, 64, "yuv420p")) + stream.encode(None))
    assert focal_length_px(tmp_path / "clip.mp4", (96, 64)) == pytest.approx(expected)


def test_a_damaged_or_absent_file_has_no_focal_length_and_raises_nothing(tmp_path):
    rng, whole = np.random.default_rng(0), np.frombuffer(phone_movie(b"18"), np.uint8)
    for _ in range(300):
        damaged = np.where(rng.random(len(whole)) < 0.01, rng.choice(np.uint8([0, 1, 255]), len(whole)), whole)
        (tmp_path / "clip.mov").write_bytes(damaged[: rng.integers(2 * len(whole))].tobytes())
        assert focal_length_px(tmp_path / "clip.mov", (600, 400)) in (None, pytest.approx(300))
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff")
    assert focal_length_px(tmp_path / "photo.jpg", (4, 3)) is focal_length_px(tmp_path / "none.mp4", (4, 3)) is None


def test_a_4k_calibration_serves_1080p_and_a_shape_that_is_over_one_per_cent_off_does_not(tmp_path):
    write_calibration(tmp_path / "4k.toml", {"phone": Camera.assume((3840, 2160), 3000)}, [0.0])
    camera, notes = read_camera(tmp_path / "4k.toml", CLIP, (1920, 1080))
    assert camera.matrix.tolist() == [[1500, 0, 960], [0, 1500, 540], [0, 0, 1]] and "rescaled" in notes[0]
    assert read_camera(tmp_path / "4k.toml", CLIP, (1920, 1090))[0].size == (1920, 1090)
    with pytest.raises(InputError, match=r"3840 x 2160.*1920 x 1092"):
        read_camera(tmp_path / "4k.toml", CLIP, (1920, 1092))
