"""Text decoding and table parsing, which every text reader shares."""

import numpy as np

from kinetrace.formats import text


def test_rows_keep_their_line_numbers_and_a_stray_quote_loses_none(tmp_path):
    (tmp_path / "a.txt").write_text('a;"b\n\n21,521; 2\n;\n33,125\t;inf;4\n')
    rows = text.read_rows(tmp_path / "a.txt")
    assert rows == [(1, ["a", "b"]), (3, ["21,521", "2"]), (5, ["33,125", "inf", "4"])]
    expected = [[np.nan, 21.521, 2], [4, 33.125, np.nan]]
    np.testing.assert_array_equal(text.parse_numbers(tmp_path, rows[1:], [2, 0, 1]), expected)
