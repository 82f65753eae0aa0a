"""The wall-clock time and peak memory of whole processes, against MediaPipe."""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import kinetrace
from benchmarks import accuracy
from benchmarks.peers import environments
from benchmarks.support import timing_clips
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace.evaluate.sets3d.parkour import TRUE_FPS

KINETRACE = Path(sys.executable).with_name("kinetrace")
_RUNS = 3
_FULL_HD, _RATE, _SECONDS = (1920, 1080), 30, 30
_PHOTOS = range(1001, 1201)  # of LSP
_TREADMILL_SLOWDOWN = 8
_PARKOUR = "mono3d/parkour/videos"
_SHORT_CLIPS = (
    "videos/outdoor_acrobatics.mp4",
    "videos/portrait_ball.mp4",
    "videos/portrait_two_people.mp4",
    "videos/bench_press.mp4",
    "mono3d/opencap_lab/walk/video.mp4",
    "multiview/opencap_phones/walk/cam0.mov",
)
# These files state the wrong frame rate, so they are encoded again. Each has its length in seconds.
_SHORT_PARKOUR_CLIPS = {"kv04_PKLP": 2, "kv06_PKLP": 2, "pu03_PKLP": 4, "mu02_PKLP": 7}
# A child's peak memory starts from its parent's, so the command is started from a small intermediate process.
_TIMER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class Timing(NamedTuple):
    seconds: float
    peak_mb: float
    stdout: str


def time_command(command: list[str | Path]) -> Timing:
    process = subprocess.run(
        [sys.executable, "-c", _TIMER_SCRIPT, *command], capture_output=True, text=True, check=True
    )
    seconds, peak = map(float, process.stderr.split())
    return Timing(seconds, peak / (1e6 if sys.platform == "darwin" else 976.6), process.stdout)


def table(data: Path) -> Iterator[str]:
    """The median of three runs of each program, taken in turn. Both have run before, which fills their caches."""
    compileall.compile_dir(Path(kinetrace.__file__).parent, quiet=2)  # as pip has done for the peer
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        long = long_clips(data)
        short = _copy_files(short_clips(data), scratch / "clips")
        photos = _copy_files(accuracy.lsp_paths(data, _PHOTOS), scratch / "photos")
        time_command(environments.counting_command(short[1]))
        for quality in ("balanced", "fast"):
            time_command([KINETRACE, "run", short[0], photos[0], "-o", scratch / quality, "--quality", quality])

        yield "| Input | MediaPipe, s | kinetrace, s | Ratio | Peak, MB | Frames found or PCK@0.2: theirs, ours |"
        yield "|---|---|---|---|---|---|"
        for row, clip, options in long:
            yield _compare_videos(row, [clip], clip, options, scratch / "out")
        yield _compare_videos("A folder of ten clips of 2 to 8 s", short, short[0].parent, (), scratch / "out")
        their_pck = accuracy.their_lsp(data, "full", _PHOTOS)[0]
        for row, quality in (("200 sports photos", "balanced"), ("The same, --quality fast", "fast")):
            peer, options = environments.counting_command(*photos, photos=True), ("--quality", quality)
            times, _ = _race(peer, photos[0].parent, options, scratch / "out")
            captures = [kinetrace.load(scratch / "out" / photo.stem) for photo in photos]
            yield f"| {row} | {times} | {their_pck:.1f}, {accuracy.lsp_pck_of_captures(data, _PHOTOS, captures):.1f} |"


def long_clips(data: Path) -> list[tuple[str, Path, tuple[str, ...]]]:
    """Each row's name, looped clip and options."""
    group = pose2sim_demo()[0][0].parents[2] / "Demo_MultiPerson" / "videos" / "cam01.mp4"
    loop = partial(timing_clips.loop_clip, size=_FULL_HD, rate=_RATE, seconds=_SECONDS)
    rows = (
        ("calm", loop(data / "videos" / "tai_chi.mp4"), ()),
        ("vaults", loop(data / _PARKOUR / "kv06_PKLP.mp4"), ()),
        ("another athlete's vaults", loop(data / _PARKOUR / "sv03_PKMT.mp4"), ()),
        ("an athlete and two bystanders, --people 1", loop(group, size=_FULL_HD[::-1]), ("--people", "1")),
        ("running", loop(data / "videos" / "treadmill_slow_motion.mp4", step=_TREADMILL_SLOWDOWN), ()),
        ("calm and hand-held", loop(data / "videos" / "golf_swing.mp4"), ()),
        ("two people who move, against the sun", loop(data / "videos" / "outdoor_acrobatics.mp4"), ()),
    )
    return [(f"30 s of 1080p, {name}", clip, options) for name, clip, options in rows]


def short_clips(data: Path) -> list[Path]:
    return [data / path for path in _SHORT_CLIPS] + [
        timing_clips.cut_clip(data / _PARKOUR / f"{name}.mp4", (720, 576), round(TRUE_FPS), 0, seconds)
        for name, seconds in _SHORT_PARKOUR_CLIPS.items()
    ]


def _copy_files(paths: Sequence[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    return [Path(shutil.copy(path, folder)) for path in paths]


def _compare_videos(row: str, clips: Sequence[Path], source: Path, options: Sequence[str], output: Path) -> str:
    times, their_frames = _race(environments.counting_command(*clips), source, options, output)
    captures = [kinetrace.load(path.parent) for path in output.rglob("capture.npz")]
    seen = [np.unique([frame for person in c.people for frame in person.keypoints.frames]) for c in captures]
    return f"| {row} | {times} | {int(their_frames)}, {sum(map(len, seen))} |"


def _race(peer: list[str | Path], source: Path, options: Sequence[str], output: Path) -> tuple[str, str]:
    """Returns a row's cells of time and memory, and what the peer printed. The last result stays in `output`."""
    theirs, ours = [], []
    for _ in range(_RUNS):
        shutil.rmtree(output, ignore_errors=True)
        theirs.append(time_command(peer))
        ours.append(time_command([KINETRACE, "run", source, "-o", output, "--export", "csv", *options]))
    their, our = (sorted(timings)[_RUNS // 2] for timings in (theirs, ours))
    cells = f"{their.seconds:.1f} | {our.seconds:.1f} | {their.seconds / our.seconds:.2f} | {our.peak_mb:.0f}"
    return cells, their.stdout


def cores(data: Path) -> Iterator[str]:
    """The long clips on one core and on two. Only Linux can restrict a process to some of its cores."""
    allowed = sorted(os.sched_getaffinity(0))
    for row, clip, options in long_clips(data):
        seconds = []
        for count in (1, 2):
            with tempfile.TemporaryDirectory() as output:
                run: list[str | Path] = [KINETRACE, "run", clip, "-o", output, "--export", "csv", *options]
                seconds.append(time_command(["taskset", "-c", ",".join(map(str, allowed[:count])), *run]).seconds)
        yield f"{row}: {seconds[0]:.1f} s on one core, {seconds[1]:.1f} s on two: {seconds[0] / seconds[1]:.2f}x"


def startup(data: Path) -> Iterator[str]:
    seconds = statistics.median(time_command([KINETRACE, "--help"]).seconds for _ in range(9))
    yield f"kinetrace --help: {seconds:.2f} s"
