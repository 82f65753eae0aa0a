"""`kinetrace edit`: the edits are found by comparing a saved `keypoints2d.csv` with its capture."""

import csv

import numpy as np
import pytest
from typer.testing import CliRunner

import kinetrace
from kinetrace import Edit, InputError
from kinetrace.cli.main import app
from kinetrace.formats.capture.identity import identify_capture


@pytest.fixture
def folder(pair, tmp_path):
    pair.export(tmp_path, "csv")
    return tmp_path


def change_table(path, change, delimiter=","):
    """`change` takes a row as a dictionary, and edits it. If it returns False, the row is deleted."""
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if change(row) is not False]
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows[::-1])


def find_edits(folder, change):
    change_table(folder / "keypoints2d.csv", change)
    return kinetrace.edit(folder, export=[])[0].edits


def is_in(row, person, first, last):
    return row["person"] == str(person) and first <= int(row["frame"]) <= last


def test_an_unedited_round_trip_is_identical(folder):
    result = CliRunner().invoke(app, ["edit", str(folder), "--export", "csv"], catch_exceptions=False)
    assert "Nothing was edited" in result.output
    for name in ("angles.csv", "joints3d.csv", "keypoints2d.csv"):
        assert (folder / "edited" / name).read_bytes() == (folder / name).read_bytes()
    assert identify_capture(kinetrace.capture(folder / "keypoints2d.csv")) == identify_capture(kinetrace.load(folder))


@pytest.mark.parametrize("decimals", [0, 1])
def test_a_spreadsheets_rounding_and_decimal_commas_are_no_edit(folder, decimals):
    def save(row):
        row |= {name: f"{float(text):.{decimals}f}".replace(".", ",") for name, text in row.items() if "." in text}

    change_table(folder / "keypoints2d.csv", save, ";")
    assert kinetrace.edit(folder, export=[])[0].edits == ()


def test_moved_and_cleared_cells(folder):
    def change(row):
        if is_in(row, 1, 4, 5):
            row |= {"left_knee_x_px": "300", "left_knee_y_px": "400.5"}
        if is_in(row, 2, 7, 9):
            row |= {"right_wrist_x_px": "", "right_wrist_y_px": ""}
        if is_in(row, 2, 20, 20):
            row["nose_conf"] = "0"

    assert find_edits(folder, change) == (
        Edit("move", 1, 4, 5, ("left_knee",), ((300, 400.5),) * 2),
        Edit("hide", 2, 7, 9, ("right_wrist",)),
        Edit("hide", 2, 20, 20, ("nose",)),
    )


def test_exchanged_cells_are_a_swap(folder):
    def change(row):
        for name in ("knee_x_px", "knee_y_px") if is_in(row, 1, 10, 19) else ():
            row[f"left_{name}"], row[f"right_{name}"] = row[f"right_{name}"], row[f"left_{name}"]

    assert find_edits(folder, change) == (Edit("swap", 1, 10, 19, ("left_knee", "right_knee")),)


def test_changed_ids_and_deleted_rows(folder, pair):
    def change(row):
        frame = int(row["frame"])
        if 20 <= frame < 40:
            row["person"] = {"1": "2", "2": "1"}[row["person"]]
        if is_in(row, 2, 50, 59):
            row["person"] = "5"
        return not is_in(row, 1, 0, 4)

    assert {edit.kind for edit in find_edits(folder, change)} == {"exchange", "remove"}
    first, second, fifth = (person.keypoints for person in kinetrace.load(folder / "edited").people)
    assert (first.frames[0], second.frames[-1], fifth.frames[0]) == (5, 49, 50)
    np.testing.assert_array_equal(second.points[20:40], pair.people[0].keypoints.points[20:40])


def test_each_camera_has_its_own_table(fused, tmp_path):
    fused.export(tmp_path, "csv")
    change_table(
        tmp_path / "keypoints2d-view2.csv", lambda row: row.update({"nose_conf": 0} if is_in(row, 1, 3, 3) else {})
    )
    assert kinetrace.edit(tmp_path, export=[])[0].edits == (Edit("hide", 1, 3, 3, ("nose",), view=2),)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row.update(frame=int(row["frame"]) + 1), "the frame must be one of the capture's"),
        (lambda row: row.update({name: row[name].replace(".", "") for name in row if "_px" in name}), "decimal points"),
        (lambda row: row.update({"nose_x_px": 55555} if is_in(row, 1, 3, 3) else {}), r"line \d+: nose is at 55555"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_and_nothing_is_written(folder, change, message):
    with pytest.raises(InputError, match=message):
        find_edits(folder, change)
    assert not (folder / "edited" / "capture.npz").exists()
