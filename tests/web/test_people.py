"""The selected person is recognised after tracking again, also in the recordings of earlier releases."""

import hashlib
import json
from dataclasses import replace

import pytest
from support.app_scenes import track_in_another_order, write_pair
from support.rigs import cameras_around

import kinetrace
from benchmarks.support.app_client import AppClient
from kinetrace.web.app import opened
from kinetrace.web.people import match_people


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return write_pair(tmp_path_factory.mktemp("pair") / "pair.csv", cameras_around(2)[0], seconds=1)


def test_people_are_matched_by_their_keypoints_in_shared_footage(pair):
    capture = kinetrace.capture(pair)
    (view,), (first, second) = capture.views, capture.people

    def part(person, id_, rows):
        return replace(person, id=id_, views=(person.keypoints.take(rows),))

    fragments = (part(second, 1, slice(None)), part(first, 2, slice(8)), part(first, 3, slice(8, None)))
    assert match_people(capture, replace(capture, people=fragments)) == {1: 3, 2: 1}
    assert match_people(capture, replace(capture, people=(replace(second, id=1),))) == {2: 1}

    other = replace(view, sha256="another camera")
    both = (replace(first, views=(*first.views, *second.views)), replace(second, views=(*second.views, *first.views)))
    assert match_people(capture, replace(capture, views=(other, view), people=both)) == {1: 2, 2: 1}
    assert match_people(capture, replace(capture, views=(other,))) == {}


def test_a_flipped_recording_keeps_its_person(pair, tmp_path):
    with opened(tmp_path) as running:
        app = AppClient(running.address)
        id_ = app.upload(pair)
        app.result(id_, "tracking")
        app.ok("PATCH", f"recordings/{id_}", {"person": 2, "height": 1.52})
        app.ok("PATCH", f"recordings/{id_}", {"mirrored": True})
        assert b"height of person 2, 1.52 m" in app.result(id_, "report")
    views = [kinetrace.load(folder).views[0] for folder in (tmp_path / id_).glob("tracking-*")]
    assert sorted(view.mirrored for view in views) == [False, True]


def test_a_comparison_stays_with_its_person_in_the_reference(pair, tmp_path, monkeypatch):
    track_in_another_order(monkeypatch, {"fast": [2, 1]})
    with opened(tmp_path) as running:
        app = AppClient(running.address)
        teacher, pupil = app.upload(pair), app.upload(pair)
        app.result(teacher, "tracking")
        app.ok("PATCH", f"recordings/{teacher}", {"person": 2})
        app.ok("PATCH", f"recordings/{pupil}", {"reference": teacher})
        before = app.wait_for_step(pupil, "score")
        app.ok("PATCH", f"recordings/{teacher}", {"person": 1})
        assert before["reference_person"] == 2 and app.wait_for_step(pupil, "score") == before
        app.ok("PATCH", f"recordings/{teacher}", {"quality": "fast"})
        after = app.wait_for_step(pupil, "score")
        assert (after["reference_person"], after["score"]) == (1, pytest.approx(before["score"]))
        assert app.recording(teacher)["settings"]["person"] == 2


def test_the_recordings_of_the_first_release_open_with_their_results(tmp_path):
    """That release's manifests and folder names are written out here, with stand-ins for the results."""

    def write_step(id_, kind, key, files):
        folder = tmp_path / id_ / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
        folder.mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        return folder.name

    keys, (teacher, pupil) = [], ("a" * 12, "b" * 12)
    for created, (id_, reference) in enumerate(((teacher, None), (pupil, teacher))):
        tracked = write_step(
            id_, "tracking", (([f"{id_}.mp4"], "balanced", None),), {"people.json": [{"id": 1}, {"id": 2}]}
        )
        keys.append((tracked, 2, 1.52))
        write_step(id_, "report", (keys[-1],), {"report.html": id_})
        settings = {"quality": "balanced", "fps": None, "person": 2, "height": 1.52, "reference": reference}
        manifest = {"id": id_, "created": created, "touched": 9, "downloads": [], "failures": {}}
        manifest["views"] = [{"name": "IMG.mp4", "stored": f"{id_}.mp4"}]
        manifest["settings"] = settings | {"rubric": "dance", "mirror": None}
        (tmp_path / id_ / "take.json").write_text(json.dumps(manifest))
    files = {"score.json": {"score": 81.5, "full_marks": 100}, "score.html": "score"}
    write_step(pupil, "score", (keys[1], keys[0], "dance", None), files)
    with opened(tmp_path) as running:
        app = AppClient(running.address)
        assert [app.result(id_, "report") for id_ in (teacher, pupil)] == [
            f'"{id_}"'.encode() for id_ in (teacher, pupil)
        ]
        state = app.recording(pupil)
        assert (state["title"], state["steps"]["score"]["text"]) == ("IMG.mp4 (2)", "81.5")
        assert [state["settings"][name] for name in ("person", "reference_person", "height")] == [2, 2, 1.52]
