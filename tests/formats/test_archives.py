"""Opening NumPy archives. Their size limits are tested in `test_limits.py`."""

import zipfile

import numpy as np
import pytest

from kinetrace import InputError
from kinetrace.core import limits
from kinetrace.formats import archives


@pytest.fixture
def opened(monkeypatch):
    """Every ZipFile that is opened from now on."""
    zip_files, initialize = [], zipfile.ZipFile.__init__

    def record(self, *arguments, **keywords):
        zip_files.append(self)
        initialize(self, *arguments, **keywords)

    monkeypatch.setattr(zipfile.ZipFile, "__init__", record)
    return zip_files


@pytest.fixture
def path(tmp_path):
    np.savez(tmp_path / "a.npz", values=np.arange(3))
    return tmp_path / "a.npz"


def test_an_archive_is_parsed_once(path, opened):
    with archives.open_archive(path) as archive:
        assert archives.read_member(archive, "values").tolist() == [0, 1, 2]
    assert opened == [archive]


def test_an_archive_over_the_limit_is_closed(path, opened, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.Limit(10, "bytes", "Split it."))
    with pytest.raises(InputError, match="the limit is 10"):
        archives.open_archive(path)
    assert [archive.fp for archive in opened] == [None]
