"""A longer fuzzing run, in which some of the accepted files are also fitted, exported or scored."""

from fuzzing import run_fuzzer


def test_files_that_a_reader_accepts_crash_no_later_stage():
    totals = run_fuzzer(50, "--first", "1000", "--downstream", "0.05")
    assert totals["run downstream"] > 30 and totals["rejected"] > 1000
