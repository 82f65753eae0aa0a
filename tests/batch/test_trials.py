"""Recordings are sorted into takes by folders and names first, and by dates only where the clocks can be believed."""

from datetime import datetime, timedelta

import av
import pytest

import kinetrace
from kinetrace.batch import trials

MOVES = ("squat", "jump", "lunge", "walk")


def film(root, starts):
    """Videos of 30 s from cameras that are no phones, at these seconds on their own clocks; None for no date."""
    for name, start in starts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with av.open(root / f"{name}.mp4", "w") as file:
            if start is not None:
                file.metadata["creation_time"] = f"{(datetime(2026, 5, 1, 10) + timedelta(seconds=start)).isoformat()}Z"
            stream = file.add_stream("mpeg4", 1, width=16, height=16)
            for _ in range(30):
                file.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")))
            file.mux(stream.encode(None))


def planned(root):
    found = trials.find_trials([root], root / "out")
    return {frozenset(view.relative_to(root).with_suffix("").as_posix() for view in one.views) for one in found}


def day(root, first, second, ahead, count=4):
    """A take a minute by two cameras, the second's clock `ahead`. Returns the true takes."""
    takes = [[name.format(n=n + 1, move=MOVES[n]) for name in (first, second)] for n in range(count)]
    film(root, {name: 60 * n + ahead * at for n, take in enumerate(takes) for at, name in enumerate(take)})
    return set(map(frozenset, takes))


@pytest.mark.parametrize("ahead", [1, 50, 3600])
@pytest.mark.parametrize(
    "names",
    [
        ("trial{n}/cam1", "trial{n}/cam2"),
        ("{move}/left", "{move}/right"),
        ("{move}/anna", "{move}/ben"),
        ("{move}/GX01004{n}", "{move}/GX01070{n}"),
        ("{move}/GX01004{n}", "{move}/C000{n}"),
        ("{move}/cam1/GX01004{n}", "{move}/cam2/GX01004{n}"),
        ("cam1/{move}", "cam2/{move}"),
        ("cam1/{move}_2026", "cam2/{move}_2026"),
        ("cam1/{move}_front", "cam2/side_{move}"),
        ("cam1/{move}/GX01004{n}", "cam2/{move}/GX01070{n}"),
        ("cam1/GX01004{n}", "cam2/GX01070{n}"),
    ],
    ids="+".join,
)
def test_a_wrong_clock_regroups_nothing(tmp_path, names, ahead):
    true = day(tmp_path, *names, ahead)
    assert planned(tmp_path) == true


@pytest.mark.parametrize("names", [("GX01004{n}", "GX01070{n}"), ("anna/GX01004{n}", "ben/GX01070{n}")], ids="+".join)
def test_where_only_dates_tell_the_clocks_must_agree(tmp_path, names):
    true = day(tmp_path / "right", *names, 2)
    assert planned(tmp_path / "right") == true
    day(tmp_path / "wrong", *names, 50)
    with pytest.raises(kinetrace.InputError, match="clocks seem to differ"):
        planned(tmp_path / "wrong")


def test_owners_folders_are_cameras_where_names_and_dates_agree(tmp_path):
    true = day(tmp_path, "anna/{move}", "ben/{move}", 2)
    assert planned(tmp_path) == true


def test_different_names_are_not_paired_by_order(tmp_path):
    film(tmp_path, dict.fromkeys(["cam1/jump", "cam1/squat", "cam2/squat", "cam2/walk"]))
    assert planned(tmp_path) == set(map(frozenset, [["cam1/squat", "cam2/squat"], ["cam1/jump"], ["cam2/walk"]]))


def test_one_name_in_two_subfolders_is_two_trials(tmp_path):
    film(tmp_path, {f"cam{n}/{who}/squat": None for n in (1, 2) for who in ("anna", "ben")})
    assert planned(tmp_path) == {frozenset(f"cam{n}/{who}/squat" for n in (1, 2)) for who in ("anna", "ben")}
    assert [one.output for one in trials.find_trials([tmp_path], tmp_path)] == [
        tmp_path / "anna/squat",
        tmp_path / "ben/squat",
    ]


@pytest.mark.parametrize(
    ("folder", "counts", "whole"),
    [("day", (41, 313, 977, 520), True), ("trial1", (40, 42, 41, 43), True), ("day", (40, 41, 42, 43), False)],
)
def test_four_cameras_of_which_two_are_an_hour_out_are_not_two_takes(tmp_path, folder, counts, whole):
    starts = {f"{folder}/GX01{count:04}": start for count, start in zip(counts, (0, 2, 3600, 3601), strict=True)}
    film(tmp_path, starts)
    if whole:
        assert planned(tmp_path) == {frozenset(starts)}
    else:
        with pytest.raises(kinetrace.InputError, match="2 takes, or one on clocks that differ"):
            planned(tmp_path)
