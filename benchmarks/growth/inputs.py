"""Inputs of any size for the suite `growth`. Each is made once and cached on disk."""

import csv
import functools
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import kinetrace
from benchmarks.peers.environments import WORK
from benchmarks.support import timing_clips
from benchmarks.support.cmu_clips import fit_person, retime_and_transform
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.camera import Camera
from kinetrace.core.capture import View
from kinetrace.core.sensors import LIMBS
from kinetrace.evaluate import cmu
from kinetrace.evaluate.sets3d import parkour
from kinetrace.evaluate.simulation import imu_scenes, virtual_cameras
from kinetrace.evaluate.simulation.virtual_imus import ImuNoise, simulate_imus
from kinetrace.formats.calibration import write_calibration
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.capture.csv_writer import write_keypoints
from kinetrace.formats.imu import plain
from kinetrace.media.encode.mp4 import write_mp4
from kinetrace.media.source import open_source

CACHE_FOLDER = WORK / "growth"
_RATE = 30
_SUBJECT = "86_"  # of CMU's test split: 16 minutes of mixed activities, 78 s of them with orientations
_WALK = "05_01"
_START_DELAYS_FRAMES = (0, 7, 19, 12)  # frames by which each simulated camera starts after the first
_Playback = Callable[[list[np.ndarray]], Iterator[np.ndarray]]


def _cached_folder(name: str, make: Callable[[Path], object]) -> Path:
    """Returns the named folder, which `make` fills if it does not exist yet."""
    if not (folder := CACHE_FOLDER / name).exists():
        CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE_FOLDER) as scratch:
            (staging := Path(scratch, name)).mkdir()
            make(staging)
            staging.rename(folder)
    return folder


def video(data: Path, seconds: int) -> Path:
    """A vault by the athlete on whom nothing was tuned, at its true rate."""
    original = data / "mono3d" / "parkour" / "videos" / "sv03_PKMT.mp4"
    return timing_clips.loop_clip(original, (720, 576), round(parkour.TRUE_FPS), seconds)


def hevc_video(data: Path, seconds: int) -> Path:
    """A calm clip in a phone's format, which browsers do not play."""
    return timing_clips.loop_clip(data / "videos" / "bench_press.mp4", (1920, 1080), _RATE, seconds, "libx265")


def stored_capture(source: Path, earlier: Path | None = None) -> Path:
    """The source's capture. If an `earlier` run's folder holds it, it is copied from there."""

    def make(folder: Path) -> object:
        return (
            shutil.copy(earlier / capture_npz.FILENAME, folder) if earlier else kinetrace.run(source, folder, export="")
        )

    return _cached_folder(f"capture-{source.stem}", make) / capture_npz.FILENAME


def lsp(data: Path, count: int) -> Path:
    """A copy of LSP with only its first `count` test photos."""

    def make(folder: Path) -> None:
        dataset = data / "images2d" / "lsp"
        shutil.copy(dataset / "joints.mat", folder)
        (folder / "images").mkdir()
        for photo in [path for path in sorted(dataset.glob("images/*.jpg")) if path.stem > "im1000"][:count]:
            shutil.copy(photo, folder / "images")

    return _cached_folder(f"lsp-{count}", make)


