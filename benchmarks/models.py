"""Other detectors and pose networks than BlazePose."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks import accuracy, clips, makers, peer
from benchmarks.speed import timed
from kinetrace.core.options import usable_cores
from kinetrace.media.source import open_source
from kinetrace.pose2d import brought, decoders
from kinetrace.pose2d.choices import Choices
from kinetrace.pose2d.estimator import estimate
from kinetrace.pose2d.families.top_down import Aim

_SECONDS, _RATE = 60, 30


def detectors(data: Path) -> Iterator[str]:
    """COCO's keypoint AP, with BlazePose reading each detector's boxes."""
    for detector, quality in (("blazepose", "balanced"), (_yolox(data), "balanced"), ("detr", "best")):
        ap, milliseconds = accuracy.our_coco(data, quality=quality, detector=detector)
        yield f"{Path(detector).name:16} {quality:8} AP {ap:4.1f} ({milliseconds:.0f} ms a photo)"


def rtmlib(data: Path) -> Iterator[str]:
    """Poses a second, whole process, from the same two files. The model's weights are seeded, so flow never helps."""
    files = _yolox(data), _rtmpose(data)
    clip = clips.looped(data / "videos" / "tai_chi.mp4", (1920, 1080), _RATE, _SECONDS)

    def theirs(backend: str, every: int, frames: int) -> float:
        timing = timed(peer.rtmlib_command("count", backend, *files, every, frames, clip))
        return int(timing.printed) / timing.seconds

    def ours(*more: str) -> float:
        with tempfile.TemporaryDirectory() as output:
            command = [Path(sys.executable).with_name("kinetrace"), "run", clip, "-o", output, "--export", "csv"]
            seconds = timed([*command, "--detector", files[0], "--model", files[1], *more]).seconds
            return sum(len(person.keypoints.frames) for person in kinetrace.load(output).people) / seconds

    ours("--end", "1")  # fills the caches
    trials = {backend: theirs(backend, 1, 120) for backend in ("openvino", "onnxruntime")}
    fastest = max(trials, key=lambda backend: trials[backend])
    their_rate, our_rate = theirs(fastest, 1, _SECONDS * _RATE), ours()
    yield f"rtmlib on {fastest} {their_rate:.1f}/s  kinetrace {our_rate:.1f}/s  {our_rate / their_rate:.2f}x"
    seldom = theirs(fastest, 8, _SECONDS * _RATE)
    yield f"rtmlib with its detector on one frame in eight {seldom:.1f}/s  {our_rate / seldom:.2f}x"
    yield from _parts(clip, *files)


def _parts(clip: Path, detector: Path, path: Path) -> Iterator[str]:
    """What each measure is worth."""
    networks = brought.load(Choices(model=str(path), detector=str(detector)))
    model, frame = networks.model, next(open_source(clip).frames())
    aims = [Aim(frame, networks.finder.find(frame, 0.3)[0])]

    def milliseconds(work: Callable[[], object], threads: int = 1) -> float:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: work(), range(2 * threads)))
            start = time.perf_counter()
            list(pool.map(lambda _: work(), range(40)))
            return (time.perf_counter() - start) * 25

    alone, together = (milliseconds(lambda: model.read(aims), n) for n in (1, usable_cores()))
    yield f"a crop: {alone:.1f} ms on one core, {together:.1f} ms with a stream on each"
    cut = milliseconds(lambda: frame.crop(model.to_picture(aims[0]), model.size, smooth=False))
    whole, look = milliseconds(frame.rgb), milliseconds(lambda: networks.finder.find(frame, 0.3))
    yield f"cutting it from YUV: {cut:.2f} ms, against {whole:.2f} ms for the frame as RGB; a detection: {look:.1f} ms"
    for label, every in (("where needed", False), ("on every frame", True)):
        start = time.perf_counter()
        found = estimate(open_source(clip, end=10), replace(networks, effort=replace(networks.effort, thorough=every)))
        yield f"2D alone, the detector {label}: {len(found.frames) / (time.perf_counter() - start):.1f} frames/s"


def agreement(data: Path) -> Iterator[str]:
    """With rtmlib on 20 photos, in f32. A seeded network's highest bin leaps at the least change of its crop."""
    files = _yolox(data), _rtmpose(data)
    photos = sorted((data / "images2d" / "coco" / "val2017").iterdir())[:20]
    command = peer.rtmlib_command("photos", "onnxruntime", *files, 1, 1, *photos)
    answers = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    networks = brought.load(Choices("best", str(files[1]), str(files[0]), flip_test=False))
    apart: dict[str, list[float]] = {"boxes' edges": [], "joints, in rtmlib's boxes": [], "joints, in our own": []}
    for photo, theirs in zip(photos, answers, strict=True):
        (frame,) = open_source(photo).frames()
        found = networks.finder.find(frame, 0.3)
        for box, points in zip(np.array(theirs["boxes"]), theirs["points"], strict=True):
            own = found[np.abs(found[:, :4] - box).max(axis=1).argmin()]
            poses = networks.model.read([Aim(frame, np.append(box, 1)), Aim(frame, own)])
            gaps = [np.abs(own[:4] - box), *(np.linalg.norm(pose.points - points, axis=1) for pose in poses)]
            for values, gap in zip(apart.values(), gaps, strict=True):
                values += gap.tolist()
    for name, values in apart.items():
        within = np.mean(np.less(values, 0.5))
        spread = f"median {np.median(values):.4f} px, most {max(values):.4f} px"
        yield f"{name}: {spread}, {within:.1%} of {len(values)} within 0.5"


def decoding(data: Path) -> Iterator[str]:
    """Mean error in cells, on 64 x 48 Gaussians of sigma 2 with known peaks; clean, then with 2 % noise."""
    rng = np.random.default_rng(0)
    truth = rng.uniform(8, (40, 56), (2000, 2))
    offsets = truth[..., None, None] - np.indices((64, 48))[::-1]
    clean = np.exp((offsets**2).sum(axis=1) / -8).astype(np.float32)
    axes = [np.exp((np.arange(8 * n) - 8 * truth[:, [axis]]) ** 2 / -64) for axis, n in enumerate((48, 64))]

    def noisy(values: np.ndarray, noise: float) -> np.ndarray:
        return values + rng.normal(0, noise, values.shape)

    methods = {
        name: lambda s, f=f: f(noisy(clean, s)) for name, f in decoders.OF_HEATMAPS.items() if name != "integral"
    }
    methods["daec, bias 0"] = lambda s: decoders.daec(noisy(clean, s), bias=0)
    methods["offsets"] = lambda s: decoders.with_offsets(noisy(clean, s), noisy(offsets, s))
    methods["simcc"] = lambda s: decoders.simcc(*(noisy(axis, s) for axis in axes))[0] / 8
    for name, method in methods.items():
        errors = (np.linalg.norm(method(noise) - truth, axis=1).mean() for noise in (0, 0.02))
        yield f"{name:13}" + "".join(f"{error:9.4f}" for error in errors)


def _yolox(data: Path) -> Path:
    return data / "models" / "yolox_nano.onnx"


def _rtmpose(data: Path) -> Path:
    path = peer.WORK / "rtmpose-m.onnx"
    if not path.exists():
        makers.seeded(
            peer.WORK, min((data / "images2d" / "coco" / "val2017").iterdir()), [50, 50, 250, 400], [path.stem]
        )
    return path
