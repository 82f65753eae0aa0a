import csv
import shutil
from dataclasses import fields, is_dataclass, replace

import av
import cv2
import numpy as np
import pytest
from support.bodies import random_capture
from support.videos import numbered, write_video

import kinetrace
from kinetrace import InputError
from kinetrace.core.skeleton import BLAZEPOSE, BODY
from kinetrace.formats.capture import overlay


def users(capture):
    return kinetrace.Capture(**vars(capture))


def assert_same(first, second):
    assert type(first) is type(second) or isinstance(first, float)
    if is_dataclass(first):
        for field in fields(first):
            assert_same(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    elif isinstance(first, np.ndarray):
        np.testing.assert_array_equal(first, second, strict=True)
    else:
        assert first == second


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, strict=True))


@pytest.mark.parametrize("seed", range(6))
def test_a_capture_comes_back_whole(tmp_path, seed):
    capture = users(random_capture(seed, views=1 + seed % 3, people=seed % 4))
    assert capture.export(tmp_path, []) == [tmp_path / "capture.npz"]
    assert_same(capture, kinetrace.load(tmp_path))
    assert_same(capture, kinetrace.load(str(tmp_path / "capture.npz")))


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_capture_is_refused_or_unharmed(tmp_path, seed):
    rng, capture = np.random.default_rng(seed), users(random_capture(1))
    (path,) = capture.export(tmp_path, [])
    content = np.frombuffer(path.read_bytes(), np.uint8).copy()
    content[-rng.integers(1, 3000 if seed % 2 else len(content), 3)] ^= 0x5A
    path.write_bytes(content[: rng.integers(len(content))] if seed % 5 == 0 else content)
    try:
        assert_same(capture, kinetrace.load(path))
    except InputError as error:
        assert str(path) in str(error)


def test_other_archives_are_refused_with_the_cause(tmp_path):
    path = tmp_path / "capture.npz"
    for arrays, cause in [
        ({"format_version": 2}, "later kinetrace"),
        ({"format_version": 1, "header": np.array([{"a": 1}], object)}, "allow_pickle"),
        ({"weights": np.ones(3)}, "not a whole kinetrace capture"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=cause):
            kinetrace.load(path)


@pytest.mark.parametrize("seed", range(4))
def test_the_tables_hold_every_row_in_order(tmp_path, seed):
    capture = users(random_capture(seed, people=3))
    capture.export(tmp_path, "CSV")
    for name, part, joints, columns, values in [
        ("keypoints2d.csv", "keypoints", BLAZEPOSE.joints, ("x_px", "y_px"), "points"),
        ("joints3d.csv", "motion", BODY.joints, ("x_m", "y_m", "z_m"), "positions"),
    ]:
        rows = table(tmp_path / name)
        assert list(rows[0])[:4] == ["frame", "time_s", "person", f"{joints[0]}_{columns[0]}"]
        keys = [(int(row["frame"]), int(row["person"])) for row in rows]
        assert keys == sorted(set(keys)) and "nan" not in (tmp_path / name).read_text()
        for person in capture.people:
            theirs, expected = [row for row in rows if row["person"] == str(person.id)], getattr(person, part)
            read = [[[float(row[f"{j}_{c}"] or "nan") for c in columns] for j in joints] for row in theirs]
            np.testing.assert_allclose(read, getattr(expected, values), atol=0.006 if part == "keypoints" else 6e-5)
            np.testing.assert_allclose([float(row["time_s"]) for row in theirs], expected.times, atol=1e-6)
    angles = [row for row in table(tmp_path / "angles.csv") if row["person"] == "2"]
    read = [float(row["left_knee_flexion_deg"] or "nan") for row in angles]
    np.testing.assert_allclose(read, capture.people[1].angles["left_knee_flexion"], atol=0.006)
    states = [row["head_state"] for row in rows if row["person"] == "1"]
    assert states == [
        ("unseen", "filled", "measured")[s] for s in capture.people[0].motion.states[:, BODY.index("head")]
    ]


def test_nobody_gives_tables_with_only_a_header(tmp_path):
    users(random_capture(0, people=0)).export(tmp_path)
    assert (tmp_path / "joints3d.csv").read_text().count("\n") == 1


def test_another_captures_files_are_set_aside_and_the_same_ones_kept(tmp_path):
    first = users(random_capture(0))
    first.export(tmp_path, "csv")
    first.export(tmp_path, [])
    (tmp_path / "mine.csv").touch()
    table_before = (tmp_path / "joints3d.csv").read_bytes()
    users(random_capture(1)).export(tmp_path, [])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["capture.npz", "earlier-1", "mine.csv"]
    assert (tmp_path / "earlier-1" / "joints3d.csv").read_bytes() == table_before
    assert_same(first, kinetrace.load(tmp_path / "earlier-1"))


def test_a_failed_export_leaves_the_earlier_result(tmp_path, monkeypatch):
    users(random_capture(0)).export(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(overlay, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        users(random_capture(1)).export(tmp_path, ["csv", "overlay"])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_overlay_is_plain_h264_with_the_skeleton_on_the_person(tmp_path, walking_clip, walking):
    capture = kinetrace.capture(walking_clip, start=0.5)
    capture.export(tmp_path / "a %d [é]", ["overlay"])
    path = shutil.copy(tmp_path / "a %d [é]" / "overlay.mp4", tmp_path)
    with av.open(path) as file:
        assert (file.streams.video[0].codec.name, file.streams.video[0].pix_fmt) == ("h264", "yuv420p")
    content = (tmp_path / "overlay.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    player = cv2.VideoCapture(path)
    assert (player.get(cv2.CAP_PROP_FRAME_COUNT), player.get(cv2.CAP_PROP_FPS)) == (15, pytest.approx(30))
    drawn = player.read()[1][..., ::-1].astype(int)
    x, y = capture.people[0].keypoints.points[0, BLAZEPOSE.indices(("left_hip", "left_knee"))].mean(axis=0).astype(int)
    assert np.abs(drawn[y, x] - (230, 159, 0)).max() < 50
    assert np.median(np.abs(drawn - walking[15])) < 6


def test_the_overlay_takes_odd_sizes_and_keeps_slow_motion_slow(tmp_path):
    source = write_video(tmp_path / "a.mkv", numbered(30, (65, 49)), codec="ffv1", pix_fmt="yuv444p")
    kinetrace.capture(source, fps=240).export(tmp_path, "overlay")
    with av.open(tmp_path / "overlay.mp4") as file:
        np.testing.assert_allclose([frame.time for frame in file.decode()], np.arange(30) / 30, atol=1e-3)


def test_the_overlay_says_when_its_source_has_moved_or_changed_and_never_overwrites_it(tmp_path):
    source = write_video(tmp_path / "overlay.mp4", numbered(3))
    capture = kinetrace.capture(source)
    with pytest.raises(InputError, match="overwrite its own source"):
        capture.export(tmp_path, "overlay")
    with pytest.raises(InputError, match="has moved"):
        replace(capture, views=(replace(capture.views[0], source=str(tmp_path / "b.mp4")),)).export(tmp_path, "overlay")
    write_video(source, numbered(4))
    with pytest.raises(InputError, match="has changed"):
        capture.export(tmp_path / "out", "overlay")
