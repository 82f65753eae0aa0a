"""A coach scores a pupil who shares the frame with a spotter, a mirror and a tripod: docs/guides/coaches.md."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.media.cutouts import hip_centres, recolour_walker
from support.media.videos import stage, write_video

import kinetrace
from benchmarks.support.app_client import AppClient
from kinetrace.web.app import opened

FRAMES = 50
VIDEOS = ("score-attempt.mp4", "score-reference.mp4")


def tripod():
    image = np.zeros((220, 140, 4), np.uint8)
    for line in ([(70, 30), (70, 110)], *([(70, 110), (x, 205)] for x in (30, 75, 110))):
        cv2.line(image, *line, (30, 30, 30, 255), 5)
    return cv2.rectangle(image, (52, 12), (88, 38), (20, 20, 20, 255), -1)


@pytest.fixture(scope="module")
def studio(tmp_path_factory, cutout):
    """The pupil is slower than the teacher, and smaller than the spotter, who stands still."""
    folder = tmp_path_factory.mktemp("studio")

    def resize(image, scale):
        return cv2.resize(image, None, fx=scale, fy=scale)

    actors = [
        lambda n: (resize(cutout(n)[:, ::-1].copy(), 0.8), 700, 160),
        lambda n: (resize(cutout(n), 1.15), 480, 190),
        lambda _: (resize(recolour_walker(cutout(0)), 1.5), 120, 180),
        lambda _: (tripod(), 300, 200),
    ]
    write_video(folder / "pupil.mp4", stage(actors, FRAMES, (800, 360)), rate=24)
    write_video(folder / "teacher.mp4", stage([lambda n: (resize(cutout(n), 1.4), 200, 180)], FRAMES, (400, 360)))
    return folder


def test_by_command(studio, command):
    done = command("score", "pupil.mp4", "teacher.mp4", cwd=studio)
    out = studio / "out" / "score"
    result, page = json.loads((out / "score.json").read_text()), (out / "score.html").read_text()
    assert done.returncode == 0 and "Person 1 was selected" in done.stdout
    assert result["matches"] and result["score"] > 90 and not result["mirrored"]
    assert result["timing"]["tempo"] == pytest.approx(0.8, abs=0.08) and len(result["parts"]) == 6

    cached = Path(re.search(r"capture of pupil.mp4 is kept for 7 days in (.+)", done.stdout)[1])
    assert {path.name for path in out.glob("[!.]*")} == {"score.html", "score.json", "score.csv", *VIDEOS}
    pupil, reflection, spotter = kinetrace.load(cached).people
    for person, x in ((spotter, 120), (pupil, 480), (reflection, 700)):
        assert len(person.keypoints.frames) >= FRAMES - 2 and np.abs(hip_centres(person)[:, 0] - x).max() < 25
    assert re.findall(r'src="data:image/jpeg[^>]*><b>(\d)', page) == ["1", "2", "3"]
    assert not re.search(r"(src|href)=\"(https?:)?//", page) and (out / "score-reference.mp4").exists()

    # A mirrored walk is the same walk a step later, so the default rubric gives it full marks on either side.
    options = "--person", 2, "--rubric", "dance", "--json", "-o", out
    again = command("score", "pupil.mp4", "teacher.mp4", *options, cwd=studio)
    result = json.loads(again.stdout)
    assert "Tracking" not in again.stderr and (result["person"], result["mirrored"]) == (2, True)
    assert not kinetrace.score(studio / "pupil.mp4", studio / "teacher.mp4", person=3, keep=cached.parent).matches


def test_through_the_app(studio):
    with opened(studio / "app") as running:
        app = AppClient(running.address)
        pupil, teacher = (app.upload(studio / name) for name in ("pupil.mp4", "teacher.mp4"))
        thumbnails = app.result(pupil, "tracking")
        assert [(person["id"], bool(person["portrait"])) for person in thumbnails] == [(1, True), (2, True), (3, True)]
        app.ok("PATCH", f"recordings/{pupil}", {"person": 1, "reference": teacher})
        assert app.wait_for_step(pupil, "score")["score"] > 90
        assert b"teacher.mp4" in app.result(pupil, "score") and app.download(pupil, "score")[:2] == b"PK"
