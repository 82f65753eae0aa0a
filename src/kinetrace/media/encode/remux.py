"""Part of a video, copied without decoding it."""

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
    """The packets that show a video from its start to its end. Times are stored times.

    Attributes:
        times: of the frames in the stretch, rising.
        keyframe_offsets: how many frames lie between each and its key frame.
        keyframe_time: of the key frame that decoding starts from.
        first_packet: that frame's place among the packets.
        pts: for each packet from there on, in ticks, when to show it.
    """

    times: np.ndarray
    keyframe_offsets: np.ndarray
    keyframe_time: float
    first_packet: int
    pts: np.ndarray
    size_bytes: int

    @classmethod
    def from_video(cls, video: Video) -> "PacketRange | None":
        """None if timestamps are missing, repeat or restart, the file is damaged, or its picture groups are open."""
        listing = video.packet_index
        times, keys, sizes = listing.times, listing.is_keyframe, listing.sizes
        if listing.damaged or not listing.has_valid_times:
            return None
        wanted = np.flatnonzero(video.includes(times))
        if not len(wanted) or len(np.unique(times)) < len(times):
            return None
        # Chromium fails at a key frame that is followed by frames to show before it.
        if (times < np.maximum.accumulate(np.where(keys, times, -np.inf))).any():
            return None
        starts = np.flatnonzero(keys & (times <= times[wanted].min()))
        if not len(starts):
            return None
        kept = slice(int(starts[-1]), int(wanted[-1]) + 1)
        shown, key_time = np.sort(times[kept]), float(times[kept.start])
        places = np.arange(len(shown))
        delays = places - np.maximum.accumulate(np.where(np.isin(shown, times[keys]), places, 0))
        inside, stamps = (
            video.includes(shown),
            np.rint((times[kept] - key_time) / video.clock.time_base).astype(np.int64),
        )
        return cls(shown[inside], delays[inside], key_time, kept.start, stamps, int(sizes[kept].sum()))

    def remux(self, stream: av.VideoStream, file: OutputContainer) -> Iterator[av.Packet]:
        """Adds a stream to `file` at once, and gives its packets, with the key frame at time 0."""
        copy = file.add_stream_from_template(stream, opaque=True)
        copy.codec_context.codec_tag = "\0\0\0\0"  # another container's tag may mean nothing in this one
        stamps = self.pts
        # Not every container says when to decode, so that is worked out: in order, and never after showing.
        rising = np.sort(stamps)
        decoding = rising - (rising - stamps).max()
        durations = np.diff(rising, append=2 * rising[-1] - rising[-2] if len(rising) > 1 else 1)

        def packets() -> Iterator[av.Packet]:
            kept = itertools.islice(data_packets(stream), self.first_packet, None)
            for *timing, packet in zip(stamps.tolist(), decoding.tolist(), durations.tolist(), kept, strict=False):
                packet.pts, packet.dts, packet.duration = timing
                packet.stream = copy
                yield packet

        return packets()


def remux_audio(source: Container, file: OutputContainer, start: float, end: float) -> Iterator[av.Packet]:
    """Adds a stream to `file` at once if there is sound that suits it, and gives its packets, with `start` at 0."""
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
                if packet.pts is not None and (stamp := packet.pts - round(first)) > previous:
                    packet.pts = packet.dts = previous = stamp
                    packet.stream = copy
                    yield packet
        except av.FFmpegError:  # the pictures matter, and the sound may end where it is damaged
            return

    return packets()
