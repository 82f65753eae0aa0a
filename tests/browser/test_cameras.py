"""The report of a multi-camera capture."""

from support.rigs import cameras_around, wandering, write_view

import kinetrace


def test_the_report_lists_time_offsets_errors_and_excluded_cameras(tmp_path, open_file):
    cameras = cameras_around(4)
    views = [write_view(tmp_path / f"<b>{n}.csv", cameras[n], start=0.5 * n) for n in range(3)]
    views.append(write_view(tmp_path / "other.csv", cameras[3], motion=lambda times: wandering(times, seed=7)))
    kinetrace.fuse(views).export(tmp_path / "out", "report")
    page = open_file(tmp_path / "out" / "report.html", width=390)
    rows = [row.split() for row in page.locator(".cameras tbody tr").all_inner_texts()]
    assert [row[1] for row in rows] == ["<b>0.csv", "<b>1.csv", "<b>2.csv", "other.csv"]
    assert [round(float(row[2]), 1) for row in rows[:3]] == [0, 0.5, 1] and rows[3][2:] == ["Excluded"]
    assert "px" in rows[1] and page.locator(".cameras circle").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
