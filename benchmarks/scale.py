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
from benchmarks import clips
from benchmarks.peers import environments
from benchmarks.speed import timed
from kinetrace.core.files import file_sha256
from kinetrace.core.options import allowed_cores
from kinetrace.media.chunks import ChunkedVideo
from kinetrace.media.source import open_source

_RUN = (sys.executable, "-m", "kinetrace", "run")
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
# The originals of the short clips, and the frame at which each starts.
_SHORT = (("dancer.avi", 0), ("golf_swing.mp4", 0), ("tai_chi.mp4", 0), ("dancer.avi", 400), ("dancer.avi", 800))
_SHORT += (("golf_swing.mp4", 110), ("tai_chi.mp4", 150), ("dancer.avi", 1200))
# Real clips, and seconds a part.
_SPLIT = (("walk_in_one_by_one.mp4", 20), ("outdoor_acrobatics.mp4", 2), ("dancer.avi", 10))
_SPLIT += (("portrait_two_people.mp4", 1),)


def hour(data: Path, minutes: tuple[float, float] = (6, 60), size: tuple[int, int] = (1920, 1080)) -> Iterator[str]:
    """The whole default run, page included."""
    timings = []
    for length in minutes:
        clip = clips.looped(data / "videos" / "tai_chi.mp4", size, 30, round(60 * length))
        with _scratch() as output:
            timings.append(timed([*_RUN, clip, "-o", output]))
            capture, written = kinetrace.load(output), sum(path.stat().st_size for path in output.iterdir())
        seconds, peak, _ = timings[-1]
        yield (
            f"{length:g} min: {seconds:.1f} s, {len(capture.views[0].frames) / seconds:.1f} frames/s, {peak:.0f} MB, "
            f"{len(capture.people)} IDs, {written / 1e6:.0f} MB written"
        )
    yield f"{timings[1].seconds / timings[0].seconds:.2f} times the time"
    core_hours = allowed_cores() * timings[1].seconds / (60 * minutes[1])
    yield f"10,000 hours at that rate: {10_000 * core_hours:,.0f} core-hours"


def kills(
    data: Path, count: int = 10, seconds: int = 180, size: tuple[int, int] = (1920, 1080), part: float | None = None
) -> Iterator[str]:
    """Each kill has a fresh folder. What is lost is the time since the last checkpoint, or else since the start."""
    command = [*_RUN, clips.looped(data / "videos" / "dancer.avi", size, 30, seconds)]
    command += ["--part", str(part)] if part else []
    with _scratch() as scratch:
        whole = timed([*command, "-o", scratch / "unbroken"]).seconds
        chance, same, killed, lost, extra = random.Random(0), 0, 0, [], []
        for number in range(count):
            output, moment, start = scratch / str(number), chance.uniform(0, 0.95 * whole), time.time()
            with subprocess.Popen([*command, "-o", output], **_QUIET) as process:
                time.sleep(moment)
                killed += process.poll() is None
                process.kill()
            kept = [path.stat().st_mtime for path in output.glob(".parts/*/*.npz")]
            lost.append(start + moment - max(kept, default=start) if process.returncode else 0)
            extra.append(moment + timed([*command, "-o", output]).seconds - whole)
            same += _contents(output, hidden=True) == _contents(scratch / "unbroken", hidden=True)
            shutil.rmtree(output)
    yield f"{killed} of {count} kills fell within the run of {whole:.1f} s; {same} reruns gave the same bytes"
    yield f"at most {max(lost):.1f} s of work lost; a kill and its rerun took at most {max(extra):.1f} s more"


def short_clips(data: Path, count: int = 100, seconds: int = 5, size: tuple[int, int] = (1280, 720)) -> Iterator[str]:
    """MediaPipe has a process for each core, and writes only its landmarks. Each side fills its caches beforehand."""
    with _scratch() as scratch:
        paths = _folder(data, scratch / "in", count, seconds, size)
        timed(environments.counting_command(paths[0]))
        timed([*_RUN, paths[0], "-o", scratch / "warm"])
        start, loops = time.perf_counter(), [paths[n :: allowed_cores()] for n in range(min(allowed_cores(), count))]
        with ThreadPoolExecutor(len(loops)) as pool:
            list(pool.map(lambda share: environments.landmarks("video", share), loops))
        theirs = time.perf_counter() - start
        yield f"{count} clips of {seconds} s: MediaPipe in {len(loops)} processes {theirs:.1f} s"
        for number, options in enumerate((["--export", "csv"], [], ["--export", "csv", "--quality", "fast"])):
            ours = timed([*_RUN, scratch / "in", "-o", scratch / str(number), *options]).seconds
            yield f"kinetrace {' '.join(options) or 'with the pages':30} {ours:6.1f} s  {theirs / ours:.2f}x"


