"""What is known of a camera: a calibration file, or the focal length in a photo or a video."""

import contextlib
import struct
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from kinetrace.core.errors import InputError
from kinetrace.formats.calibration import camera_for, read_cameras
from kinetrace.media.focal import focal_length_px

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
    camera, notes = camera_for(toml(old="1.5, 4.0", new="1500, 4000"), CLIP, None)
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
    camera, notes = camera_for(toml(*names), Path(source), (1088, 1920))
    assert camera.translation[0] == 1 and names[1] in notes[0]


@pytest.mark.parametrize("source", ["cam11.mp4", "trial1.mp4", "cam1_and_cam2.mp4"])
def test_a_name_that_fits_no_camera_or_two_is_refused(toml, source):
    with pytest.raises(InputError, match=r"cameras 1, 2.*Put one camera's name"):
        camera_for(toml("1", "2"), Path("videos", source), None)


def test_another_resolution_rescales_with_a_note(toml):
    assert camera_for(toml(), CLIP, (1088, 1920))[1] == []
    half, notes = camera_for(toml(), CLIP, (544, 960))
    assert half.matrix.tolist() == [[800, 0, 272], [0, 805, 475], [0, 0, 1]] and "544 x 960" in notes[0]
    narrower = camera_for(toml(), CLIP, (1080, 1920))[0]
    assert narrower.size == (1080, 1920) and narrower.matrix[0, 2] == pytest.approx(540)


@pytest.mark.parametrize(("size", "message"), [((1070, 1920), "1070 x 1920"), ((1920, 1080), "1920 x 1080.*sideways")])
def test_another_shape_is_refused_with_both_sizes(toml, size, message):
    with pytest.raises(InputError, match=f"1088 x 1920.*{message}"):
        camera_for(toml(), CLIP, size)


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
                camera, _ = camera_for(toml(old=f"{key} =", new=f"{key} = {value} #"), CLIP, (1080, 1920))
                assert np.isfinite(camera.rotation).all()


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
