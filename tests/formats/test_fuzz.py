"""A few damaged copies of a sample of each format. tests/slow has more, and tests/fuzzing any number."""

from fuzzing import fuzzed


def test_damaged_files_give_a_result_or_an_input_error():
    totals = fuzzed(6, "--further", "0")
    assert totals["read"] > 50 and totals["refused"] > 50
