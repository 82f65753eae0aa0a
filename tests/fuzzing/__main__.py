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

from fuzzing import dataset_samples, media_samples, recording_samples
from fuzzing.mutations import mutate
from fuzzing.sample import verify
from kinetrace import InputError

SAMPLES = recording_samples.SAMPLES | dataset_samples.SAMPLES | media_samples.SAMPLES
CPU_SECONDS, MEMORY_BYTES = 10, 2 * 2**30  # for each input
OUTCOMES = ("verified", "read", "rejected", "failed", "run downstream")
_LATE_IMPORTS = ("bs4", "scipy.optimize", "kinetrace.evaluate.runner2d", "kinetrace.evaluate.runner3d")
_FORK = multiprocessing.get_context("fork")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="the number of mutated copies of each sample")
    parser.add_argument("samples", nargs="*", help=", ".join(SAMPLES))
    parser.add_argument("--first", type=int, default=0, help="the seed of the first copy")
    parser.add_argument("--downstream", type=float, default=0.1, help="the fraction of accepted files to use")
    parser.add_argument("--keep", type=Path, help="a folder for the files that fail")
    arguments = parser.parse_intermixed_args()
    for module in _LATE_IMPORTS:  # imported once, instead of in each child
        importlib.import_module(module)
    totals = _FORK.Array("q", len(OUTCOMES))
    for name in arguments.samples or SAMPLES:
        # Each sample has its own process, so that a native crash or a hang counts as one failure.
        seed, stop = _FORK.Value("q", arguments.first), arguments.first + arguments.count
        while seed.value < stop:
            child = _FORK.Process(target=_fuzz, args=(name, seed, stop, totals, arguments))
            child.start()
            child.join()
            if child.exitcode:
                cause = (
                    signal.strsignal(-child.exitcode)
                    if child.exitcode < 0
                    else "the valid sample is not read correctly"
                )
                print(f"{name} --first {seed.value}: {cause}", flush=True)
                totals[OUTCOMES.index("failed")] += 1
                seed.value = seed.value + 1 if child.exitcode < 0 else stop
    print(", ".join(f"{total} {outcome}" for outcome, total in zip(OUTCOMES, totals, strict=True)))
    sys.exit(totals[OUTCOMES.index("failed")] > 0)


def _fuzz(name, seed, stop, totals, arguments):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary, "sample")).mkdir()
        sample = SAMPLES[name](folder)
        totals[OUTCOMES.index("verified")] += verify(sample)
        if arguments.downstream and sample.run_downstream:  # the valid sample must not be rejected there either
            _run_downstream(sample, folder)
        originals = {file: file.read_bytes() for file in sample.files}
        while seed.value < stop:
            rng = random.Random(f"{name} {seed.value}")
            file = rng.choice(sample.files)
            file.write_bytes(mutate(originals[file], rng))
            downstream = rng.random() < arguments.downstream
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            outcomes, failure = _try_input(sample, folder, downstream)
            signal.setitimer(signal.ITIMER_PROF, 0)
            for outcome in outcomes:
                totals[OUTCOMES.index(outcome)] += 1
            if failure:
                print(f"{name} --first {seed.value}: {failure}", flush=True)
                if arguments.keep:
                    shutil.copytree(folder, arguments.keep / f"{name}-{seed.value}", dirs_exist_ok=True)
            file.write_bytes(originals[file])
            seed.value += 1


def _try_input(sample, folder, downstream):
    """Returns the input's `OUTCOMES`, and a description of the failure if there was one."""
    extra_outcomes = []
    try:
        sample.read()
        if downstream and sample.run_downstream:
            extra_outcomes.append("run downstream")
            _run_downstream(sample, folder)
    except InputError as error:
        # FFmpeg reports ENOMEM for a count that it considers too large, without allocating anything.
        if isinstance(error.__cause__, MemoryError) and not isinstance(error.__cause__, av.FFmpegError):
            return ["failed", *extra_outcomes], f"rejected only because memory ran out: {_describe(error.__cause__)}"
        if str(folder) not in str(error):
            return ["failed", *extra_outcomes], f"the file is not named: {_describe(error)}"
        return ["rejected", *extra_outcomes], None
    except Exception as error:
        return ["failed", *extra_outcomes], _describe(error)
    return ["read", *extra_outcomes], None


def _run_downstream(sample, folder):
    with tempfile.TemporaryDirectory(dir=folder.parent) as output:
        sample.run_downstream(Path(output))


def _describe(error):
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "kinetrace" in Path(frame.filename).parts]
    location = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[:-4:-1])
    return f"{type(error).__name__}: {error!s:.160} at {location}"


if __name__ == "__main__":
    main()
