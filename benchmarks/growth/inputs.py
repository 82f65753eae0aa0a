"""Inputs of any size for the suite `growth`. Each is made once, and kept."""

import csv
import functools
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

import kinetrace
from benchmarks import clips
from benchmarks.peers.environments import WORK
from benchmarks.support.cmu_clips import fit_person, retime_and_transform
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.camera import Camera
from kinetrace.core.capture import View
from kinetrace.core.sensors import LIMBS
from kinetrace.evaluate.sets3d import cmu, parkour
from kinetrace.evaluate.simulation import imu_scenes, virtual_cameras
from kinetrace.evaluate.simulation.virtual_imus import ImuNoise, simulate_imus
from kinetrace.formats.calibration import write_calibration
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.capture.csv_writer import write_keypoints
from kinetrace.formats.imu import plain
from kinetrace.media.encode.mp4 import write_mp4
from kinetrace.media.source import open_source

HOME = WORK / "growth"
_RATE = 30
_SUBJECT = "86_"  # of CMU's test split: 16 minutes of mixed activities, 78 s of them with orientations
_LATE = (0, 7, 19, 12)  # frames by which each simulated camera starts after the first
_Order = Callable[[list[np.ndarray]], Iterator[np.ndarray]]


def _kept(name: str, make: Callable[[Path], object]) -> Path:
    """A folder that `make` fills, unless it is there."""
    if not (folder := HOME / name).exists():
        HOME.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME) as scratch:
            (draft := Path(scratch, name)).mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def video(data: Path, seconds: int) -> Path:
    """A vault by the athlete on whom nothing was tuned, at its true rate."""
    original = data / "mono3d" / "parkour" / "videos" / "sv03_PKMT.mp4"
    return clips.looped(original, (720, 576), round(parkour.TRUE_FPS), seconds)


def captured(source: Path, earlier: Path | None = None) -> Path:
    """The source's capture. If an `earlier` run's folder holds it, it is copied from there."""

    def make(folder: Path) -> object:
        return (
            shutil.copy(earlier / capture_npz.FILENAME, folder) if earlier else kinetrace.run(source, folder, export="")
        )

    return _kept(f"capture-{source.stem}", make) / capture_npz.FILENAME


def lsp(data: Path, count: int) -> Path:
    """The set, with only the first of its test photos."""

    def make(folder: Path) -> None:
        whole = data / "images2d" / "lsp"
        shutil.copy(whole / "joints.mat", folder)
        (folder / "images").mkdir()
        for photo in [path for path in sorted(whole.glob("images/*.jpg")) if path.stem > "im1000"][:count]:
            shutil.copy(photo, folder / "images")

    return _kept(f"lsp-{count}", make)


def cmu_set(data: Path, seconds: int) -> Path:
    """The set, with an index of the first clips of each split, until they last that long."""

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

    return _kept(f"cmu-{seconds}s", make)


def lengthened(originals: list[Path], seconds: int, rate: int, order: _Order, shrink: int = 1) -> list[Path]:
    """Views of one scene, played in this order. Its pieces are uneven, so only one offset puts the views in step."""

    def make(folder: Path) -> None:
        for original in originals:
            source = open_source(original)
            frames = itertools.islice(source.frames(), 0, None, round(source.rate / rate))
            pictures = [cv2.resize(one.rgb(), None, None, 1 / shrink, 1 / shrink, cv2.INTER_AREA) for one in frames]
            played = itertools.islice(order(pictures), rate * seconds)
            write_mp4(folder / original.name, ((n / rate, picture) for n, picture in enumerate(played)))

    folder = _kept(f"{'-'.join(path.stem for path in originals)}-{order.__name__}-{seconds}s", make)
    return [folder / original.name for original in originals]


def to_and_fro(pictures: list[np.ndarray]) -> Iterator[np.ndarray]:
    """With no cut, at which a person would be lost."""
    yield from pictures
    end = len(pictures)
    for low, high in _pieces(len(pictures)):
        yield from pictures[end - 2 : low : -1] + pictures[low:high]
        end = high


def forwards(pictures: list[np.ndarray]) -> Iterator[np.ndarray]:
    """For views of which one lags: played backwards, it would lead. A black frame marks each cut."""
    yield from pictures
    for low, high in _pieces(len(pictures)):
        yield from [np.zeros_like(pictures[0]), *pictures[low:high]]


