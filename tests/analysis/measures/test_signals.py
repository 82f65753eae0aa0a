"""Peak and threshold-crossing detection."""

import numpy as np

from kinetrace.analysis.measures.signals import find_prominent_peaks, first_crossing_below


def test_peaks_ignore_ripples_and_need_a_trough_on_both_sides():
    assert find_prominent_peaks(np.array([0, 1, 0.8, 2, 0, 0.3, -0.1, 1.5, 0.2, 3]), 1) == [(0, 3, 6), (6, 7, 8)]
    assert find_prominent_peaks(np.zeros(5), 1) == []


def test_crossings_are_interpolated_in_either_direction():
    signal = np.array([0.0, 4, 2, 0])
    assert [first_crossing_below(signal, 1, 1, stop) for stop in (3, 0, 2)] == [2.5, 0.25, None]
