"""`summary.csv` and `index.html`."""

import pytest
from support.batches import read_summary
from support.rigs import cameras_around, write_view

import kinetrace
from kinetrace.batch import runner, summary
from kinetrace.batch.outcome import Outcome
from kinetrace.formats.capture import summary_csv


def test_the_summary_has_a_row_for_each_clip_and_names_stay_text(folder, tmp_path, captured):
    (folder / "@bad.mp4").touch()
    outcomes = runner.run(folder, tmp_path / "out")
    assert [outcome.status for outcome in outcomes] == ["done", "failed", "done", "done"]
    rows = read_summary(tmp_path / "out")
    assert [(row["clip"], row["person"], row["status"]) for row in rows] == [
        ("./=1+1 <b>é.csv", "1", "ok"),
        ("./@bad.mp4", "", "failed"),
        ("c.csv", "1", "ok"),
        ("day 2/b.csv", "1", "ok"),
    ]
    knee = kinetrace.load(tmp_path / "out" / rows[0]["folder"]).people[0].angles["left_knee_flexion"]
    assert float(rows[0]["left_knee_flexion_range_deg"]) == pytest.approx(knee.max() - knee.min(), abs=1e-3)
    assert (rows[0]["duration_s"], rows[0]["frames"]) == ("0.400", "12") and "is empty" in rows[1]["notes"]
    page = (tmp_path / "out" / "index.html").read_text(encoding="utf-8")
    assert '<a href="%3D1%2B1%20%3Cb%3E%C3%A9/report.html">=1+1 &lt;b&gt;é.csv</a>' in page
    assert "@bad.mp4: the file is empty" in page and str(tmp_path) not in page


@pytest.mark.parametrize("name", ["=a", "+a", "-a", "@a", "\t=a", "\r=a", " =a", '"=a', "3-4", "007", "1e5", "1.5"])
def test_a_spreadsheet_cannot_take_a_name_for_a_formula_or_a_number(tmp_path, name):
    summary_csv.write([{"clip": name}], tmp_path / "summary.csv")
    assert read_summary(tmp_path)[0]["clip"] == f"./{name}"


def test_a_later_summary_does_not_show_the_old_result_of_a_clip_that_now_fails(folder, tmp_path, captured):
    runner.run(folder, tmp_path / "out", export="csv")
    (folder / "c.csv").write_text((folder / "c.csv").read_text().replace("\n1,", "\nbroken,"))
    assert [outcome.name for outcome in runner.run(folder, tmp_path / "out", export="csv") if outcome.error] == [
        "c.csv"
    ]
    write_view(tmp_path / "later" / "d.csv", cameras_around(1)[0], 5, seconds=0.4)
    runner.run(tmp_path / "later", tmp_path / "out", export="csv")
    assert not [row for row in read_summary(tmp_path / "out") if row["clip"] == "c.csv" and row["status"] == "ok"]


def test_the_summary_names_flags_where_the_outcome_names_arguments(tmp_path):
    failed = Outcome("a.h264", tmp_path / "a", "failed", "a.h264: it has no frame rate. Pass `fps`.")
    summary.write_summary([failed], tmp_path)
    assert read_summary(tmp_path)[0]["notes"].endswith("Pass --fps.")
    assert "Pass --fps." in (tmp_path / "index.html").read_text(encoding="utf-8")
