"""In tests/: `python -m fuzzing COUNT [SAMPLE...]`. Prints each failure and the totals, and exits 1 if any."""

import argparse
import importlib
import multiprocessing
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import av

from fuzzing import data_samples, media_samples, recording_samples
from fuzzing.damage import damaged
from kinetrace import InputError

SAMPLES = recording_samples.SAMPLES | data_samples.SAMPLES | media_samples.SAMPLES
CPU_SECONDS, MEMORY_BYTES = 10, 2 * 2**30  # for each input
OUTCOMES = ("read", "refused", "failed", "taken further")
_LATE_IMPORTS = ("bs4", "scipy.optimize", "kinetrace.evaluate.runner2d", "kinetrace.evaluate.runner3d")
_FORK = multiprocessing.get_context("fork")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="damaged copies of each sample")
    parser.add_argument("samples", nargs="*", help=", ".join(SAMPLES))
    parser.add_argument("--first", type=int, default=0, help="the seed of the first copy")
    parser.add_argument("--further", type=float, default=0.1, help="the share of accepted files that are used too")
    parser.add_argument("--keep", type=Path, help="a folder for the files that fail")
    given = parser.parse_intermixed_args()
    for module in _LATE_IMPORTS:  # once, and not in each child
        importlib.import_module(module)
    totals = _FORK.Array("q", len(OUTCOMES))
    for name in given.samples or SAMPLES:
        # A process of its own, so that a crash in native code or a hang is one failure and not the end.
        seed, stop = _FORK.Value("q", given.first), given.first + given.count
        while seed.value < stop:
            child = _FORK.Process(target=_fuzz, args=(name, seed, stop, totals, given))
            child.start()
            child.join()
            if child.exitcode:
                how = signal.strsignal(-child.exitcode) if child.exitcode < 0 else "the sample itself is not read"
                print(f"{name} --first {seed.value}: {how}", flush=True)
                totals[OUTCOMES.index("failed")] += 1
                seed.value = seed.value + 1 if child.exitcode < 0 else stop
    print(", ".join(f"{total} {outcome}" for outcome, total in zip(OUTCOMES, totals, strict=True)))
    sys.exit(totals[OUTCOMES.index("failed")] > 0)


def _fuzz(name, seed, stop, totals, given):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "sample")).mkdir()
        sample = SAMPLES[name](folder)
        sample.read()
        whole = {file: file.read_bytes() for file in sample.files}
        while seed.value < stop:
            rng = random.Random(f"{name} {seed.value}")
            file = rng.choice(sample.files)
            file.write_bytes(damaged(whole[file], rng))
            further = rng.random() < given.further
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            outcomes, fault = _tried(sample, folder, further)
            signal.setitimer(signal.ITIMER_PROF, 0)
            for outcome in outcomes:
                totals[OUTCOMES.index(outcome)] += 1
            if fault:
                print(f"{name} --first {seed.value}: {fault}", flush=True)
                if given.cache_folder:
                    shutil.copytree(folder, given.cache_folder / f"{name}-{seed.value}", dirs_exist_ok=True)
            file.write_bytes(whole[file])
            seed.value += 1


def _tried(sample, folder, further):
    """Which of `OUTCOMES` it had, and what went wrong if anything did."""
    more = []
    try:
        sample.read()
        if further and sample.use:
            more.append("taken further")
            with tempfile.TemporaryDirectory(dir=folder.parent) as out:
                sample.use(Path(out))
    except InputError as error:
        # FFmpeg gives that code for a count that it finds too large, having taken nothing.
        if isinstance(error.__cause__, MemoryError) and not isinstance(error.__cause__, av.FFmpegError):
            return ["failed", *more], f"refused only for want of memory: {_described(error.__cause__)}"
        if str(folder) not in str(error):
            return ["failed", *more], f"the file is not named: {_described(error)}"
        return ["refused", *more], None
    except Exception as error:
        return ["failed", *more], _described(error)
    return ["read", *more], None


def _described(error):
    ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "kinetrace" in Path(frame.filename).parts]
    where = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in ours[:-4:-1])
    return f"{type(error).__name__}: {error!s:.160} at {where}"


if __name__ == "__main__":
    main()
