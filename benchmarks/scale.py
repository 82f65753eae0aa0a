"""Long videos, folders and clusters, through the command line."""

import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.peers import environments
from benchmarks.speed import time_command
from benchmarks.support import timing_clips
from kinetrace.core.files import file_sha256
from kinetrace.core.options import allowed_cores
from kinetrace.media.chunks import ChunkedVideo
from kinetrace.media.source import open_source

_RUN = (sys.executable, "-m", "kinetrace", "run")
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
# The originals of the short clips, and the frame at which each starts.
_SHORT_CLIPS = (("dancer.avi", 0), ("golf_swing.mp4", 0), ("tai_chi.mp4", 0), ("dancer.avi", 400), ("dancer.avi", 800))
_SHORT_CLIPS += (("golf_swing.mp4", 110), ("tai_chi.mp4", 150), ("dancer.avi", 1200))
# Real clips, and the length of a chunk in seconds.
_SPLIT_CLIPS = (("walk_in_one_by_one.mp4", 20), ("outdoor_acrobatics.mp4", 2), ("dancer.avi", 10))
_SPLIT_CLIPS += (("portrait_two_people.mp4", 1),)


def hour(data: Path, minutes: tuple[float, float] = (6, 60), size: tuple[int, int] = (1920, 1080)) -> Iterator[str]:
    """Times the whole default run, including the report, on a short and a long video."""
    timings = []
    for length in minutes:
        clip = timing_clips.loop_clip(data / "videos" / "tai_chi.mp4", size, 30, round(60 * length))
        with scratch_folder() as output:
            timings.append(time_command([*_RUN, clip, "-o", output]))
            capture, written = kinetrace.load(output), sum(path.stat().st_size for path in output.iterdir())
        seconds, peak, _ = timings[-1]
        yield (
            f"{length:g} min: {seconds:.1f} s, {len(capture.views[0].frames) / seconds:.1f} frames/s, {peak:.0f} MB, "
            f"{len(capture.people)} IDs, {written / 1e6:.0f} MB written"
        )
    yield f"{timings[1].seconds / timings[0].seconds:.2f} times as long"
    core_hours = allowed_cores() * timings[1].seconds / (60 * minutes[1])
    yield f"10,000 hours at that rate: {10_000 * core_hours:,.0f} core-hours"


def hour_of_two(data: Path, minutes: float = 60) -> Iterator[str]:
    """The peak memory of the whole default run on two people at 60 frames/s. Small frames keep the run short."""
    clip = timing_clips.loop_clip(data / "videos" / "portrait_two_people.mp4", (270, 480), 60, round(60 * minutes))
    with scratch_folder() as output:
        seconds, peak, _ = time_command([*_RUN, clip, "-o", output])
        poses = [len(person.motion.frames) for person in kinetrace.load(output).people]
    yield f"{minutes:g} min: {seconds:.0f} s, {peak:.0f} MB, poses of each ID {poses}"


def kills(
    data: Path, count: int = 10, seconds: int = 180, size: tuple[int, int] = (1920, 1080), part: float | None = None
) -> Iterator[str]:
    """Kills runs at random times and resumes them. The lost work is the time since the last checkpoint or the start."""
    command = [*_RUN, timing_clips.loop_clip(data / "videos" / "dancer.avi", size, 30, seconds)]
    command += ["--part", str(part)] if part else []
    with scratch_folder() as scratch:
        whole = time_command([*command, "-o", scratch / "unbroken"]).seconds
        rng, same, killed, lost, extra = random.Random(0), 0, 0, [], []
        for number in range(count):
            output, kill_time, start = scratch / str(number), rng.uniform(0, 0.95 * whole), time.time()
            with subprocess.Popen([*command, "-o", output], **_QUIET) as process:
                time.sleep(kill_time)
                killed += process.poll() is None
                process.kill()
            checkpoint_times = [path.stat().st_mtime for path in output.glob(".parts/*/*.npz")]
            lost.append(start + kill_time - max(checkpoint_times, default=start) if process.returncode else 0)
            extra.append(kill_time + time_command([*command, "-o", output]).seconds - whole)
            same += _file_hashes(output, hidden=True) == _file_hashes(scratch / "unbroken", hidden=True)
            shutil.rmtree(output)
    yield f"{killed} of {count} kills fell within the run of {whole:.1f} s; {same} reruns gave the same bytes"
    yield f"at most {max(lost):.1f} s of work lost; a kill and its rerun took at most {max(extra):.1f} s more"


def short_clips(data: Path, count: int = 100, seconds: int = 5, size: tuple[int, int] = (1280, 720)) -> Iterator[str]:
    """MediaPipe has a process for each core, and writes only its landmarks. Both programs fill their caches first."""
    with scratch_folder() as scratch:
        paths = _make_clip_folder(data, scratch / "in", count, seconds, size)
        time_command(environments.counting_command(paths[0]))
        time_command([*_RUN, paths[0], "-o", scratch / "warm"])
        start, groups = time.perf_counter(), [paths[n :: allowed_cores()] for n in range(min(allowed_cores(), count))]
        with ThreadPoolExecutor(len(groups)) as pool:
            list(pool.map(lambda group: environments.landmarks("video", group), groups))
        theirs = time.perf_counter() - start
        yield f"{count} clips of {seconds} s: MediaPipe in {len(groups)} processes {theirs:.1f} s"
        for number, options in enumerate((["--export", "csv"], [], ["--export", "csv", "--quality", "fast"])):
            ours = time_command([*_RUN, scratch / "in", "-o", scratch / str(number), *options]).seconds
            yield f"kinetrace {' '.join(options) or 'with the pages':30} {ours:6.1f} s  {theirs / ours:.2f}x"


