"""An interrupted run resumes from its checkpoints."""

import shutil

import numpy as np
import pytest
from support.rigs import cameras_around, write_view

from kinetrace.batch import checkpoints, runner
from kinetrace.pipeline import single_view
from kinetrace.pose2d import estimation


class Stopped(BaseException):
    pass


def stop_at(stop_stage, count=0):
    def progress(stage, done, total):
        if stage == stop_stage and done >= count:
            raise Stopped

    return progress


@pytest.fixture
def tracked_offsets(monkeypatch):
    """The offset of each chunk that is tracked, rather than read from a checkpoint."""
    offsets, track_chunk = [], estimation.track_chunk
    monkeypatch.setattr(
        estimation,
        "track_chunk",
        lambda video, part, *rest: offsets.append(part.offset) or track_chunk(video, part, *rest),
    )
    return offsets


def test_an_interrupted_run_resumes_from_its_checkpoints_to_the_same_bytes(walking_clip, tmp_path, tracked_offsets):
    def run(folder, **options):
        tracked_offsets.clear()
        return runner.run(walking_clip, tmp_path / folder, **{"export": "csv", "part": 0.5} | options)

    run("unbroken")
    first, second = tracked_offsets
    with pytest.raises(Stopped):
        run("broken", progress=stop_at("Tracking", second + 1))
    (checkpoint,) = (tmp_path / "broken").rglob("*.npz")
    assert np.load(checkpoint, allow_pickle=False)["format_version"] == 1
    shutil.copytree(tmp_path / "broken", tmp_path / "other")

    run("broken")
    assert tracked_offsets == [second]
    contents = [
        {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in ("broken", "unbroken")
    ]
    assert contents[0] == contents[1]

    with pytest.raises(Stopped):
        run("other", fps=60, progress=stop_at("Tracking"))
    assert tracked_offsets == [first], "other settings have other checkpoints"
    damaged = tmp_path / "other" / checkpoint.relative_to(tmp_path / "broken")
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert checkpoints.ChunkCheckpoints(damaged.parent).get(first) is None


def test_the_body_fit_of_a_long_track_is_checkpointed_too(tmp_path, monkeypatch):
    source, fits, fit = write_view(tmp_path / "a.csv", cameras_around(1)[0], seconds=1), [], single_view.fit_body
    monkeypatch.setattr(single_view, "fit_body", lambda *arguments: fits.append(1) or fit(*arguments))
    monkeypatch.setattr(checkpoints, "_MIN_CACHED_FRAMES", 10)
    runner.run(source, tmp_path / "unbroken", export="")
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(single_view, "assemble_person", lambda *_, **__: stop_at("")("", 0, 0))
        runner.run(source, tmp_path / "broken", export="")
    shutil.copytree(tmp_path / "broken", tmp_path / "taller")
    runner.run(source, tmp_path / "broken", export="")
    assert len(fits) == 2 and len({path.read_bytes() for path in tmp_path.glob("*broken/capture.npz")}) == 1
    (taller,) = runner.run(source, tmp_path / "taller", export="", height=2.0)
    assert len(fits) == 3 and taller.people[0]["stature_m"] == pytest.approx(2)
