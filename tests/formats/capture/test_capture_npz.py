"""Saving and loading capture.npz."""

import numpy as np
import pytest
from support.bodies import random_capture
from support.formats.captures import assert_same, exportable

import kinetrace
from kinetrace import InputError


@pytest.mark.parametrize("seed", range(6))
def test_a_capture_round_trips(tmp_path, seed):
    capture = exportable(random_capture(seed, views=1 + seed % 3, people=seed % 4))
    assert capture.export(tmp_path, []) == [tmp_path / "capture.npz"]
    assert_same(capture, kinetrace.load(tmp_path))
    assert_same(capture, kinetrace.load(str(tmp_path / "capture.npz")))


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_capture_is_rejected_or_loads_unchanged(tmp_path, seed):
    rng, capture = np.random.default_rng(seed), exportable(random_capture(1))
    (path,) = capture.export(tmp_path, [])
    content = np.frombuffer(path.read_bytes(), np.uint8).copy()
    content[-rng.integers(1, 3000 if seed % 2 else len(content), 3)] ^= 0x5A
    path.write_bytes(content[: rng.integers(len(content))] if seed % 5 == 0 else content)
    try:
        assert_same(capture, kinetrace.load(path))
    except InputError as error:
        assert str(path) in str(error)


def test_other_archives_are_rejected_with_the_cause(tmp_path):
    path = tmp_path / "capture.npz"
    for arrays, cause in [
        ({"format_version": 2}, "later kinetrace"),
        ({"format_version": 1, "header": np.array([{"a": 1}], object)}, "allow_pickle"),
        ({"weights": np.ones(3)}, "not a valid kinetrace capture"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=cause):
            kinetrace.load(path)
