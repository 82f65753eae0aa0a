"""Exports replace earlier results atomically, and each writer's notes name their file."""

import pytest
from support.bodies import random_capture
from support.formats.captures import assert_same, exportable

import kinetrace
from kinetrace.formats.capture import overlay


def test_another_captures_files_are_moved_to_a_backup_folder(tmp_path):
    first = exportable(random_capture(0))
    first.export(tmp_path, "csv")
    first.export(tmp_path, [])
    (tmp_path / "mine.csv").touch()
    table_before = (tmp_path / "joints3d.csv").read_bytes()
    exportable(random_capture(1)).export(tmp_path, [])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["capture.npz", "earlier-1", "mine.csv"]
    assert (tmp_path / "earlier-1" / "joints3d.csv").read_bytes() == table_before
    assert_same(first, kinetrace.load(tmp_path / "earlier-1"))


def test_a_failed_export_leaves_the_earlier_result(tmp_path, monkeypatch):
    exportable(random_capture(0)).export(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(overlay, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        exportable(random_capture(1)).export(tmp_path, ["csv", "overlay"])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