def cmu_set(data: Path, seconds: int) -> Path:
    """The CMU dataset, with an index of only the first `seconds` of each split."""

    def make(folder: Path) -> None:
        (folder / "cmu").symlink_to(data / "mocap" / "cmu")
        rows, frames = cmu.read_index(data / "mocap"), dict.fromkeys(("train", "val", "test"), 0)
        with (folder / "index.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, list(rows[0]))
            table.writeheader()
            for row in rows:
                if frames[row["split"]] < _RATE * seconds:
                    table.writerow(row)
                    frames[row["split"]] += int(row["frames"])

    return _cached_folder(f"cmu-{seconds}s", make)


def lengthen_views(originals: list[Path], seconds: int, rate: int, playback: _Playback, shrink: int = 1) -> list[Path]:
    """Lengthens views of one scene by replaying ranges of uneven length, so that only one offset synchronises them."""

    def make(folder: Path) -> None:
        for original in originals:
            source = open_source(original)
            frames = itertools.islice(source.frames(), 0, None, round(source.rate / rate))
            images = [cv2.resize(frame.rgb(), None, None, 1 / shrink, 1 / shrink, cv2.INTER_AREA) for frame in frames]
            played = itertools.islice(playback(images), rate * seconds)
            write_mp4(folder / original.name, ((n / rate, image) for n, image in enumerate(played)))

    folder = _cached_folder(f"{'-'.join(path.stem for path in originals)}-{playback.__name__}-{seconds}s", make)
    return [folder / original.name for original in originals]


def back_and_forth(images: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Plays forwards and backwards, so that there is no cut at which the tracker would lose the person."""
    yield from images
    end = len(images)
    for low, high in _random_ranges(len(images)):
        yield from images[end - 2 : low : -1] + images[low:high]
        end = high


def forwards(images: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Plays only forwards, because a view that lags would lead if reversed. A black frame marks each cut."""
    yield from images
    for low, high in _random_ranges(len(images)):
        yield from [np.zeros_like(images[0]), *images[low:high]]


def _random_ranges(count: int) -> Iterator[tuple[int, int]]:
    """Yields ranges that start in the first third of `count` frames and end in the last third."""
    rng = np.random.default_rng(0)
    while True:
        yield rng.integers(count // 3), count - rng.integers(count // 3)


@functools.cache
def _subject_clips(data: Path) -> list[cmu.CmuClip]:
    return [clip for clip in cmu.read_clips(data / "mocap", "test") if clip.name.startswith(_SUBJECT)]


def _joined_motion(data: Path, frames: int, full_rate: bool = False) -> cmu.CmuClip:
    """Joins one subject's clips, each starting where the last ended, and reflects them in time if more is needed."""
    parts = [clip for clip in _subject_clips(data) if clip.orientations is not None or not full_rate]
    pieces = [parts[0].positions.astype(float)]
    for clip in parts[1:]:
        pieces.append(clip.positions + (pieces[-1][-1, 0] - clip.positions[0, 0]) * [1, 1, 0])
    positions = np.concatenate(pieces)
    rows = np.pad(np.arange(len(positions)), (0, frames), "reflect")[:frames]
    orientations = np.concatenate([clip.orientations for clip in parts])[rows] if full_rate else None
    return cmu.CmuClip("joined", positions[rows], _RATE, orientations)


def keypoints(data: Path, seconds: int, ids: int = 1) -> Path:
    """A keypoint file from one simulated camera. With several IDs, each covers a part of the time."""
    name = f"keypoints-{seconds}s-{ids}"

    def make(folder: Path) -> None:
        truth, rng = _joined_motion(data, _RATE * seconds).positions, np.random.default_rng(seconds)
        track = _simulate_keypoints(truth, virtual_cameras.place_camera(truth, rng), rng)
        parts = np.arange(len(truth)) * ids // len(truth)
        write_keypoints(folder / f"{name}.csv", {n + 1: track.take(parts == n) for n in range(ids)})

    return _cached_folder(name, make) / f"{name}.csv"


def edited_table(data: Path, seconds: int) -> tuple[Path, Path]:
    """A capture of simulated keypoints, and its table of keypoints with one wrist moved in every tenth frame."""
    capture = stored_capture(keypoints(data, seconds))

    def make(folder: Path) -> None:
        track = kinetrace.load(capture).people[0].keypoints
        points = track.points.copy()
        points[::10, track.skeleton.index("left_wrist")] += 30
        write_keypoints(folder / "keypoints2d.csv", {1: replace(track, points=points)})

    return capture, _cached_folder(f"edited-{seconds}s", make) / "keypoints2d.csv"


def walks(data: Path, seconds: int) -> Path:
    """A capture of a real walk that is repeated, each time from where it ended."""

    def make(folder: Path) -> None:
        walk = next(clip for clip in cmu.read_clips(data / "mocap", "test") if clip.name == _WALK).positions
        travel, frames = (walk[-1, 0] - walk[0, 0]) * [1, 1, 0], _RATE * seconds
        _write_capture(np.concatenate([walk + n * travel for n in range(frames // len(walk) + 1)])[:frames], folder, "")

    return _cached_folder(f"walks-{seconds}s", make) / capture_npz.FILENAME


def walk_file(data: Path, seconds: int) -> Path:
    """The motion of `walks`, as a TRC file."""
    capture = kinetrace.load(walks(data, seconds))
    return _cached_folder(f"walk-file-{seconds}s", lambda folder: capture.export(folder, "trc")) / "person1.trc"


def rig(data: Path, seconds: int) -> tuple[list[Path], Path, Path]:
    """The keypoint files of four unsynchronised simulated cameras, their calibration, and eight IMUs' readings."""

    def make(folder: Path) -> None:
        clip, rng = _joined_motion(data, _RATE * seconds, full_rate=True), np.random.default_rng(seconds)
        cameras = dict(zip(names, virtual_cameras.place_rig(clip.positions, len(names), rng), strict=True))
        for (name, camera), delay in zip(cameras.items(), _START_DELAYS_FRAMES, strict=True):
            write_keypoints(folder / f"{name}.csv", {1: _simulate_keypoints(clip.positions[delay:], camera, rng)})
        write_calibration(folder / "rig.toml", cameras, [0.0] * len(names))
        segments, times = imu_scenes.segment_rotations(clip), np.arange(len(clip.positions)) / _RATE
        imus = simulate_imus({limb: segments[limb] for limb in LIMBS}, times, rng, ImuNoise())
        plain.write(folder / "imu.csv", imus.sensors)

    names = [f"cam{n + 1}" for n in range(len(_START_DELAYS_FRAMES))]
    folder = _cached_folder(f"rig-{seconds}s", make)
    return [folder / f"{name}.csv" for name in names], folder / "rig.toml", folder / "imu.csv"


def _simulate_keypoints(truth: np.ndarray, camera: Camera, rng: np.random.Generator) -> kinetrace.Keypoints:
    times, stature = np.arange(len(truth)) / _RATE, estimate_stature(estimate_offsets(truth))
    return virtual_cameras.simulate_keypoints(
        truth, times, camera, stature, rng, virtual_cameras.KeypointNoise(outliers=0.02)
    )


def routine(data: Path, seconds: int, slower: bool = False) -> Path:
    """A folder with a capture and its `person1.bvh`. With `slower`, of a smaller performer at an uneven tempo."""

    def make(folder: Path) -> None:
        positions = _joined_motion(data, _RATE * seconds).positions
        positions = retime_and_transform(positions, np.random.default_rng(0)) if slower else positions
        _write_capture(positions, folder, "" if slower else "bvh")

    return _cached_folder(f"{'attempt' if slower else 'reference'}-{seconds}s", make)


def _write_capture(positions: np.ndarray, folder: Path, formats: str) -> None:
    person = fit_person(positions)
    view = View(folder.name, "motion", "", person.motion.frames, person.motion.times, None)
    kinetrace.Capture((view,), (person,)).export(folder, formats)
