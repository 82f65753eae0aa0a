"""The class table: several pupils against one reference."""

import csv
import json
from dataclasses import replace

import pytest
from support.dances import make_person, squats, write_joints
from typer.testing import CliRunner

import kinetrace
from kinetrace.cli.main import app
from kinetrace.core.capture import CaptureData
from kinetrace.pipeline import score_inputs

DEPTHS = {"=half.csv": 0.5, "<b>full.csv": 1.0}


def test_a_folder_gives_a_table_in_which_a_broken_file_costs_only_its_row(tmp_path, monkeypatch):
    monkeypatch.setattr(score_inputs, "cache_folder", lambda: tmp_path / "cache")
    pupils, out = tmp_path / "pupils", tmp_path / "out"
    pupils.mkdir()
    for name, depth in DEPTHS.items():
        write_joints(pupils / name, squats([depth]))
    (pupils / "broken.bvh").write_text("HIERARCHY")
    teacher = write_joints(pupils / "teacher.csv", squats([1]))
    done = CliRunner().invoke(app, ["score", str(pupils), str(teacher), "--parts", "legs", "--json", "-o", str(out)])
    assert done.exit_code == 1 and json.loads(done.stdout) == json.loads((out / "class.json").read_text())

    full, half, broken = csv.DictReader((out / "class.csv").open(encoding="utf-8-sig"))
    assert [row["pupil"] for row in (full, half, broken)] == ["<b>full.csv", "'=half.csv", "broken.bvh"]
    alone = kinetrace.score(pupils / "=half.csv", teacher, parts="legs")
    assert [float(half[name]) for name in ("score", "score_low", "score_high", "left_leg_score")] == pytest.approx(
        [alone.score, *alone.interval, alone.parts[0].score], abs=0.001
    )
    assert "Moves less" in half["advice"] and not full["advice"] and broken["error"] and not broken["score"]
    page = (out / "class.html").read_text(encoding="utf-8")
    assert "<b>full" not in page and 'href="pupils/half-csv/score.html"' in page and "What the score means" in page
    assert not any(b"full.csv" in path.read_bytes() for path in (out / "pupils" / "half-csv").iterdir())


def test_pupils_with_the_same_file_name_stay_apart_and_an_earlier_table_is_kept(tmp_path):
    paths = []
    for folder, depth in (("a", 1.0), ("b", 0.5)):
        (tmp_path / folder).mkdir()
        paths.append(write_joints(tmp_path / folder / "clip.csv", squats([depth])))
    result = kinetrace.score_class(paths, paths[0])
    assert list(result.scores) == ["clip.csv", "clip.csv-2"]
    result.export(tmp_path / "out")
    assert {path.name for path in (tmp_path / "out" / "pupils").iterdir()} == {"clip-csv", "clip-csv-2"}
    kinetrace.score_class(paths[:1], paths[0]).export(tmp_path / "out")
    assert len(json.loads((tmp_path / "out" / "earlier-1" / "class.json").read_text())["pupils"]) == 2
    assert len(list(tmp_path.glob("out/earlier-1/pupils/*/score.html"))) == 2, "its links still work"
    assert len(list(tmp_path.glob("out/pupils/*"))) == 1


def test_everyone_in_one_recording_is_scored_except_the_teacher():
    people = tuple(replace(make_person(squats([depth])), id=n) for n, depth in enumerate((1, 0.5, 1), start=1))
    studio = CaptureData((), people)
    result = kinetrace.score_class({"studio": studio}, studio, everyone=True, reference_person=1)
    assert list(result.scores) == ["studio, person 3", "studio, person 2"]


def test_a_class_needs_one_reference_and_a_pupil(tmp_path):
    teacher = write_joints(tmp_path / "teacher.csv", squats([1]))
    (tmp_path / "other.bvh").write_text("HIERARCHY")
    with pytest.raises(kinetrace.InputError, match="needs one reference"):
        kinetrace.score_class([teacher], tmp_path)
    with pytest.raises(kinetrace.InputError, match=r"no pupil could be scored.*gone\.mp4"):
        kinetrace.score_class([tmp_path / "gone.mp4"], teacher)
