"""The fingerprint by which a checkpoint recognises its data."""

import numpy as np

from kinetrace.train.checkpoint import fingerprint_arrays, fingerprints_match


def test_a_fingerprint_tolerates_rounding_errors_but_not_other_data():
    values = np.random.default_rng(0).normal(3, 1, 200_000).astype(np.float32)
    assert fingerprints_match(fingerprint_arrays([values]), fingerprint_arrays([np.nextafter(values, np.float32(9))]))
    assert not any(
        fingerprints_match(fingerprint_arrays([values]), fingerprint_arrays([other]))
        for other in (values[::-1], values[:-1])
    )
