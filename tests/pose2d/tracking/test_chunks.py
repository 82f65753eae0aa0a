"""A video read in parts, with checkpoints."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support.bodies import project_keypoints, walking_poses
from support.rigs import cameras_around, write_view
from support.videos import number_of, numbered, write_video

import kinetrace
from kinetrace.batch import checkpoints, runner
from kinetrace.body.ik import foot_contacts
from kinetrace.core.capture import Recording
from kinetrace.lift.lifter import lift_in_blocks
from kinetrace.media.chunks import ChunkedVideo
from kinetrace.media.source import open_source
from kinetrace.pipeline import networks, single_view
from kinetrace.pose2d import chunk_reader
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample
from kinetrace.pose2d.tracking.chunks import ChunkResult, join_chunks
from kinetrace.pose2d.tracking.tracklet import Tracklet

PICTURES = numbered(60)


def joined_files(folder):
    halves = (write_video(folder / f"{n}.ts", PICTURES[30 * n : 30 * n + 30]).read_bytes() for n in range(2))
    (folder / "joined.ts").write_bytes(b"".join(halves))
    return folder / "joined.ts"


def photos(folder):
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(folder / f"{number}.png")
    return folder


def cut_short(folder):
    path = write_video(folder / "a.mp4", PICTURES, container={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    return path


UNEVEN = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, 60))
SOURCES = {
    "mp4": lambda folder: write_video(folder / "a.mp4", PICTURES),
    "ts": lambda folder: write_video(folder / "a.ts", PICTURES),
    "open groups": lambda folder: write_video(folder / "a.ts", PICTURES, codec="mpeg2video", max_b_frames=2),
    "mpg": lambda folder: write_video(folder / "a.mpg", PICTURES, codec="mpeg2video", max_b_frames=2),
    "avi": lambda folder: write_video(folder / "a.avi", PICTURES, codec="mpeg4", max_b_frames=2),
    "uneven": lambda folder: write_video(folder / "a.mkv", PICTURES, times=UNEVEN),
    "repeat": lambda folder: write_video(
        folder / "a.mkv", PICTURES, times=np.insert(np.arange(59), 16, 15) / 30, max_b_frames=0
    ),
    "no times": lambda folder: write_video(folder / "a.h264", PICTURES),
    "joined": joined_files,
    "cut short": cut_short,
    "photos": photos,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_spans_in_any_order_hold_every_frame_once_at_its_own_time(kind, tmp_path):
    path, fps, rng = SOURCES[kind](tmp_path), 30 if kind == "photos" else None, np.random.default_rng(1)
    for start, end in ((None, None), (0.25, 1.9)):
        straight = [(number_of(frame), frame.time) for frame in open_source(path, fps, start, end).frames()]
        reel = ChunkedVideo(open_source(path, fps, start, end), seconds=0.4)
        order = rng.permutation(len(reel.ranges)).tolist()
        read = {n: [(number_of(f), f.time) for f in reel.open_chunk(reel.ranges[n]).frames()] for n in order}
        assert len(read) >= 3
        np.testing.assert_allclose([frame for n in sorted(read) for frame in read[n]], straight, atol=1e-6)


def test_a_video_that_cannot_be_sought_is_still_decoded_only_once(tmp_path, monkeypatch):
    video = open_source(joined_files(tmp_path))
    passes, frames = [], video.frames
    monkeypatch.setattr(video, "frames", lambda: passes.append(1) or frames())
    reel = ChunkedVideo(video, seconds=0.4)
    assert sum(len(list(reel.open_chunk(span).frames())) for span in reel.ranges) == 60 and len(passes) == 1


@pytest.mark.parametrize(("rate", "seconds", "spans"), [(30, 70, 1), (60, 70, 1), (10, 200, 1), (30, 200, 4)])
def test_a_minute_or_so_is_not_cut(tmp_path, rate, seconds, spans):
    path = write_video(tmp_path / "a.mkv", np.zeros((rate * seconds, 16, 16, 3), np.uint8), rate, codec="mpeg4")
    assert len(ChunkedVideo(open_source(path)).ranges) == spans


def tracklet(keypoints, rows, first):
    own = keypoints.take(rows)
    places = np.column_stack([own.points.mean(axis=1), own.extents])
    return Tracklet(replace(own, frames=own.frames - own.frames[0] + first), places, np.ones((len(places), 7, 4)))


def test_two_dressed_alike_keep_their_ids_across_a_cut_at_which_both_are_faint(tmp_path):
    times = np.arange(60) / 30
    faint = np.where(abs(np.arange(60) - 30) < 6, 0.35, 0.9)
    pair = [replace(project_keypoints(walking_poses(times), times, place=(x, 5, 0)), scores=faint) for x in (0, 0.4)]
    before = ChunkResult(0, times[:30], tuple(tracklet(one, slice(30), 0) for one in pair))
    after = ChunkResult(
        33, times[30:], tuple(tracklet(one, slice(30, 60), 33) for one in pair[::-1])
    )  # 3 did not decode
    found = join_chunks([before, ChunkResult(), after], open_source(write_video(tmp_path / "a.mp4", PICTURES)))
    assert found.frames.tolist() == list(range(60)) and len(found.keypoints) == 2
    for own, true in zip(sorted(found.keypoints, key=lambda one: one.points[0, 0, 0]), pair, strict=True):
        np.testing.assert_allclose(own.points, true.points, atol=1)


@pytest.mark.parametrize(("shift", "moves_at"), [(0, None), (9, 1.0)])
def test_a_camera_that_is_knocked_between_two_parts_is_noticed(tmp_path, shift, moves_at):
    wall = np.random.default_rng(0).integers(0, 255, (27, 48), np.uint8).repeat(5, 0).repeat(5, 1)
    parts = [
        ChunkResult(
            n,
            np.array([n * 1.0]),
            glimpses=(BackgroundSample(n * 1.0, np.roll(wall, n * shift, 1), np.ones_like(wall)),) * 2,
        )
        for n in range(2)
    ]
    assert join_chunks(parts, open_source(write_video(tmp_path / "a.mp4", PICTURES[:2]))).camera_moves_at == moves_at


class Stopped(BaseException):
    pass


def stop_at(wanted, count=0):
    def progress(stage, done, total):
        if stage == wanted and done >= count:
            raise Stopped

    return progress


@pytest.fixture
def parts_read(monkeypatch):
    places, read = [], chunk_reader.PartReader._read
    monkeypatch.setattr(
        chunk_reader.PartReader, "_read", lambda self, span: places.append(span.place) or read(self, span)
    )
    return places


def test_a_stopped_run_goes_on_from_its_checkpoints_to_the_same_bytes(walking_clip, tmp_path, parts_read):
    def run(folder, **more):
        parts_read.clear()
        return runner.run(walking_clip, tmp_path / folder, **{"export": "csv", "part": 0.5} | more)

    run("unbroken")
    first, second = parts_read
    with pytest.raises(Stopped):
        run("broken", progress=stop_at("Tracking", second + 1))
    (kept,) = (tmp_path / "broken").rglob("*.npz")
    assert np.load(kept, allow_pickle=False)["format_version"] == 1
    shutil.copytree(tmp_path / "broken", tmp_path / "other")

    run("broken")
    assert parts_read == [second]
    contents = [{path.name: path.read_bytes() for path in (tmp_path / one).iterdir()} for one in ("broken", "unbroken")]
    assert contents[0] == contents[1]

    with pytest.raises(Stopped):
        run("other", fps=60, progress=stop_at("Tracking"))
    assert parts_read == [first], "other settings have other checkpoints"
    damaged = tmp_path / "other" / kept.relative_to(tmp_path / "broken")
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert checkpoints.ChunkCheckpoints(damaged.parent).get(first) is None


def test_a_part_ends_early_once_it_is_enough_to_lose(walking_clip, parts_read, monkeypatch):
    (whole,) = kinetrace.capture(walking_clip).people
    monkeypatch.setattr(chunk_reader, "_MOST_POSES", 10)
    (parted,) = kinetrace.capture(walking_clip).people
    assert parts_read == [0, 0, 13, 26]
    assert parted.keypoints.frames.tolist() == list(range(30))
    assert np.nanmedian(np.linalg.norm(parted.keypoints.points - whole.keypoints.points, axis=-1)) < 2


def test_a_long_tracks_fit_is_a_checkpoint_too(tmp_path, monkeypatch):
    source, fits, fit = write_view(tmp_path / "a.csv", cameras_around(1)[0], seconds=1), [], single_view.fit_body
    monkeypatch.setattr(single_view, "fit_body", lambda *given: fits.append(1) or fit(*given))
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


def test_the_speed_of_a_foot_is_as_exact_after_hours():
    times = np.arange(4 * 3600 * 30) / 30
    speeds = foot_contacts.estimate_velocities(np.ones((1, 1, 3)) * (0.5 * times % 7)[:, None, None], times, 0.07)
    assert np.percentile(abs(speeds - 0.5), 95) < 1e-3


def test_a_track_lifted_in_blocks_is_as_it_would_be_whole(monkeypatch):
    times = np.arange(150) / 30
    track = project_keypoints(walking_poses(times), times).take(np.delete(np.arange(150), [50, 51]))
    recording, lift = Recording(np.arange(150), times), networks.load_lifter(None).lift
    whole = lift(track, recording.frames, times)
    monkeypatch.setattr("kinetrace.lift.lifter._BLOCK_ROWS", 49)
    blocks = lift_in_blocks(lift, track, recording)
    assert blocks.frames.tolist() == list(range(150))
    np.testing.assert_array_equal(blocks.poses, whole.poses)