def second_run(data: Path, count: int = 10, seconds: int = 5, size: tuple[int, int] = (1280, 720)) -> Iterator[str]:
    with scratch_folder() as scratch:
        _make_clip_folder(data, scratch / "in", count, seconds, size)
        command = [*_RUN, scratch / "in", "-o", scratch / "out"]
        first, before = time_command(command).seconds, _file_hashes(scratch / "out")
        second, same = time_command(command).seconds, _file_hashes(scratch / "out") == before
    yield f"{count} clips: {first:.1f} s, then {second:.2f} s, which is {second / first:.1%}; same bytes: {same}"


def cluster(data: Path, count: int = 8, seconds: int = 5, size: tuple[int, int] = (1280, 720)) -> Iterator[str]:
    """Kills a Dask worker when half of the clips are done. One extra clip is long enough to be split into chunks."""
    with scratch_folder() as scratch:
        _make_clip_folder(data, scratch / "in", count, seconds, size)
        shutil.copy(
            timing_clips.loop_clip(data / "videos" / "golf_swing.mp4", size, 30, 6 * seconds),
            scratch / "in" / "long.mp4",
        )
        command = [*_RUN, "in", "--part", str(2 * seconds), "-o"]
        subprocess.run([*command, "local"], cwd=scratch, check=True, **_QUIET)
        with _dask_cluster(scratch / "elsewhere") as (address, workers):
            line = [*command, "shared", "--cluster", address]
            with subprocess.Popen(line, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as client:
                done = (text.split(b":")[0] for text in client.stdout if b".mp4: " in text)
                names = list(itertools.islice(done, count // 2))
                workers[0].kill()
                finished_before_kill = {path: path.stat().st_mtime_ns for path in scratch.glob("shared/*/capture.npz")}
                names += done
        redone = sum(path.stat().st_mtime_ns != written for path, written in finished_before_kill.items())
        local, shared = (_file_hashes(scratch / name) for name in ("local", "shared"))
    differing = [name for name in local | shared if local.get(name) != shared.get(name) and name != "index.html"]
    yield f"exit {client.returncode}; {len(names)} results, {len(set(names))} of {count + 1} clips, {redone} redone"
    yield f"{len(differing)} of {len(local) - 1} files differ from the local run's"


def split(data: Path, cases: tuple[tuple[str, float], ...] = _SPLIT_CLIPS) -> Iterator[str]:
    """Compares very short chunks on two Dask workers with one chunk in one process."""
    with scratch_folder() as scratch, _dask_cluster(scratch / "elsewhere") as (address, _):
        for name, part in cases:
            command = [*_RUN, data / "videos" / name, "--export", "", "-o"]
            subprocess.run([*command, scratch / "whole", "--part", "inf"], check=True, **_QUIET)
            subprocess.run(
                [*command, scratch / "split", "--part", str(part), "--cluster", address], check=True, **_QUIET
            )
            whole, chunked = (kinetrace.load(scratch / run).people for run in ("whole", "split"))
            count = len(ChunkedVideo(open_source(data / "videos" / name), part).ranges)
            matched, distances = zip(*map(_agreement, whole, chunked), strict=False)
            rows = max(sum(len(person.keypoints.frames) for person in people) for people in (whole, chunked))
            median = np.median(np.hstack(distances))
            yield (
                f"{name:26} {count} chunks: {len(chunked)} IDs against {len(whole)}; the same ID on the same body "
                f"in {sum(matched) / rows:.1%} of rows; keypoints a median of {median:.1f} px apart"
            )


def _agreement(whole: kinetrace.Person, chunked: kinetrace.Person) -> tuple[int, np.ndarray]:
    """The number of frames in which the two are the same body, and each frame's median joint distance in pixels."""
    first, second = whole.keypoints, chunked.keypoints
    _, first_rows, second_rows = np.intersect1d(first.frames, second.frames, return_indices=True)
    distances = np.nanmedian(np.linalg.norm(first.points[first_rows] - second.points[second_rows], axis=-1), axis=1)
    return int(np.sum(distances < 0.25 * first.extents[first_rows])), distances


def _make_clip_folder(data: Path, folder: Path, count: int, seconds: int, size: tuple[int, int]) -> list[Path]:
    folder.mkdir()
    cuts = (
        timing_clips.cut_clip(data / "videos" / name, size, 30, first, seconds)
        for name, first in itertools.cycle(_SHORT_CLIPS)
    )
    return [Path(shutil.copy(next(cuts), folder / f"{number:03}.mp4")) for number in range(count)]


def _file_hashes(folder: Path, hidden: bool = False) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file() and (hidden or not path.name.startswith(".")))
    return {path.relative_to(folder).as_posix(): file_sha256(path) for path in files}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    environments.WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=environments.WORK) as folder:  # an hour's results may not fit a /tmp in memory
        yield Path(folder)


@contextmanager
def _dask_cluster(folder: Path) -> Iterator[tuple[Path, list[subprocess.Popen]]]:
    """Starts a scheduler and two workers on loopback, in `folder`. Yields the scheduler file and the workers."""
    folder.mkdir()
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def start_process(*arguments: str) -> subprocess.Popen:
            line = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK, "--scheduler-file", file]
            process = stack.enter_context(subprocess.Popen(line, cwd=folder, **_QUIET))
            stack.callback(process.kill)
            return process

        scheduler = start_process("scheduler", "--port", "0")
        while not (file.exists() and file.stat().st_size):
            if scheduler.poll() is not None:
                raise RuntimeError("the Dask scheduler did not start")
            time.sleep(0.1)
        yield file, [start_process("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
