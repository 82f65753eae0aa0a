"""The wall-clock time and peak memory of whole processes, against MediaPipe."""

import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import kinetrace
from benchmarks.peers import environments
from benchmarks.support import timing_clips

KINETRACE = Path(sys.executable).with_name("kinetrace")
# The original clip, the size, the frame rate, the duration in seconds, and the true number of people.
_LOOPED = (
    ("dancer.avi", (1920, 1080), 30, 60, 1),
    ("tai_chi.mp4", (1920, 1080), 30, 60, 1),
    ("golf_swing.mp4", (1920, 1080), 30, 60, 1),
    ("portrait_ball.mp4", (1080, 1920), 30, 60, 1),
    ("golf_swing.mp4", (3840, 2160), 30, 30, 1),
    ("portrait_two_people.mp4", (1080, 1920), 12, 60, 2),
)
_UNMODIFIED = (
    ("dancer.avi", 1),
    ("tai_chi.mp4", 1),
    ("golf_swing.mp4", 1),
    ("walk_in_one_by_one.mp4", 1),
    ("outdoor_acrobatics.mp4", 2),
)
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


def video(data: Path) -> Iterator[str]:
    """Person-frames a second, counting only real people. Each program runs once first, to fill its caches."""
    videos = data / "videos"
    cases = [(timing_clips.loop_clip(videos / name, *shape), people) for name, *shape, people in _LOOPED]
    cases += [(videos / name, people) for name, people in _UNMODIFIED]
    _compare(videos / "portrait_ball.mp4", 1)
    return (_compare(clip, people) for clip, people in cases)


def _compare(clip: Path, real_people: int) -> str:
    theirs = time_command(environments.counting_command(clip))
    with tempfile.TemporaryDirectory() as output:
        ours = time_command([KINETRACE, "run", clip, "-o", output, "--export", "csv"])
        people = kinetrace.load(output).people
        with_page = time_command([KINETRACE, "run", clip, "-o", Path(output, "page")])
    people_per_frame = Counter(frame for person in people for frame in person.keypoints.frames.tolist())
    rows = sum(min(count, real_people) for count in people_per_frame.values())
    our_rate, their_rate = rows / ours.seconds, int(theirs.stdout) / theirs.seconds
    return (
        f"{clip.name:48} MediaPipe {their_rate:5.1f}/s  kinetrace {our_rate:5.1f}/s  {our_rate / their_rate:4.2f}x"
        f", with the page {rows / with_page.seconds / their_rate:4.2f}x"
        f"\n    ({rows} rows against {int(theirs.stdout)}, {len(people)} IDs, {ours.peak_mb:.0f} MB)"
    )


def startup(data: Path) -> Iterator[str]:
    seconds = statistics.median(time_command([KINETRACE, "--help"]).seconds for _ in range(9))
    yield f"kinetrace --help: {seconds:.2f} s"
