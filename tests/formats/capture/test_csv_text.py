"""The CSV text of a table, which must be exactly what printf gives."""

import numpy as np
import pytest

from kinetrace.formats.capture.csv_text import format_rows

FORMATS, LABELS = ("%d", "%.6f", "%.2f", "%s", "%.1f", "%.2f"), ("unseen", "filled", "measured")


def printf(table):
    def cell(text, value):
        return LABELS[int(value)] if text == "%s" else "" if np.isnan(value) else text % value

    return "".join(",".join(map(cell, FORMATS, row)) + "\n" for row in table.tolist()).encode()


@pytest.mark.parametrize("rows", [1, 500])
@pytest.mark.parametrize("extreme", [np.nan, 0.0, -0.0, -1e-9, 0.125, 2.675, 99.995, 4e9, 1e300, -np.inf])
def test_the_text_is_that_of_printf(rows, extreme):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(rows, len(FORMATS))) * 10.0 ** rng.integers(-4, 5, (rows, len(FORMATS)))
    table[::2] = table[::2].round(3)  # a tenth of these are ties at two decimals
    table[rng.random(table.shape) < 0.1] = np.nan
    table[:, 0], table[:, 3], table[0, 2] = 7 * np.arange(rows), np.arange(rows) % 3, extreme
    assert format_rows(table, FORMATS, LABELS) == printf(table)
