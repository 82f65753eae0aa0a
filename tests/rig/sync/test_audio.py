"""Clock offsets from audio."""

import av
import numpy as np
import pytest
from support.media.videos import numbered, write_video

from kinetrace.media.decode.video import Video
from kinetrace.rig.sync.audio import estimate_audio_offsets


def write_video_with_audio(path, samples, rate, delay=0.0):
    """A video with AAC audio, which starts `delay` seconds after the video."""
    with av.open(write_video(path.with_suffix(".mkv"), numbered(10))) as silent, av.open(path, "w") as file:
        video, audio = (
            file.add_stream_from_template(silent.streams.video[0]),
            file.add_stream("aac", rate, layout="mono"),
        )
        for packet in silent.demux():
            if packet.size:
                packet.stream = video
                file.mux(packet)
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = rate, round(delay * rate)
        file.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def record_knocks(events, start, rate, seed):
    """Six seconds of knocks at these times, through an echo and with microphone noise."""
    rng, times = np.random.default_rng(seed), start + np.arange(6 * rate) / rate
    since = times[:, None] - events
    knocks = (np.exp(-np.abs(since) / 0.03) * (since > 0)).sum(axis=1) * rng.normal(0, 0.2, len(times))
    return knocks + 0.4 * np.roll(knocks, rng.integers(rate // 100, rate // 20)) + rng.normal(0, 0.01, len(times))


def test_audio_gives_offsets_to_a_few_milliseconds_or_none_if_ambiguous(tmp_path):
    knocks, others = (np.random.default_rng(seed).uniform(0, 8, 9) for seed in (0, 5))
    paths = [
        write_video_with_audio(tmp_path / "a.mp4", record_knocks(knocks, 1.0, 48000, 0), 48000),
        write_video_with_audio(tmp_path / "b.mov", record_knocks(knocks, 2.2345, 44100, 1), 44100),
        write_video_with_audio(tmp_path / "c.mp4", record_knocks(knocks, 0.5, 16000, 2), 16000, delay=0.2),
        write_video_with_audio(tmp_path / "unrelated.mp4", record_knocks(others, 0, 16000, 3), 16000),
        write_video_with_audio(tmp_path / "silent.mp4", np.zeros(48000), 16000),
        write_video(tmp_path / "mute.mp4", numbered(10)),
    ]
    result = estimate_audio_offsets(list(map(Video, paths)))
    assert [offset.seconds for offset in result[:3]] == pytest.approx([0, 1.2345, -0.7], abs=0.004)
    assert result[3:] == [None] * 3
    beat = np.arange(0, 9, 0.5)
    ticking = [
        write_video_with_audio(tmp_path / f"beat{n}.mp4", record_knocks(beat, 0.7 * n, 16000, n), 16000)
        for n in range(2)
    ]
    assert estimate_audio_offsets(list(map(Video, ticking)))[1] is None
