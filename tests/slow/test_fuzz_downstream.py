"""More damaged files than `make test` tries, and some of those accepted are fitted, exported or scored too."""

from fuzzing import fuzzed


def test_what_a_reader_lets_through_crashes_nothing_later():
    totals = fuzzed(50, "--first", "1000", "--further", "0.05")
    assert totals["taken further"] > 30 and totals["refused"] > 1000
