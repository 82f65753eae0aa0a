"""Irregular videos, as cameras, stream recorders and `cat` produce them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from support.media.videos import number_of, numbered, patch_colours, patches, tag_display_matrix, write_video

from kinetrace import InputError
from kinetrace.core import limits
from kinetrace.media.chunks import ChunkedVideo
from kinetrace.media.decode import container
from kinetrace.media.decode.audio import AUDIO_SAMPLE_RATE, read_audio
from kinetrace.media.decode.video import Video
from kinetrace.media.encode.browser import make_browser_video
from kinetrace.media.live import sources

IMAGES = numbered(60)
MPEG2 = {"codec": "mpeg2video", "max_b_frames": 2, "gop_size": 9, "bit_rate": 5_000_000}


def transport_stream(folder, images, start=0.0, **settings):
    """Returns the bytes of an MPEG transport stream at 25 frames/s."""
    times = start + np.arange(len(images)) / 25
    return write_video(folder / "transport_stream.ts", images, 25, times, **settings).read_bytes()


def concatenate(folder, *pieces):
    (folder / "concatenate.ts").write_bytes(b"".join(pieces))
    return folder / "concatenate.ts"


def browser_version(video):
    browser_video = make_browser_video(video, len(list(video.frames())), video.path.with_name("page"), lambda *_: None)
    return Video(video.path.with_name(browser_video.url))


def numbers_and_times(frames):
    return [(number_of(frame), frame.time) for frame in frames]


def write_with_audio(path, count, start):
    """Writes one second of video with `count` audio streams, and returns its bytes."""
    with av.open(path, "w") as file:
        video = file.add_stream("libx264", 25, {"bf": "0"}, width=64, height=48)
        for audio in [file.add_stream("mp2", 32000, layout="mono") for _ in range(count)]:
            tone = av.AudioFrame.from_ndarray(np.int16(9000 * np.sin(np.arange(32000) / 9))[None], "s16", "mono")
            tone.sample_rate, tone.pts = 32000, 32000 * start
            file.mux([*audio.encode(tone), *audio.encode(None)])
        for index in range(25):
            frame = av.VideoFrame.from_ndarray(IMAGES[index], "rgb24")
            frame.pts = 25 * start + index
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
    return path.read_bytes()


def test_streams_that_begin_mid_file_are_ignored(tmp_path):
    # FFmpeg looks for streams in the first seconds and in the last 250 kB.
    padding = (b"\x47\x1f\xff\x10" + bytes(184)) * 4000
    seconds = [write_with_audio(tmp_path / "a.ts", 40 if start == 8 else 1, start) for start in range(1, 11)]
    video = Video(concatenate(tmp_path, *seconds[:-1], padding, seconds[-1]))
    with video.open_stream() as stream:
        assert len(stream.container.streams) == 2
        assert len(list(sources._decode_stream("a stream", stream.container))) == 250
    assert len(list(video.frames())) == len(video.packet_index.times) == 250
    assert sum(len(samples) for _, samples in read_audio(video)) == pytest.approx(10 * AUDIO_SAMPLE_RATE, rel=0.03)


def test_concatenated_files_with_different_stream_ids_are_read_to_the_end(tmp_path):
    second = transport_stream(tmp_path, IMAGES[30:], 1.2, container={"mpegts_start_pid": "400"}, max_b_frames=0)
    frames = list(
        Video(concatenate(tmp_path, transport_stream(tmp_path, IMAGES[:30], max_b_frames=0), second)).frames()
    )
    assert set(map(number_of, frames)) >= set(range(59)) - {29}  # FFmpeg holds back the last of the first file
    assert frames[-1].time == pytest.approx(59 / 25, abs=0.1)


@pytest.mark.parametrize(("suffix", "codec"), [("h264", "libx264"), ("hevc", "libx265"), ("m2v", "mpeg2video")])
def test_a_raw_stream_uses_its_codecs_frame_rate(tmp_path, suffix, codec):
    video = Video(write_video(tmp_path / f"a.{suffix}", IMAGES[:7], 60, codec=codec))
    np.testing.assert_allclose([frame.time for frame in video.frames()], np.arange(7) / 60, atol=1e-6)
    assert (video.rate, video.notes) == (60, [])


def test_a_raw_stream_without_a_frame_rate_gets_a_note(tmp_path):
    path = write_video(tmp_path / "a.mjpeg", IMAGES[:10], 50, codec="mjpeg", pix_fmt="yuvj420p")
    (note,) = Video(path).notes
    assert "25 frames/s is assumed" in note and "--fps" in note
    given = Video(path, fps=50, start=0.1)
    np.testing.assert_allclose(numbers_and_times(given.frames()), [(n, n / 50) for n in range(5, 10)])
    assert (given.notes, given.slowdown) == ([], 1)


@pytest.mark.parametrize("starts", [(1, 3600), (3600, 1), (1, 1), (1, 14)])
def test_concatenated_recordings_get_continuous_times(tmp_path, starts):
    path = concatenate(
        tmp_path, *(transport_stream(tmp_path, IMAGES[30 * n :][:30], start) for n, start in enumerate(starts))
    )
    expected, video = [(n, n / 25) for n in range(60)], Video(path)
    np.testing.assert_allclose(numbers_and_times(video.frames()), expected, atol=1e-6)
    assert video.expected_frames == 60 and len(video.notes) == 1 and "jumps at 1.20 s" in video.notes[0]
    np.testing.assert_allclose(numbers_and_times(video.read_range(27, 45)), expected[27:45], atol=1e-6)
    np.testing.assert_allclose(numbers_and_times(browser_version(video).frames()), expected, atol=1e-4)
    for first, stop in ((14, 20), (40, 50)):
        chunked = ChunkedVideo(Video(path, start=first / 25, end=stop / 25), seconds=0.2)
        read = [frame for chunk_range in chunked.ranges for frame in chunked.open_chunk(chunk_range).frames()]
        np.testing.assert_allclose(numbers_and_times(read), expected[first:stop], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "start", "pause"), [("a.ts", 2**33 / 90_000 - 2, 0), ("a.ts", 0, 5), ("a.mkv", 0, 60)]
)
def test_timestamps_that_wrap_or_pause_are_not_a_discontinuity(tmp_path, name, start, pause):
    times = np.arange(60) / 25 + pause * (np.arange(60) >= 30)
    video = Video(write_video(tmp_path / name, IMAGES, 25, round(start) + times))
    np.testing.assert_allclose([frame.time for frame in video.frames()], times, atol=1e-6)
    assert video.notes == []


@pytest.mark.parametrize("rotated", [False, True])
def test_frames_that_change_aspect_ratio_are_letterboxed(tmp_path, rotated):
    path = concatenate(
        tmp_path,
        transport_stream(tmp_path, [patches((192, 64))] * 3),
        transport_stream(tmp_path, [patches((192, 128))] * 3, 0.2),
    )
    if rotated:
        with av.open(path) as old, av.open(path := tmp_path / "a.mp4", "w") as new:
            stream = new.add_stream_from_template(old.streams.video[0])
            for packet in container.data_packets(old.streams.video[0]):
                packet.stream = stream
                new.mux(packet)
        tag_display_matrix(path, 0, 1, -1, 0)
    video = Video(path)
    with video.open_stream() as stream:
        *_, live = sources._decode_stream("a stream", stream.container)
    *_, read = video.frames()
    *_, (_, encoder_frame, _) = video.encoder_frames(video.size)
    for image in (read.rgb(), live.frame.rgb(), encoder_frame.to_ndarray(format="rgb24")):
        image = np.rot90(image, int(rotated))
        np.testing.assert_allclose(patch_colours(image[:, 48:144]), patch_colours(patches()), atol=6)
        assert image.shape == (64, 192, 3) and max(image[:, :44].max(), image[:, 148:].max()) < 3


def test_a_change_of_pixel_aspect_with_the_same_display_aspect_is_not_letterboxed(tmp_path):
    narrow = transport_stream(tmp_path, [patches((72, 64))] * 6, 0.4, sample_aspect_ratio=Fraction(4, 3))
    for frame in Video(concatenate(tmp_path, transport_stream(tmp_path, [patches()] * 6), narrow)).frames():
        np.testing.assert_allclose(patch_colours(frame.rgb()), patch_colours(patches()), atol=6)


NOT_SEEKABLE_BY_TIME = {
    "small packets.mpg": (IMAGES, MPEG2),
    "large packets.vob": (numbered(60, (256, 192)), MPEG2),
    "h264.mpg": (IMAGES, {}),
    "a.m2v": (IMAGES, MPEG2),
    "a.h264": (IMAGES, {}),
}


@pytest.mark.parametrize("name", NOT_SEEKABLE_BY_TIME)
def test_seeking_without_timestamps_is_exact_and_decodes_few_packets(tmp_path, monkeypatch, name):
    images, settings = NOT_SEEKABLE_BY_TIME[name]
    video = Video(write_video(tmp_path / name, images, **settings))
    assert [number_of(frame) for frame in video.frames()] == list(range(60))
    packets, decode = [], container.VideoDecoder.decode
    monkeypatch.setattr(container.VideoDecoder, "decode", lambda *given: packets.append(1) or decode(*given))
    monkeypatch.setattr(container, "usable_cores", lambda: 1)
    for first in range(58):
        packets.clear()
        assert [(f.index, number_of(f)) for f in video.read_range(first, first + 2)] == [(first,) * 2, (first + 1,) * 2]
        assert len(packets) <= 20
    for first in range(5, 59, 9):
        frame = next(Video(video.path, start=first / 30).frames())
        assert (frame.index, number_of(frame)) == (first, first)


def test_asf_with_reordered_frames_is_evenly_timed(tmp_path):
    video = Video(write_video(tmp_path / "a.asf", IMAGES, 25))
    np.testing.assert_allclose(numbers_and_times(video.frames()), [(n, n / 25) for n in range(60)], atol=2e-3)
    assert [number_of(frame) for frame in video.read_range(30, 34)] == [30, 31, 32, 33] and video.notes == []


@pytest.mark.parametrize(("coded", "stated", "width"), [((1, 1), (3, 2), 144), ((3, 2), (1, 1), 96)])
def test_the_browser_video_uses_the_containers_pixel_aspect_ratio(tmp_path, coded, stated, width):
    path = write_video(tmp_path / "a.mov", [patches()] * 3, sample_aspect_ratio=Fraction(*coded))
    content = path.read_bytes()
    at = content.rindex(b"pasp") + 4
    path.write_bytes(content[:at] + struct.pack(">2I", *stated) + content[at + 8 :])
    assert Video(path).size == browser_version(Video(path)).size == (width, 64)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_long_last_frame_is_not_reported_as_truncation(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", IMAGES, codec="mpeg4")
    with av.open(path) as old, av.open(tmp_path / f"held.{suffix}", "w") as new:
        stream, packets = new.add_stream_from_template(old.streams.video[0]), list(old.demux())[:-1]
        packets[-1].duration *= 45
        for packet in packets:
            packet.stream = stream
            new.mux(packet)
    video = Video(tmp_path / f"held.{suffix}")
    assert len(list(video.frames())) == 60 and video.notes == []
    assert video.clock.duration == pytest.approx(104 / 30, abs=0.05)


@pytest.mark.parametrize("settings", [{}, MPEG2 | {"gop_size": 12}])
def test_a_recording_that_starts_between_keyframes_is_not_reported_as_damaged(tmp_path, settings):
    content = write_video(tmp_path / "a.ts", IMAGES, 25, **settings).read_bytes()
    video = Video(concatenate(tmp_path, content[len(content) // 188 // 20 * 188 :]))
    numbers = [number_of(frame) for frame in video.frames()]
    assert 0 < numbers[0] <= 12 and numbers == list(range(numbers[0], 60)) and video.notes == []


@pytest.mark.parametrize("pix_fmt", ["yuv422p10le", "gray"])
@pytest.mark.parametrize(("matrix", "shown"), [(8, 8), (10, 9), (3, 6)])
def test_a_colour_matrix_that_ffmpeg_cannot_scale_is_kept_in_the_browser_video(tmp_path, pix_fmt, matrix, shown):
    grey = av.VideoFrame.from_ndarray(IMAGES[30], "rgb24").reformat(format=pix_fmt)
    path = write_video(tmp_path / "a.mkv", [grey], codec="ffv1", pix_fmt=pix_fmt, colorspace=matrix)
    (frame,) = browser_version(Video(path)).frames()
    assert (number_of(frame), frame.color.matrix) == (30, shown)


@pytest.mark.parametrize(("last", "cause"), [(3 * 86400, "seconds from start to end"), (7200, "seconds with no frame")])
@pytest.mark.parametrize("read", [ChunkedVideo, lambda video: list(video.frames())])
def test_a_few_frames_that_lie_hours_apart_are_refused(tmp_path, last, cause, read):
    path = write_video(tmp_path / "a.mkv", IMAGES[:3], times=[0, 0.04, last], max_b_frames=0)
    with pytest.raises(InputError, match=f"a.mkv: .*{cause}"):
        read(Video(path))
    assert len(list(Video(path, end=1).frames())) == 2


def test_frames_that_lie_hours_apart_are_spaced_evenly_by_a_given_rate(tmp_path):
    path = write_video(tmp_path / "a.mkv", IMAGES[:3], times=[0, 0.04, 7200], max_b_frames=0)
    assert [frame.time for frame in Video(path, fps=30).frames()] == [0, 1 / 30, 2 / 30]


def test_an_absurd_rate_is_refused_unless_another_is_given(tmp_path):
    path = write_video(tmp_path / "a.mp4", IMAGES[:3], 50_000)
    with pytest.raises(InputError, match=r"frames a second.*`fps`"):
        Video(path)
    assert Video(path, fps=30).rate == 30


def test_a_frame_over_the_size_limit_is_rejected_anywhere_in_the_video(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="pixels along a side"):
        Video(write_video(tmp_path / "a.mp4", [patches((672, 64))], sample_aspect_ratio=Fraction(50)))
    monkeypatch.setattr(limits, "PIXELS", limits.PIXELS._replace(maximum=5000))
    with pytest.raises(InputError, match="pixels in an image"):
        list(
            Video(
                concatenate(tmp_path, transport_stream(tmp_path, IMAGES), transport_stream(tmp_path, [patches()], 2.4))
            ).frames()
        )


@pytest.mark.parametrize("codec", ["mpeg4", "mjpeg"])
def test_an_avi_that_starts_late_has_no_pause_after_its_first_frame(tmp_path, codec):
    times = (11 + np.arange(20)) / 25
    path = write_video(tmp_path / "a.avi", IMAGES[:20], 25, times, codec, "yuvj420p" if codec == "mjpeg" else "yuv420p")
    video = Video(path)
    np.testing.assert_allclose([frame.time for frame in video.frames()], times)
    np.testing.assert_allclose(video.packet_index.times, times)
    assert [number_of(frame) for frame in video.read_range(0, 3)] == [0, 1, 2] and not video.notes
