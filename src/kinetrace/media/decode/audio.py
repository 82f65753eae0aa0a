"""Reads the audio track of a video."""

from collections.abc import Iterator

import av
import numpy as np

from kinetrace.media.decode.container import demux
from kinetrace.media.decode.video import Video

AUDIO_SAMPLE_RATE = 8000  # Hz


def read_audio(video: Video) -> Iterator[tuple[float, np.ndarray]]:
    """Yields blocks of mono float32 samples, each with its media time. It stops early at a decoding error."""
    with video.open_stream() as video_stream:
        # FFmpeg cannot decode an iPhone's spatial audio track, but the file also has an ordinary one.
        stream = next((stream for stream in video_stream.container.streams.audio if stream.codec_context), None)
        if stream is None:
            return
        resampler = av.AudioResampler("flt", "mono", AUDIO_SAMPLE_RATE, frame_size=AUDIO_SAMPLE_RATE)
        try:
            for frame in (frame for packet in demux(stream) for frame in stream.decode(packet)):
                yield from _timed_blocks(resampler.resample(frame), video)
            yield from _timed_blocks(resampler.resample(None), video)
        except (av.FFmpegError, ValueError):
            return


def _timed_blocks(frames: list[av.AudioFrame], video: Video) -> Iterator[tuple[float, np.ndarray]]:
    return (((frame.time or 0.0) - video.clock.origin_s, frame.to_ndarray()[0]) for frame in frames)