def _pieces(count: int) -> Iterator[tuple[int, int]]:
    """From somewhere in the first third of so many frames, to somewhere in the last."""
    rng = np.random.default_rng(0)
    while True:
        yield rng.integers(count // 3), count - rng.integers(count // 3)


@functools.cache
def _subject(data: Path) -> list[cmu.CmuClip]:
    return [clip for clip in cmu.read_clips(data / "mocap", "test") if clip.name.startswith(_SUBJECT)]


def _performance(data: Path, frames: int, full_rate: bool = False) -> cmu.CmuClip:
    """One subject's clips, each starting where the last one ended; and then backwards, if more is needed."""
    parts = [clip for clip in _subject(data) if clip.orientations is not None or not full_rate]
    pieces = [parts[0].positions.astype(float)]
    for clip in parts[1:]:
        pieces.append(clip.positions + (pieces[-1][-1, 0] - clip.positions[0, 0]) * [1, 1, 0])
    positions = np.concatenate(pieces)
    rows = np.pad(np.arange(len(positions)), (0, frames), "reflect")[:frames]
    orientations = np.concatenate([clip.orientations for clip in parts])[rows] if full_rate else None
    return cmu.CmuClip("joined", positions[rows], _RATE, orientations)


def keypoints(data: Path, seconds: int, ids: int = 1) -> Path:
    """From one simulated camera. With several IDs, each has the person for a part of the time."""
    name = f"keypoints-{seconds}s-{ids}"

    def make(folder: Path) -> None:
        truth, rng = _performance(data, _RATE * seconds).positions, np.random.default_rng(seconds)
        seen = _filmed(truth, virtual_cameras.place_camera(truth, rng), rng)
        parts = np.arange(len(truth)) * ids // len(truth)
        write_keypoints(folder / f"{name}.csv", {n + 1: seen.take(parts == n) for n in range(ids)})

    return _kept(name, make) / f"{name}.csv"


def rig(data: Path, seconds: int) -> tuple[list[Path], Path, Path]:
    """The keypoints of four simulated cameras that are not in step; their calibration; and eight sensors' readings."""

    def make(folder: Path) -> None:
        clip, rng = _performance(data, _RATE * seconds, full_rate=True), np.random.default_rng(seconds)
        cameras = dict(zip(names, virtual_cameras.place_rig(clip.positions, len(names), rng), strict=True))
        for (name, camera), late in zip(cameras.items(), _LATE, strict=True):
            write_keypoints(folder / f"{name}.csv", {1: _filmed(clip.positions[late:], camera, rng)})
        write_calibration(folder / "rig.toml", cameras, [0.0] * len(names))
        segments, times = imu_scenes._segment_rotations(clip), np.arange(len(clip.positions)) / _RATE
        strapped = simulate_imus({limb: segments[limb] for limb in LIMBS}, times, rng, ImuNoise())
        plain.write(folder / "imu.csv", strapped.sensors)

    names = [f"cam{n + 1}" for n in range(len(_LATE))]
    folder = _kept(f"rig-{seconds}s", make)
    return [folder / f"{name}.csv" for name in names], folder / "rig.toml", folder / "imu.csv"


def _filmed(truth: np.ndarray, camera: Camera, rng: np.random.Generator) -> kinetrace.Keypoints:
    times, stature = np.arange(len(truth)) / _RATE, estimate_stature(estimate_offsets(truth))
    return virtual_cameras.simulate_keypoints(
        truth, times, camera, stature, rng, virtual_cameras.KeypointNoise(outliers=0.02)
    )


def routine(data: Path, seconds: int, slower: bool = False) -> Path:
    """A folder with a capture and its `person1.bvh`; or with a smaller performer's, at a slower and uneven tempo."""

    def make(folder: Path) -> None:
        positions = _performance(data, _RATE * seconds).positions
        person = fit_person(retime_and_transform(positions, np.random.default_rng(0)) if slower else positions)
        view = View(folder.name, "motion", "", person.motion.frames, person.motion.times, None)
        kinetrace.Capture((view,), (person,)).export(folder, "" if slower else "bvh")

    return _kept(f"{'attempt' if slower else 'reference'}-{seconds}s", make)
