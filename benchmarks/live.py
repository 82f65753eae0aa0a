"""`kinetrace live`: how soon a frame becomes a 3D pose, and what having no later frames costs."""

import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

import kinetrace
from benchmarks import clips
from benchmarks.accuracy import _parkour_errors
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.sets3d.parkour import TRUE_FPS, read_clips

_CLIPS, _SIZE, _RATE, _SECONDS = ("dancer.avi", "tai_chi.mp4"), (1280, 720), 30, 20
_SETTLING_S = 2.0  # for which a stream is studied, and the first frame is searched all over


def latency(data: Path) -> Iterator[str]:
    """From when a file's frame is due, or a stream's is sent, until the iterator has given its 3D pose."""
    for name in _CLIPS:
        clip = clips.looped(data / "videos" / name, _SIZE, _RATE, _SECONDS)
        for quality in ("balanced", "fast"):
            yield f"{name} as a file, {quality}: {_timed(kinetrace.live(clip, quality=quality))}"
        yield f"{name} as a file, scored too: {_timed(kinetrace.live(clip, reference=clip))}"
        sent: list[float] = []
        with socket.create_server(("127.0.0.1", 0)) as listener:
            sender = threading.Thread(target=_send, args=(_as_a_camera_sends(clip), listener, sent))
            sender.start()
            yield f"{name} as a stream: {_timed(kinetrace.live(f'tcp://127.0.0.1:{listener.getsockname()[1]}'), sent)}"
            sender.join()


def _timed(session: kinetrace.Live, sent: list[float] | None = None) -> str:
    delays, frames, posed, started = [], [], 0, 0.0
    with session:
        for instant in session:
            if instant.frame.time >= _SETTLING_S:
                started = started or time.process_time()
                delays.append(time.perf_counter() - sent[instant.frame.index] if sent else instant.latency_s)
                frames.append(instant.frame.index)
                posed += instant.motion is not None
    median, high, worst = 1000 * np.percentile(delays, (50, 95, 100))
    came, cpu = frames[-1] - frames[0] + 1, 1000 * (time.process_time() - started) / len(frames)
    return (
        f"median {median:.1f} ms, 95th percentile {high:.1f}, worst {worst:.0f}; "
        f"{came - len(frames)} of {came} frames dropped, {posed} with a pose; {cpu:.1f} ms of CPU a frame"
    )


def _as_a_camera_sends(clip: Path) -> Path:
    """H.264 in FLV, with no frame that depends on a later one."""
    path = clip.with_suffix(".flv")
    if not path.exists():
        with av.open(clip) as source, av.open(draft := path.with_suffix(".part"), "w", format="flv") as file:
            stream = file.add_stream("libx264", _RATE, {"crf": "20", "preset": "veryfast", "tune": "zerolatency"})
            stream.width, stream.height = _SIZE
            for frame in source.decode(video=0):
                frame.pict_type = 0
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
        draft.rename(path)
    return path


def _send(path: Path, listener: socket.socket, sent: list[float]) -> None:
    """The file's bytes, a frame at a time."""
    with av.open(path) as file:
        ends = [*[packet.pos for packet in file.demux(video=0) if packet.size][1:], path.stat().st_size]
    with listener.accept()[0] as connection, path.open("rb") as content:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        start = time.perf_counter()
        for index, end in enumerate(ends):
            time.sleep(max(start + index / _RATE - time.perf_counter(), 0))
            sent.append(time.perf_counter())
            connection.sendall(content.read(end - content.tell()))


def parkour(data: Path) -> Iterator[str]:
    """As the `parkour` suite scores `run`. Where the clips play at their true rate, dropped frames are interpolated."""
    found = read_clips(data / "mono3d" / "parkour")
    sides: dict[str, list[Motion]] = defaultdict(list)
    for clip in found:
        sides["offline"].append(kinetrace.capture(clip.video, fps=TRUE_FPS).people[0].motion)
        for pace, every_frame in (("every frame", True), ("true rate", False)):
            with kinetrace.live(clip.video, fps=TRUE_FPS, every_frame=every_frame) as session:
                sides[f"live, {pace}"].append(Motion.join([instant.motion for instant in session if instant.motion]))
            sides[f"saved, {pace}"].append(session.capture().people[0].motion)
    offline = 0.0
    for name, motions in sides.items():
        error, line = _parkour_errors(found, [(m.positions[:, BODY.indices(LIMB_JOINTS)], m.frames) for m in motions])
        offline = offline or error
        yield f"{name:18} {line}  {error / offline:.2f} of offline"
