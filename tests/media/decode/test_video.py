"""Decoding video files: orientation, colour, timestamps, seeking and damage."""

import pickle
from fractions import Fraction

import av
import numpy as np
import pytest
from support.media.videos import as_hdr, number_of, numbered, patch_colours, patches, tag_display_matrix, write_video

from kinetrace import InputError
from kinetrace.media.decode.container import open_input
from kinetrace.media.source import open_source

CONTAINERS = [("mp4", "libx264"), ("mov", "libx264"), ("mkv", "libx264"), ("ts", "libx264"), ("avi", "libx264")]
CONTAINERS += [("avi", "mpeg4"), ("webm", "libvpx"), ("h264", "libx264")]


def first_image(path):
    return next(open_source(path).frames()).rgb()


@pytest.mark.parametrize(
    ("matrix", "store"),
    [
        ((0, 1, -1, 0), lambda upright: np.rot90(upright)),
        ((0, -1, 1, 0), lambda upright: np.rot90(upright, -1)),
        ((-1, 0, 0, -1), lambda upright: np.rot90(upright, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_the_display_matrix_is_applied(tmp_path, matrix, store):
    path = tag_display_matrix(write_video(tmp_path / "a.mp4", [store(patches())] * 2), *matrix)
    assert open_source(path).size == (96, 64)
    np.testing.assert_allclose(patch_colours(first_image(path)), patch_colours(patches()), atol=5)


def test_non_square_pixels_are_stretched(tmp_path):
    path = write_video(tmp_path / "a.mp4", [patches((72, 64))] * 2, sample_aspect_ratio=Fraction(4, 3))
    assert first_image(path).shape == (64, 96, 3)
    np.testing.assert_allclose(patch_colours(first_image(path)), patch_colours(patches()), atol=5)


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p10le", "yuv444p", "bgr0"])
@pytest.mark.parametrize(("matrix", "code"), [("itu709", 1), ("itu601", 6)])
@pytest.mark.parametrize("full_range", [False, True])
def test_decoded_colours_match_those_that_ffmpeg_encoded(tmp_path, pix_fmt, matrix, code, full_range):
    frame = av.VideoFrame.from_ndarray(patches(), "rgb24")
    frame = frame.reformat(format=pix_fmt, dst_colorspace=matrix, dst_color_range=1 + full_range)
    path = write_video(
        tmp_path / "a.mkv", [frame], codec="ffv1", pix_fmt=pix_fmt, colorspace=code, color_range=1 + full_range
    )
    np.testing.assert_allclose(patch_colours(first_image(path)), patch_colours(patches()), atol=3)


@pytest.mark.parametrize(("transfer", "code"), [("pq", 16), ("hlg", 18)])
def test_ten_bit_hdr_is_tone_mapped_to_its_sdr_original(tmp_path, transfer, code):
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": code, "color_range": 1}
    path = write_video(
        tmp_path / "a.mov", [as_hdr(patches(), transfer)], codec="libx265", pix_fmt="yuv420p10le", **tags
    )
    assert np.abs(patch_colours(first_image(path)) - patch_colours(patches())).mean() < 3


def test_a_variable_frame_rate_keeps_each_frames_timestamp(tmp_path):
    times = np.cumsum([0, *np.random.default_rng(0).integers(15, 90, 39)]) / 1000
    source = open_source(write_video(tmp_path / "a.mp4", numbered(40), times=times))
    np.testing.assert_allclose([frame.time for frame in source.frames()], times, atol=1e-4)
    assert source.notes == []


def test_ntsc_rate_is_not_rounded(tmp_path):
    frames = list(open_source(write_video(tmp_path / "a.mp4", numbered(31), Fraction(30000, 1001))).frames())
    assert frames[30].time == pytest.approx(1.001, abs=1e-6)


@pytest.mark.parametrize(
    ("fps", "tag", "rate"),
    [
        (240, "", 240),
        (None, "240.000000", 240),
        (None, "60.0", 60),
        (None, "0.5", 0.5),
        (None, "30.0", 30),
        (30, "60", 30),
    ],
)
def test_slow_motion_and_time_lapse_get_real_times(tmp_path, fps, tag, rate):
    tags = {"container": {"movflags": "use_metadata_tags"}, "metadata": {"com.android.capture.fps": tag}}
    source = open_source(write_video(tmp_path / "a.mp4", numbered(10), **tags), fps)
    np.testing.assert_allclose([frame.time for frame in source.frames()], np.arange(10) / rate, atol=1e-6)


@pytest.mark.parametrize(("suffix", "codec"), CONTAINERS)
def test_reading_a_range_keeps_the_sources_frame_indices(tmp_path, suffix, codec):
    path = write_video(tmp_path / f"a.{suffix}", numbered(60), 25, codec=codec, bit_rate=3_000_000)
    whole = open_source(path)
    assert [number_of(frame) for frame in whole.frames()] == list(range(60))
    assert whole.notes == []
    assert [(f.index, number_of(f)) for f in whole.read_range(29, 40)] == [(n, n) for n in range(29, 40)]
    part = list(open_source(path, start=1.2, end=2).frames())
    assert [(f.index, number_of(f)) for f in part] == [(n, n) for n in range(30, 50)]
    np.testing.assert_allclose([f.time for f in part], np.arange(30, 50) / 25, atol=1e-3)


def test_time_keeps_increasing_when_timestamps_restart(tmp_path):
    path = write_video(tmp_path / "a.ts", numbered(30), 25)
    path.write_bytes(path.read_bytes() * 2)
    source = open_source(path)
    np.testing.assert_allclose([frame.time for frame in source.frames()], np.arange(60) / 25, atol=1e-3)
    assert [number_of(frame) for frame in source.read_range(28, 33)] == [28, 29, 0, 1, 2]


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "libx264"), ("mkv", "libx264"), ("avi", "mpeg4")])
def test_a_truncated_video_keeps_its_earlier_frames(tmp_path, suffix, codec):
    path = write_video(
        tmp_path / f"a.{suffix}", numbered(60), codec=codec, container={"movflags": "faststart"}, bit_rate=3_000_000
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    source = open_source(path)
    numbers = [number_of(frame) for frame in source.frames()]
    assert 20 <= len(numbers) <= 35 and numbers[:20] == list(range(20))
    assert len(source.notes) == 1 and "breaks off" in source.notes[0]


@pytest.mark.parametrize("seed", range(12))
def test_damage_anywhere_gives_frames_or_a_clear_error(tmp_path, seed):
    rng = np.random.default_rng(seed)
    path = write_video(tmp_path / f"a.{('mp4', 'mkv', 'avi')[seed % 3]}", numbered(30))
    content = np.frombuffer(path.read_bytes(), np.uint8).copy()
    content[rng.integers(len(content), size=150)] = rng.integers(256, size=150)
    path.write_bytes(content)
    try:
        times = [frame.time for frame in open_source(path).frames()]
    except InputError as error:
        assert path.name in str(error)
    else:
        assert times and np.all(np.diff(times) > 0)


def test_a_video_with_no_decodable_frame_is_rejected(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(10), container={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.read_bytes().index(b"mdat") + 4])
    with pytest.raises(InputError, match="no frame of this video can be decoded"):
        open_source(path)


def test_the_error_for_a_start_past_the_end_gives_the_duration(tmp_path):
    with pytest.raises(InputError, match=r"1\.00 s long"):
        list(open_source(write_video(tmp_path / "a.mp4", numbered(30)), start=5).frames())


def test_a_video_is_pickled_without_its_packet_index(tmp_path):
    video = open_source(write_video(tmp_path / "a.mp4", numbered(10)))
    size = len(pickle.dumps(video))
    assert len(video.packet_index.times) == 10
    assert len(pickle.dumps(video)) == size


def test_a_tag_that_is_not_utf8_is_tolerated(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(3))
    with av.open(path) as file:
        encoder = file.metadata["encoder"]
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    with open_input(str(path)) as file:
        assert file.metadata["encoder"].startswith("Caf") and file.metadata["encoder"].endswith(encoder[4:])
    assert len(list(open_source(path).frames())) == 3
