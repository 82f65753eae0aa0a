"""Recordings are grouped into trials by folders and names first, and by dates only if the clocks can be trusted."""

from datetime import datetime, timedelta

import av
import pytest

import kinetrace
from kinetrace.batch import trials

MOVES = ("squat", "jump", "lunge", "walk")


def write_videos(root, starts):
    """Videos of 30 s from cameras that are not phones, at these start times on their own clocks; None for no date."""
    for name, start in starts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with av.open(root / f"{name}.mp4", "w") as file:
            if start is not None:
                file.metadata["creation_time"] = f"{(datetime(2026, 5, 1, 10) + timedelta(seconds=start)).isoformat()}Z"
            stream = file.add_stream("mpeg4", 1, width=16, height=16)
            for _ in range(30):
                file.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")))
            file.mux(stream.encode(None))


def find_groups(root):
    found = trials.find_trials([root], root / "out")
    return {frozenset(view.relative_to(root).with_suffix("").as_posix() for view in trial.sources) for trial in found}


def write_session(root, first, second, ahead, count=4):
    """Two cameras film one trial a minute; the second's clock is `ahead` seconds fast. Returns the true groups."""
    groups = [[name.format(n=n + 1, move=MOVES[n]) for name in (first, second)] for n in range(count)]
    write_videos(
        root, {name: 60 * n + ahead * camera for n, views in enumerate(groups) for camera, name in enumerate(views)}
    )
    return set(map(frozenset, groups))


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
def test_a_wrong_clock_does_not_change_the_groups(tmp_path, names, ahead):
    expected = write_session(tmp_path, *names, ahead)
    assert find_groups(tmp_path) == expected


@pytest.mark.parametrize("names", [("GX01004{n}", "GX01070{n}"), ("anna/GX01004{n}", "ben/GX01070{n}")], ids="+".join)
def test_grouping_by_date_alone_needs_clocks_that_agree(tmp_path, names):
    expected = write_session(tmp_path / "right", *names, 2)
    assert find_groups(tmp_path / "right") == expected
    write_session(tmp_path / "wrong", *names, 50)
    with pytest.raises(kinetrace.InputError, match="clocks seem to differ"):
        find_groups(tmp_path / "wrong")


def test_folders_named_after_people_are_cameras_if_names_and_dates_agree(tmp_path):
    expected = write_session(tmp_path, "anna/{move}", "ben/{move}", 2)
    assert find_groups(tmp_path) == expected


def test_different_names_are_not_paired_by_order(tmp_path):
    write_videos(tmp_path, dict.fromkeys(["cam1/jump", "cam1/squat", "cam2/squat", "cam2/walk"]))
    assert find_groups(tmp_path) == set(map(frozenset, [["cam1/squat", "cam2/squat"], ["cam1/jump"], ["cam2/walk"]]))


def test_one_name_in_two_subfolders_is_two_trials(tmp_path):
    write_videos(tmp_path, {f"cam{n}/{who}/squat": None for n in (1, 2) for who in ("anna", "ben")})
    assert find_groups(tmp_path) == {frozenset(f"cam{n}/{who}/squat" for n in (1, 2)) for who in ("anna", "ben")}
    assert [trial.output for trial in trials.find_trials([tmp_path], tmp_path)] == [
        tmp_path / "anna/squat",
        tmp_path / "ben/squat",
    ]


@pytest.mark.parametrize(
    ("folder", "counts", "is_one_trial"),
    [("day", (41, 313, 977, 520), True), ("trial1", (40, 42, 41, 43), True), ("day", (40, 41, 42, 43), False)],
)
def test_four_cameras_of_which_two_are_an_hour_out_are_not_two_trials(tmp_path, folder, counts, is_one_trial):
    starts = {f"{folder}/GX01{count:04}": start for count, start in zip(counts, (0, 2, 3600, 3601), strict=True)}
    write_videos(tmp_path, starts)
    if is_one_trial:
        assert find_groups(tmp_path) == {frozenset(starts)}
    else:
        with pytest.raises(kinetrace.InputError, match="2 trials, or one on clocks that differ"):
            find_groups(tmp_path)
