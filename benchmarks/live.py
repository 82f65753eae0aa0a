"""`kinetrace live`: the latency from a frame to its 3D pose, and the accuracy that causal processing loses."""

import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

import kinetrace
from benchmarks.accuracy import parkour_errors
from benchmarks.support import timing_clips
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.sets3d.parkour import TRUE_FPS, read_clips

_CLIPS, _SIZE, _RATE, _SECONDS = ("dancer.avi", "tai_chi.mp4"), (1280, 720), 30, 20
_WARMUP_S = 2.0  # while a stream is probed, and the first frame is searched in full


def latency(data: Path) -> Iterator[str]:
    """The time from when a file's frame is due, or a stream's is sent, until the iterator yields its 3D pose."""
    for name in _CLIPS:
        clip = timing_clips.loop_clip(data / "videos" / name, _SIZE, _RATE, _SECONDS)
        for quality in ("balanced", "fast"):
            yield f"{name} as a file, {quality}: {_measure_latency(kinetrace.live(clip, quality=quality))}"
        yield f"{name} as a file, scored too: {_measure_latency(kinetrace.live(clip, reference=clip))}"
        send_times: list[float] = []
        with socket.create_server(("127.0.0.1", 0)) as listener:
            sender = threading.Thread(target=_send, args=(_encode_low_latency(clip), listener, send_times))
            sender.start()
            session = kinetrace.live(f"tcp://127.0.0.1:{listener.getsockname()[1]}")
            yield f"{name} as a stream: {_measure_latency(session, send_times)}"
            sender.join()


def _measure_latency(session: kinetrace.Live, send_times: list[float] | None = None) -> str:
    latencies, frames, with_pose, started = [], [], 0, 0.0
    with session:
        for instant in session:
            if instant.frame.time >= _WARMUP_S:
                started = started or time.process_time()
                latencies.append(
                    time.perf_counter() - send_times[instant.frame.index] if send_times else instant.latency_s
                )
                frames.append(instant.frame.index)
                with_pose += instant.motion is not None
    median, p95, worst = 1000 * np.percentile(latencies, (50, 95, 100))
    received, cpu = frames[-1] - frames[0] + 1, 1000 * (time.process_time() - started) / len(frames)
    return (
        f"median {median:.1f} ms, 95th percentile {p95:.1f}, worst {worst:.0f}; "
        f"{received - len(frames)} of {received} frames dropped, {with_pose} with a pose; {cpu:.1f} ms of CPU a frame"
    )


def _encode_low_latency(clip: Path) -> Path:
    """Encodes H.264 in FLV with no B-frames, as a network camera does."""
    path = clip.with_suffix(".flv")
    if not path.exists():
        with av.open(clip) as source, av.open(partial_path := path.with_suffix(".part"), "w", format="flv") as file:
            stream = file.add_stream("libx264", _RATE, {"crf": "20", "preset": "veryfast", "tune": "zerolatency"})
            stream.width, stream.height = _SIZE
            for frame in source.decode(video=0):
                frame.pict_type = 0
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
        partial_path.rename(path)
    return path


def _send(path: Path, listener: socket.socket, send_times: list[float]) -> None:
    """Sends the file's bytes one frame at a time, at the frame rate."""
    with av.open(path) as file:
        ends = [*[packet.pos for packet in file.demux(video=0) if packet.size][1:], path.stat().st_size]
    with listener.accept()[0] as connection, path.open("rb") as content:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        start = time.perf_counter()
        for index, end in enumerate(ends):
            time.sleep(max(start + index / _RATE - time.perf_counter(), 0))
            send_times.append(time.perf_counter())
            connection.sendall(content.read(end - content.tell()))


def parkour(data: Path) -> Iterator[str]:
    """Scores live poses as the `parkour` suite scores `run`. Dropped frames are interpolated."""
    parkour_clips = read_clips(data / "mono3d" / "parkour")
    results: dict[str, list[Motion]] = defaultdict(list)
    for clip in parkour_clips:
        results["offline"].append(kinetrace.capture(clip.video, fps=TRUE_FPS).people[0].motion)
        for pace, every_frame in (("every frame", True), ("true rate", False)):
            with kinetrace.live(clip.video, fps=TRUE_FPS, every_frame=every_frame) as session:
                results[f"live, {pace}"].append(Motion.join([instant.motion for instant in session if instant.motion]))
            results[f"saved, {pace}"].append(session.capture().people[0].motion)
    offline = 0.0
    for name, motions in results.items():
        error, line = parkour_errors(
            parkour_clips, [(m.positions[:, BODY.indices(LIMB_JOINTS)], m.frames) for m in motions]
        )
        offline = offline or error
        yield f"{name:18} {line}  {error / offline:.2f} of offline"
