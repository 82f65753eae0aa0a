"""Copies part of a video into another container without decoding it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import Container, OutputContainer

from kinetrace.media.decode.container import data_packets
from kinetrace.media.decode.video import Video

_AUDIO_CODECS = {"mp4": ("aac", "mp3", "mp3float", "opus"), "webm": ("opus", "vorbis")}


@dataclass(frozen=True, eq=False)
class PacketRange:
    """The packets that are needed to show a video from its `start` to its `end`. Times are media times.

    Attributes:
        times: the increasing times of the frames in the range.
        keyframe_offsets: for each of those frames, the number of frames since its keyframe.
        keyframe_time: the time of the keyframe at which decoding starts.
        first_packet: the index of that keyframe's packet.
        pts: the presentation timestamp of each packet from there on, in ticks.
    """

    times: np.ndarray
    keyframe_offsets: np.ndarray
    keyframe_time: float
    first_packet: int
    pts: np.ndarray
    size_bytes: int

    @classmethod
    def from_video(cls, video: Video) -> "PacketRange | None":
        """Returns None if timestamps are missing, repeat or restart, the file is damaged, or it has open GOPs."""
        packets = video.packet_index
        times, keyframes, sizes = packets.times, packets.is_keyframe, packets.sizes
        if packets.damaged or not packets.has_valid_times:
            return None
        wanted = np.flatnonzero(video.includes(times))
        if not len(wanted) or len(np.unique(times)) < len(times):
            return None
        # Chromium fails on an open GOP, where a keyframe is followed by frames that are shown before it.
        if (times < np.maximum.accumulate(np.where(keyframes, times, -np.inf))).any():
            return None
        starts = np.flatnonzero(keyframes & (times <= times[wanted].min()))
        if not len(starts):
            return None
        selected = slice(int(starts[-1]), int(wanted[-1]) + 1)
        sorted_times, keyframe_time = np.sort(times[selected]), float(times[selected.start])
        positions = np.arange(len(sorted_times))
        last_keyframe = np.maximum.accumulate(np.where(np.isin(sorted_times, times[keyframes]), positions, 0))
        keyframe_offsets = positions - last_keyframe
        inside = video.includes(sorted_times)
        pts = np.rint((times[selected] - keyframe_time) / video.clock.time_base).astype(np.int64)
        return cls(
            sorted_times[inside],
            keyframe_offsets[inside],
            keyframe_time,
            selected.start,
            pts,
            int(sizes[selected].sum()),
        )

    def remux(self, stream: av.VideoStream, file: OutputContainer) -> Iterator[av.Packet]:
        """Adds a stream to `file` immediately, and returns its packets, with the keyframe at time 0."""
        copy = file.add_stream_from_template(stream, opaque=True)
        copy.codec_context.codec_tag = "\0\0\0\0"  # the source container's tag may be invalid in this one
        pts = self.pts
        # Not every container stores dts, so derive it: increasing, and never later than the pts.
        sorted_pts = np.sort(pts)
        dts = sorted_pts - (sorted_pts - pts).max()
        durations = np.diff(sorted_pts, append=2 * sorted_pts[-1] - sorted_pts[-2] if len(sorted_pts) > 1 else 1)

        def packets() -> Iterator[av.Packet]:
            selected = itertools.islice(data_packets(stream), self.first_packet, None)
            for *timing, packet in zip(pts.tolist(), dts.tolist(), durations.tolist(), selected, strict=False):
                packet.pts, packet.dts, packet.duration = timing
                packet.stream = copy
                yield packet

        return packets()


def remux_audio(source: Container, file: OutputContainer, start: float, end: float) -> Iterator[av.Packet]:
    """Adds an audio stream to `file` immediately, if the source has a suitable one, and returns its packets.

    The time `start` in the source becomes 0.
    """
    codecs = _AUDIO_CODECS[file.format.name]
    stream = next((s for s in source.streams.audio if s.codec_context and s.codec_context.name in codecs), None)
    if stream is None or not stream.time_base or not stream.codec_context.sample_rate:
        return iter(())
    copy = file.add_stream_from_template(stream, opaque=True)
    copy.codec_context.codec_tag = "\0\0\0\0"
    first, last = start / stream.time_base, end / stream.time_base

    def packets() -> Iterator[av.Packet]:
        previous = -1
        try:
            for packet in data_packets(stream):
                if packet.pts is not None and packet.pts > last:
                    return
                if packet.pts is not None and (pts := packet.pts - round(first)) > previous:
                    packet.pts = packet.dts = previous = pts
                    packet.stream = copy
                    yield packet
        except av.FFmpegError:  # damaged audio just ends early, since the video matters more
            return

    return packets()
