"""Exports replace earlier results atomically, and each writer's notes name their file."""

import re
from dataclasses import replace

import pytest
from support.bodies import random_capture, random_motion
from support.formats.animation import incomplete_motion, make_motion_capture
from support.formats.captures import assert_same, exportable

import kinetrace
from kinetrace.core.options import no_progress
from kinetrace.formats import exports
from kinetrace.formats.capture import overlay
from kinetrace.formats.writers import WRITERS


def test_another_captures_files_are_moved_to_a_backup_folder(tmp_path):
    first = exportable(random_capture(0))
    first.export(tmp_path, "csv")
    first.export(tmp_path, [])
    (tmp_path / "mine.csv").touch()
    table_before = (tmp_path / "joints3d.csv").read_bytes()
    exportable(random_capture(1)).export(tmp_path, [])
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["capture.npz", "earlier-1", "mine.csv"]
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


@pytest.mark.parametrize("name", ["trc", "mot", "c3d", "bvh", "glb", "coco", "openpose", "overlay"])
def test_each_note_is_one_sentence_that_starts_with_its_files_name(tmp_path, name):
    capture = make_motion_capture(random_motion(0), replace(incomplete_motion(), origin="pelvis"))
    capture = replace(capture, views=(replace(capture.views[0], kind="motion"),))
    _, notes = exports.write(capture, tmp_path, [name], no_progress)
    assert notes
    for note in notes:
        filename, _, sentence = note.partition(": ")
        assert re.fullmatch(WRITERS[name].filename_pattern, filename)
        assert sentence.endswith(".") and ". " not in sentence
