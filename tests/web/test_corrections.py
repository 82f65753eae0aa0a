"""Corrections through the app's API: every result follows them, and nothing is tracked again."""

import io
import zipfile

import numpy as np
import pytest
from support.app_scenes import track_in_another_order, write_pair
from support.rigs import cameras_around

import kinetrace
from benchmarks.support.app_client import AppClient
from kinetrace.pipeline import single_view
from kinetrace.web.app import opened

HIDE = {"kind": "hide", "person": 1, "first_frame": 10, "last_frame": 12, "joints": ["left_knee"]}
SPLIT = {"kind": "split", "person": 2, "first_frame": 30}


@pytest.fixture
def client(tmp_path):
    with opened(tmp_path / "app") as app:
        yield AppClient(app.address)


@pytest.fixture
def pair(tmp_path):
    return write_pair(tmp_path / "pair.csv", cameras_around(2)[0])


def add(client, path, name=None):
    client.result(id_ := client.upload(path, name), "report")
    return id_


def send(client, id_, change):
    return client.send(
        "POST", f"recordings/{id_}/edits", {"tracked": client.recording(id_)["tracked"], "change": change}
    )


def correct(client, id_, *changes):
    for change in changes:
        assert send(client, id_, change) == (200, None)


def selection(client, id_):
    recording = client.recording(id_)
    return recording["person_known"], recording["settings"]["person"], recording["settings"]["height"]


def test_the_downloads_follow_an_edit_and_its_undoing_without_tracking_again(client, pair, tmp_path, monkeypatch):
    def angles():
        return zipfile.ZipFile(io.BytesIO(client.download(id_, "csv"))).read("angles.csv")

    id_ = add(client, pair)
    original = angles()
    monkeypatch.setattr(single_view.inputs, "read_recording_file", None)
    correct(client, id_, HIDE)
    assert b"Edited by the user: 1 unseen mark." in client.result(id_, "report")
    (tmp_path / "capture.npz").write_bytes(client.download(id_, "capture"))
    capture = kinetrace.load(tmp_path)
    assert capture.edits == (kinetrace.Edit("hide", 1, 10, 12, ("left_knee",)),)
    assert np.flatnonzero(np.isnan(capture.people[0].angles["left_knee_flexion"])).tolist() == [10, 11, 12]
    edited = angles()
    correct(client, id_, "undo", "undo")
    assert angles() == original != edited
    correct(client, id_, "redo")
    assert angles() == edited
    assert len(list((tmp_path / "app" / id_).glob("corrected-*"))) == 1


def test_the_edits_and_their_undo_survive_a_restart(pair, tmp_path):
    with opened(tmp_path / "app") as app:
        client = AppClient(app.address)
        correct(client, id_ := add(client, pair), SPLIT, HIDE, "undo")
    with opened(tmp_path / "app") as app:
        correct(client := AppClient(app.address), id_, "redo")
        assert b"1 ID split, 1 unseen mark" in client.result(id_, "report")
        assert [person["id"] for person in client.result(id_, "people")] == [1, 2, 3]


def test_a_selection_and_its_height_stay_with_their_person(client, pair):
    correct(client, id_ := add(client, pair), SPLIT)
    client.ok("PATCH", f"recordings/{id_}", {"person": 3})
    client.ok("PATCH", f"recordings/{id_}", {"height": 1.5})
    correct(client, id_, {"kind": "join", "person": 3, "other": 2})
    assert selection(client, id_) == (True, 2, 1.5)
    assert b"height of person 2, 1.50 m" in client.result(id_, "report")


def test_removing_the_first_person_does_not_give_their_height_to_the_next(client, pair):
    client.ok("PATCH", f"recordings/{(id_ := add(client, pair))}", {"height": 1.5})
    correct(client, id_, {"kind": "remove", "person": 1})
    assert "Select a thumbnail" in client.wait_for_step(id_, "report")["failure"]
    assert not client.recording(id_)["person_known"]
    correct(client, id_, "undo")
    assert selection(client, id_) == (True, 1, 1.5)


def test_a_score_follows_the_corrections_of_its_reference(client, pair):
    def score():
        url = client.wait_for_step(pupil, "score")["url"]
        return client.ok("GET", url.replace("score.html", "score.json"))["score"]

    teacher, pupil = add(client, pair, "teacher.csv"), add(client, pair, "pupil.csv")
    client.ok("PATCH", f"recordings/{pupil}", {"reference": teacher})
    assert score() > 95
    correct(client, teacher, {"kind": "exchange", "person": 1, "other": 2})
    assert score() < 90


def test_edits_stay_with_the_tracking_result_that_they_were_made_in(client, pair, monkeypatch):
    track_in_another_order(monkeypatch, {"fast": [2, 1]})
    correct(client, id_ := add(client, pair), {"kind": "exchange", "person": 1, "other": 2})
    client.ok("PATCH", f"recordings/{id_}", {"height": 1.5})
    client.result(id_, "report")
    earlier = client.recording(id_)["tracked"]
    client.ok("PATCH", f"recordings/{id_}", {"quality": "fast"})
    client.result(id_, "tracking")
    report = client.result(id_, "report")
    assert b"Edited by" not in report and b"height of person 1, 1.50 m" in report
    status, content = client.send("POST", f"recordings/{id_}/edits", {"tracked": earlier, "change": HIDE})
    assert status == 400 and "tracked again" in content["detail"]
    client.ok("PATCH", f"recordings/{id_}", {"quality": "balanced"})
    assert b"1 ID change" in client.result(id_, "report")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "join", "person": 1, "other": 2}, "seen together"),
        (HIDE | {"person": 9}, "no person 9"),
        (HIDE | {"first_frame": 10**30}, "not in the frames"),
        (HIDE | {"kind": "move", "points": [[1e9, 0]]}, "outside the picture"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused_and_not_stored(client, pair, change, message):
    status, content = send(client, id_ := add(client, pair), change)
    assert status == 400 and message in content["detail"]
    assert client.recording(id_)["edit_counts"] == {}
