from kinetrace.core.text import plural


def test_only_a_count_of_one_is_singular():
    assert [plural(count, "swap") for count in (0, 1, 3)] == ["0 swaps", "1 swap", "3 swaps"]
    assert [plural(count, "person", "people") for count in (1, 2)] == ["1 person", "2 people"]
