"""Replacing a sub-folder of results atomically."""

from pathlib import Path

import pytest

from kinetrace.core.files import staging_folder


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def stage_frames(folder, names, text):
    with staging_folder(folder) as stage:
        for name in names:
            write_text(stage / "frames" / name, text)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_replacing_a_sub_folder_removes_our_stale_files_and_keeps_the_users(tmp_path):
    stage_frames(tmp_path, "123", "old")
    write_text(tmp_path / "frames/4", "mine")
    write_text(tmp_path / "frames/notes/a", "mine")
    stage_frames(tmp_path, "1", "new")
    write_text(tmp_path / "frames/3", "mine")
    stage_frames(tmp_path, "1", "newer")
    expected = {"1": "newer", "3": "mine", "4": "mine", "notes/a": "mine"}
    assert contents(tmp_path / "frames") == expected
    with pytest.raises(FileExistsError, match="not from an earlier run"):
        stage_frames(tmp_path, "14", "newest")
    assert contents(tmp_path / "frames") == expected and not list(tmp_path.glob(".partial*"))


@pytest.mark.parametrize("step", range(2))
def test_an_interrupted_swap_leaves_the_earlier_sub_folder(tmp_path, monkeypatch, step):
    stage_frames(tmp_path, "12", "old")
    steps, rename = iter(range(9)), Path.rename

    def interrupted(path, target):
        if next(steps) == step:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        stage_frames(tmp_path, "3", "new")
    assert contents(tmp_path / "frames") == {"1": "old", "2": "old"}
    stage_frames(tmp_path, "3", "new")
    assert contents(tmp_path / "frames") == {"3": "new"}
