"""The focal length that a photo or a video records."""

import av
import numpy as np
import pytest
from PIL import ExifTags, Image
from support.formats.quicktime import APPLE_KEY, quicktime_with_focal_length

from kinetrace.media.metadata.focal_length import focal_length_px


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"FocalLengthIn35mmFilm": 36}, 60),  # the aspect ratio of 35 mm film, whose long side is 36 mm
        ({"FocalLengthIn35mmFilm": 72, "ExifImageWidth": 6000, "ExifImageHeight": 4000}, 120),
        ({"FocalLengthIn35mmFilm": 36, "ExifImageWidth": 4000, "ExifImageHeight": 3000}, None),
        ({"FocalLengthIn35mmFilm": 0}, None),
        ({"FocalLength": 4.2}, None),
    ],
)
def test_the_focal_length_is_read_from_a_photos_exif(tmp_path, tags, expected):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    Image.new("RGB", (40, 60)).save(tmp_path / "photo.JPG", exif=exif)
    assert focal_length_px(tmp_path / "photo.JPG", (40, 60)) == pytest.approx(expected)
    assert focal_length_px(tmp_path, (40, 60)) == pytest.approx(expected)


@pytest.mark.parametrize(("value", "expected"), [(b"18", 300), (b"54.00mm", 900), (b"0", None), (b"wide", None)])
def test_the_focal_length_is_read_from_a_videos_track_metadata(tmp_path, value, expected):
    (tmp_path / "clip.mov").write_bytes(quicktime_with_focal_length(value))
    assert focal_length_px(tmp_path / "clip.mov", (600, 400)) == pytest.approx(expected)


@pytest.mark.parametrize(("tags", "expected"), [({APPLE_KEY: "36"}, 96), ({}, None)])
def test_the_focal_length_is_read_from_tags_that_ffmpeg_wrote(tmp_path, tags, expected):
    with av.open(tmp_path / "clip.mp4", "w", container_options={"movflags": "use_metadata_tags"}) as file:
        file.metadata.update(tags)
        stream = file.add_stream("mpeg4", 25, width=96, height=64)
        file.mux(stream.encode(av.VideoFrame(96, 64, "yuv420p")) + stream.encode(None))
    assert focal_length_px(tmp_path / "clip.mp4", (96, 64)) == pytest.approx(expected)


def test_a_damaged_or_absent_file_has_no_focal_length_and_raises_nothing(tmp_path):
    rng, original = np.random.default_rng(0), np.frombuffer(quicktime_with_focal_length(b"18"), np.uint8)
    for _ in range(300):
        damaged = np.where(rng.random(len(original)) < 0.01, rng.choice(np.uint8([0, 1, 255]), len(original)), original)
        (tmp_path / "clip.mov").write_bytes(damaged[: rng.integers(2 * len(original))].tobytes())
        assert focal_length_px(tmp_path / "clip.mov", (600, 400)) in (None, pytest.approx(300))
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff")
    assert focal_length_px(tmp_path / "photo.jpg", (4, 3)) is focal_length_px(tmp_path / "none.mp4", (4, 3)) is None