def second_run(data: Path, count: int = 10, seconds: int = 5, size: tuple[int, int] = (1280, 720)) -> Iterator[str]:
    with _scratch() as scratch:
        _folder(data, scratch / "in", count, seconds, size)
        command = [*_RUN, scratch / "in", "-o", scratch / "out"]
        first, before = timed(command).seconds, _contents(scratch / "out")
        second, same = timed(command).seconds, _contents(scratch / "out") == before
    yield f"{count} clips: {first:.1f} s, then {second:.2f} s, which is {second / first:.1%}; same bytes: {same}"


def cluster(data: Path, count: int = 8, seconds: int = 5, size: tuple[int, int] = (1280, 720)) -> Iterator[str]:
    """One more clip is long enough to be split. A worker gets `kill -9` once half of the clips are done."""
    with _scratch() as scratch:
        _folder(data, scratch / "in", count, seconds, size)
        shutil.copy(
            clips.looped(data / "videos" / "golf_swing.mp4", size, 30, 6 * seconds), scratch / "in" / "long.mp4"
        )
        command = [*_RUN, "in", "--part", str(2 * seconds), "-o"]
        subprocess.run([*command, "local"], cwd=scratch, check=True, **_QUIET)
        with _dask(scratch / "elsewhere") as (address, workers):
            line = [*command, "shared", "--cluster", address]
            with subprocess.Popen(line, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as client:
                done = (text.split(b":")[0] for text in client.stdout if b".mp4: " in text)
                names = list(itertools.islice(done, count // 2))
                workers[0].kill()
                early = {path: path.stat().st_mtime_ns for path in scratch.glob("shared/*/capture.npz")}
                names += done
        again = sum(path.stat().st_mtime_ns != written for path, written in early.items())
        local, shared = (_contents(scratch / name) for name in ("local", "shared"))
    differing = [name for name in local | shared if local.get(name) != shared.get(name) and name != "index.html"]
    yield f"exit {client.returncode}; {len(names)} results, {len(set(names))} of {count + 1} clips, {again} redone"
    yield f"{len(differing)} of {len(local) - 1} files differ from the local run's"


def split(data: Path, cases: tuple[tuple[str, float], ...] = _SPLIT) -> Iterator[str]:
    """Across two Dask workers, in parts far shorter than the default, against one part in one process."""
    with _scratch() as scratch, _dask(scratch / "elsewhere") as (address, _):
        for name, part in cases:
            command = [*_RUN, data / "videos" / name, "--export", "", "-o"]
            subprocess.run([*command, scratch / "whole", "--part", "inf"], check=True, **_QUIET)
            subprocess.run(
                [*command, scratch / "split", "--part", str(part), "--cluster", address], check=True, **_QUIET
            )
            whole, parted = (kinetrace.load(scratch / one).people for one in ("whole", "split"))
            count = len(ChunkedVideo(open_source(data / "videos" / name), part).ranges)
            agreed, apart = zip(*map(_agreement, whole, parted), strict=False)
            rows = max(sum(len(one.keypoints.frames) for one in people) for people in (whole, parted))
            yield (
                f"{name:26} {count} parts: {len(parted)} IDs against {len(whole)}; the same ID on the same body "
                f"in {sum(agreed) / rows:.1%} of rows; keypoints a median of {np.median(np.hstack(apart)):.1f} px apart"
            )


def _agreement(whole: kinetrace.Person, parted: kinetrace.Person) -> tuple[int, np.ndarray]:
    """In how many frames they are one body, and the pixels between their joints in each."""
    first, second = whole.keypoints, parted.keypoints
    _, own, other = np.intersect1d(first.frames, second.frames, return_indices=True)
    apart = np.nanmedian(np.linalg.norm(first.points[own] - second.points[other], axis=-1), axis=1)
    return int(np.sum(apart < 0.25 * first.extents[own])), apart


def _folder(data: Path, folder: Path, count: int, seconds: int, size: tuple[int, int]) -> list[Path]:
    folder.mkdir()
    cuts = (clips.cut(data / "videos" / name, size, 30, first, seconds) for name, first in itertools.cycle(_SHORT))
    return [Path(shutil.copy(next(cuts), folder / f"{number:03}.mp4")) for number in range(count)]


def _contents(folder: Path, hidden: bool = False) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file() and (hidden or not path.name.startswith(".")))
    return {path.relative_to(folder).as_posix(): file_sha256(path) for path in files}


@contextmanager
def _scratch() -> Iterator[Path]:
    environments.WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=environments.WORK) as folder:  # an hour's results may not fit a /tmp in memory
        yield Path(folder)


@contextmanager
def _dask(folder: Path) -> Iterator[tuple[Path, list[subprocess.Popen]]]:
    """The scheduler file of a scheduler and two workers on loopback, which have a working folder of their own."""
    folder.mkdir()
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def started(*arguments: str) -> subprocess.Popen:
            line = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK, "--scheduler-file", file]
            process = stack.enter_context(subprocess.Popen(line, cwd=folder, **_QUIET))
            stack.callback(process.kill)
            return process

        scheduler = started("scheduler", "--port", "0")
        while not (file.exists() and file.stat().st_size):
            if scheduler.poll() is not None:
                raise RuntimeError("the Dask scheduler did not start")
            time.sleep(0.1)
        yield file, [started("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
