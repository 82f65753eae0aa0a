"""Cutting a video into chunks that can be decoded independently."""

import numpy as np
import pytest
from PIL import Image
from support.media.videos import number_of, numbered, write_video

from kinetrace.media.chunks import ChunkedVideo
from kinetrace.media.source import open_source

IMAGES = numbered(60)


def write_concatenated_files(folder):
    halves = (write_video(folder / f"{n}.ts", IMAGES[30 * n : 30 * n + 30]).read_bytes() for n in range(2))
    (folder / "joined.ts").write_bytes(b"".join(halves))
    return folder / "joined.ts"


def write_photos(folder):
    for number, image in enumerate(IMAGES):
        Image.fromarray(image).save(folder / f"{number}.png")
    return folder


def write_truncated(folder):
    path = write_video(folder / "a.mp4", IMAGES, container={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    return path


UNEVEN_TIMES = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, 60))


SOURCES = {
    "mp4": lambda folder: write_video(folder / "a.mp4", IMAGES),
    "ts": lambda folder: write_video(folder / "a.ts", IMAGES),
    "open groups": lambda folder: write_video(folder / "a.ts", IMAGES, codec="mpeg2video", max_b_frames=2),
    "mpg": lambda folder: write_video(folder / "a.mpg", IMAGES, codec="mpeg2video", max_b_frames=2),
    "avi": lambda folder: write_video(folder / "a.avi", IMAGES, codec="mpeg4", max_b_frames=2),
    "uneven": lambda folder: write_video(folder / "a.mkv", IMAGES, times=UNEVEN_TIMES),
    "repeat": lambda folder: write_video(
        folder / "a.mkv", IMAGES, times=np.insert(np.arange(59), 16, 15) / 30, max_b_frames=0
    ),
    "no times": lambda folder: write_video(folder / "a.h264", IMAGES),
    "joined": write_concatenated_files,
    "cut short": write_truncated,
    "photos": write_photos,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_chunks_in_any_order_hold_every_frame_once_at_its_own_time(kind, tmp_path):
    path, fps, rng = SOURCES[kind](tmp_path), 30 if kind == "photos" else None, np.random.default_rng(1)
    for start, end in ((None, None), (0.25, 1.9)):
        sequential = [(number_of(frame), frame.time) for frame in open_source(path, fps, start, end).frames()]
        chunked = ChunkedVideo(open_source(path, fps, start, end), seconds=0.4)
        order = rng.permutation(len(chunked.ranges)).tolist()
        read = {n: [(number_of(f), f.time) for f in chunked.open_chunk(chunked.ranges[n]).frames()] for n in order}
        assert len(read) >= 3
        np.testing.assert_allclose([frame for n in sorted(read) for frame in read[n]], sequential, atol=1e-6)


def test_an_unseekable_video_is_still_decoded_only_once(tmp_path, monkeypatch):
    video = open_source(write_concatenated_files(tmp_path))
    passes, frames = [], video.frames
    monkeypatch.setattr(video, "frames", lambda: passes.append(1) or frames())
    chunked = ChunkedVideo(video, seconds=0.4)
    assert sum(len(list(chunked.open_chunk(part).frames())) for part in chunked.ranges) == 60 and len(passes) == 1


@pytest.mark.parametrize(("rate", "seconds", "chunk_count"), [(30, 70, 1), (60, 70, 1), (10, 200, 1), (30, 200, 4)])
def test_a_video_of_about_a_minute_is_one_chunk(tmp_path, rate, seconds, chunk_count):
    path = write_video(tmp_path / "a.mkv", np.zeros((rate * seconds, 16, 16, 3), np.uint8), rate, codec="mpeg4")
    assert len(ChunkedVideo(open_source(path)).ranges) == chunk_count
