"""Whole processes, timed by the clock on the wall."""

import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import kinetrace
from benchmarks import clips
from benchmarks.peers import environments

_KINETRACE = Path(sys.executable).with_name("kinetrace")
# Original, size, frames a second, seconds, and how many people are really in it.
_LOOPED = (
    ("dancer.avi", (1920, 1080), 30, 60, 1),
    ("tai_chi.mp4", (1920, 1080), 30, 60, 1),
    ("golf_swing.mp4", (1920, 1080), 30, 60, 1),
    ("portrait_ball.mp4", (1080, 1920), 30, 60, 1),
    ("golf_swing.mp4", (3840, 2160), 30, 30, 1),
    ("portrait_two_people.mp4", (1080, 1920), 12, 60, 2),
)
_AS_THEY_ARE = (
    ("dancer.avi", 1),
    ("tai_chi.mp4", 1),
    ("golf_swing.mp4", 1),
    ("walk_in_one_by_one.mp4", 1),
    ("outdoor_acrobatics.mp4", 2),
)
# A child's peak memory starts from its parent's, so a small process of its own starts the command.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class Timing(NamedTuple):
    seconds: float
    peak_mb: float
    printed: str


def timed(command: list[str | Path]) -> Timing:
    done = subprocess.run([sys.executable, "-c", _STOPWATCH, *command], capture_output=True, text=True, check=True)
    seconds, peak = map(float, done.stderr.split())
    return Timing(seconds, peak / (1e6 if sys.platform == "darwin" else 976.6), done.stdout)


def video(data: Path) -> Iterator[str]:
    """Real people x frames a second. Each side is run once beforehand, to fill its caches."""
    videos = data / "videos"
    cases = [(clips.looped(videos / name, *shape), people) for name, *shape, people in _LOOPED]
    cases += [(videos / name, people) for name, people in _AS_THEY_ARE]
    _compare(videos / "portrait_ball.mp4", 1)
    return (_compare(clip, people) for clip, people in cases)


def _compare(clip: Path, real_people: int) -> str:
    theirs = timed(environments.counting_command(clip))
    with tempfile.TemporaryDirectory() as output:
        ours = timed([_KINETRACE, "run", clip, "-o", output, "--export", "csv"])
        people = kinetrace.load(output).people
        with_page = timed([_KINETRACE, "run", clip, "-o", Path(output, "page")])
    in_frame = Counter(frame for person in people for frame in person.keypoints.frames.tolist())
    found = sum(min(count, real_people) for count in in_frame.values())
    our_rate, their_rate = found / ours.seconds, int(theirs.printed) / theirs.seconds
    return (
        f"{clip.name:48} MediaPipe {their_rate:5.1f}/s  kinetrace {our_rate:5.1f}/s  {our_rate / their_rate:4.2f}x"
        f", with the page {found / with_page.seconds / their_rate:4.2f}x"
        f"\n    ({found} rows against {int(theirs.printed)}, {len(people)} IDs, {ours.peak_mb:.0f} MB)"
    )


def startup(data: Path) -> Iterator[str]:
    seconds = statistics.median(timed([_KINETRACE, "--help"]).seconds for _ in range(9))
    yield f"kinetrace --help: {seconds:.2f} s"
