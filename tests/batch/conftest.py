"""Keypoint files stand in for videos wherever they can, because they are quicker."""

import pytest
from support.batches import INPUT_NAMES
from support.rigs import cameras_around, write_view

from kinetrace.batch import cache_keys, workers
from kinetrace.pipeline import single_view


@pytest.fixture
def folder(tmp_path):
    """A folder of three short keypoint files."""
    for start, name in enumerate(INPUT_NAMES):
        write_view(tmp_path / "in" / name, cameras_around(1)[0], start, seconds=0.4)
    return tmp_path / "in"


@pytest.fixture
def captured(monkeypatch):
    """The names of the inputs that the pipeline has run on. Workers are replaced by threads of this process."""
    names, capture_view = [], single_view.capture_view

    def call_in_this_process(pool_id, cores, work):
        cache_keys.cached_settings_key.cache_clear()
        return work()

    def record_name(source, *arguments, **keywords):
        names.append(source.name)
        return capture_view(source, *arguments, **keywords)

    monkeypatch.setattr(workers, "call", call_in_this_process)
    monkeypatch.setattr(single_view, "capture_view", record_name)
    return names
