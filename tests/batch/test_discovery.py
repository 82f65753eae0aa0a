from pathlib import Path

from kinetrace.batch.discovery import find_inputs


def test_each_recording_gets_a_folder_of_its_own(tmp_path):
    for name in ("a/run.mp4", "a/Run.MOV", "a/notes.txt", "a/.hidden.mp4", "a/f/1.png", "a/f/2.png", "b/run.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def outputs(*inputs, **options):
        found = find_inputs([tmp_path / name for name in inputs], Path("o"), **options)
        return sorted(item.output.as_posix() for item in found)

    assert outputs("a/run.mp4") == ["o"]
    assert outputs("b") == ["o/run"]
    assert outputs("a", "b") == ["o/Run.MOV", "o/f/1", "o/f/2", "o/run.mp4", "o/run.mp4-2"]
    assert outputs("a", photo_sequences=True) == ["o/Run.MOV", "o/f", "o/run.mp4"]
    assert outputs("a/f", photo_sequences=True) == ["o"]
