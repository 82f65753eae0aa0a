"""A short fuzzing run over every format, and proof that it catches broken readers. tests/slow has a longer run."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from fuzzing import run_fuzzer
from fuzzing.recording_samples import SAMPLES
from fuzzing.sample import verify

from kinetrace import InputError
from kinetrace.formats.opensim import trc

_FUZZ_A_READER_THAT_REJECTS_EVERYTHING = """
from fuzzing.__main__ import main
from kinetrace.core.errors import InputError
from kinetrace.formats.opensim import trc

def reject(path, fps):
    raise InputError(f"{path}: rejected")

trc.read = reject
main()
"""


def test_valid_files_are_read_and_damaged_files_give_a_result_or_an_input_error():
    totals = run_fuzzer(6, "--downstream", "0")
    assert totals["verified"] > 300 and totals["read"] > 50 and totals["rejected"] > 50


def test_the_fuzzer_fails_a_reader_that_rejects_everything():
    command = [sys.executable, "-c", _FUZZ_A_READER_THAT_REJECTS_EVERYTHING, "6", "trc"]
    process = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=200)
    assert process.returncode == 1 and "trc --first 0: the valid sample is not read correctly" in process.stdout


def test_a_reader_that_accepts_only_the_unchanged_sample_fails(tmp_path, monkeypatch):
    sample, real_read = SAMPLES["trc"](tmp_path), trc.read
    original = sample.files[0].read_bytes()

    def read_only_the_original(path, fps):
        if path.read_bytes() != original:
            raise InputError(f"{path}: rejected")
        return real_read(path, fps)

    assert verify(sample) > 1
    monkeypatch.setattr(trc, "read", read_only_the_original)
    with pytest.raises(InputError, match="harmless variation: CRLF"):
        verify(sample)


def test_a_reader_that_returns_wrong_positions_fails(tmp_path, monkeypatch):
    sample = SAMPLES["trc"](tmp_path)
    recording = sample.read()
    shifted = replace(recording.motions[0], positions=recording.motions[0].positions + 0.001)
    monkeypatch.setattr(trc, "read", lambda path, fps: replace(recording, motions=(shifted,)))
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        verify(sample)
