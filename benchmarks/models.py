"""Other detectors and pose networks than BlazePose."""

import hashlib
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
from benchmarks import accuracy, clips
from benchmarks.peers import environments, reference_models
from benchmarks.speed import timed
from kinetrace.core.options import NetworkOptions, usable_cores
from kinetrace.media.source import open_source
from kinetrace.models.runtimes.openvino_cpu import native_precision
from kinetrace.pose2d import decoders, loader
from kinetrace.pose2d.estimation import estimate_keypoints
from kinetrace.pose2d.families.top_down import TopDownModel
from kinetrace.pose2d.roi import BoxRoi

_SECONDS, _RATE = 60, 30


def detectors(data: Path) -> Iterator[str]:
    """COCO's keypoint AP, with BlazePose reading each detector's boxes."""
    for detector, quality in (("blazepose", "balanced"), (_yolox(data), "balanced"), ("detr", "best")):
        ap, milliseconds = accuracy.our_coco(data, quality=quality, detector=detector)
        yield f"{Path(detector).name:16} {quality:8} AP {ap:4.1f} ({milliseconds:.0f} ms a photo)"


def rtmlib(data: Path, seconds: int = 15) -> Iterator[str]:
    """Frames a second, whole process, from the same two files. The model's weights are seeded, so flow never helps.

    rtmlib only decodes and infers; we also track, lift and write CSV. The counts of poses show that the crops match.
    """
    files, frames = (_yolox(data), _rtmpose(data)), seconds * _RATE
    clip = clips.looped(data / "videos" / "tai_chi.mp4", (1920, 1080), _RATE, _SECONDS)

    def theirs(backend: str, every: int, most: int) -> tuple[float, int]:
        timing = timed(environments.rtmlib_command("count", backend, *files, every, most, clip))
        read, poses = map(int, timing.printed.split())
        return read / timing.seconds, poses

    def ours(end: float) -> tuple[float, int]:
        with tempfile.TemporaryDirectory() as output:
            command = [Path(sys.executable).with_name("kinetrace"), "run", clip, "-o", output, "--export", "csv"]
            taken = timed([*command, "--detector", files[0], "--model", files[1], "--end", str(end)]).seconds
            capture = kinetrace.load(output)
        return len(capture.views[0].frames) / taken, sum(len(person.keypoints.frames) for person in capture.people)

    ours(0.3)  # fills the caches
    # Less a run of one frame, or the back end that starts soonest would win.
    tenth, backends = frames // 10, ("openvino", "onnxruntime", "opencv")
    trials = {name: (tenth + 1) / theirs(name, 1, tenth + 1)[0] - 1 / theirs(name, 1, 1)[0] for name in backends}
    yield "rtmlib's ms a frame: " + ", ".join(f"{name} {1000 * taken / tenth:.0f}" for name, taken in trials.items())
    fastest, (our_rate, our_poses) = min(trials, key=lambda name: trials[name]), ours(seconds)
    yield f"kinetrace {our_rate:.1f} frames/s ({our_poses} poses)"
    for label, every in (("every frame", 1), ("one frame in eight", 8)):
        rate, poses = theirs(fastest, every, frames)
        yield f"rtmlib on {fastest}, detecting in {label}: {rate:.1f} frames/s ({poses} poses)  {our_rate / rate:.2f}x"
    yield from _component_timings(clip, seconds / 6, *files)


def _component_timings(clip: Path, seconds: float, detector: Path, path: Path) -> Iterator[str]:
    """What each measure is worth."""
    networks = loader.load_backend(NetworkOptions(model=str(path), detector=str(detector)))
    model, frame = networks.model, next(open_source(clip).frames())
    aims = [BoxRoi(frame, networks.finder.detect(frame, 0.3)[0])]

    def milliseconds(work: Callable[[], object], threads: int = 1) -> float:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: work(), range(2 * threads)))
            start = time.perf_counter()
            list(pool.map(lambda _: work(), range(40)))
            return (time.perf_counter() - start) * 25

    alone, together = (milliseconds(lambda: model.estimate(aims), n) for n in (1, usable_cores()))
    yield f"a crop: {alone:.1f} ms on one core, {together:.1f} ms with a stream on each"
    cut = milliseconds(lambda: model.crop(aims[0]))
    whole, look = milliseconds(frame.rgb), milliseconds(lambda: networks.finder.detect(frame, 0.3))
    yield f"cutting it from YUV: {cut:.2f} ms, against {whole:.2f} ms for the frame as RGB; a detection: {look:.1f} ms"
    for label, every in (("where needed", False), ("on every frame", True)):
        start = time.perf_counter()
        found = estimate_keypoints(
            open_source(clip, end=seconds), replace(networks, effort=replace(networks.effort, thorough=every))
        )
        yield f"2D alone, the detector {label}: {len(found.frames) / (time.perf_counter() - start):.1f} frames/s"


def agreement(data: Path) -> Iterator[str]:
    """With rtmlib on 20 photos, in f32, each with its own boxes. A seeded network has no clear peak, so its highest
    bin can leap when one byte of the crop is off by one level; hence the count of equal crops."""
    files = _yolox(data), _rtmpose(data)
    photos = sorted((data / "images2d" / "coco" / "val2017").iterdir())[:20]
    networks = loader.load_backend(NetworkOptions("best", str(files[1]), str(files[0]), flip_test=False))
    frames = [next(open_source(photo).frames()) for photo in photos]
    aims = [[BoxRoi(frame, box) for box in networks.finder.detect(frame, 0.35)] for frame in frames]
    poses = [networks.model.estimate(own) for own in aims]
    # rtmlib cannot hold OpenVINO to f32 on a CPU that has bf16.
    for backend in ["openvino"] * (native_precision() == "f32") + ["onnxruntime"]:
        command = environments.rtmlib_command("photos", backend, *files, 1, 1, *photos)
        answers = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        edges, joints, same, ties = [], [], [], []
        for own, read, theirs in zip(aims, poses, answers, strict=True):
            for box, points, crop in zip(theirs["boxes"], theirs["points"], theirs["crops"], strict=True):
                apart = [np.abs(aim.box[:4] - box).max() for aim in own]
                nearest = int(np.argmin(apart))
                edges.append(apart[nearest])
                joints.append(np.linalg.norm(read[nearest].points - points, axis=1))
                same.append(hashlib.sha256(networks.model.crop(own[nearest])).hexdigest() == crop)
                if joints[-1].max() >= 0.5:
                    ties.append(_score_deficit(networks.model, own[nearest], np.array(points)))
        yield f"rtmlib on {backend}: {len(edges)} boxes to our {sum(map(len, aims))}, within {max(edges):.4f} px"
        for label, rows in (("the same", np.array(same)), ("other", ~np.array(same))):
            if (gaps := np.array(joints)[rows]).size:
                within = f"{(gaps < 0.5).sum()} of {gaps.size} joints within 0.5 px, most {gaps.max():.4f} px"
                yield f"  {rows.sum()} crops of {label} bytes: {within}"
        if ties:
            yield f"  where rtmlib takes another bin, we score it at most {max(ties):.5f} below ours"


def _score_deficit(model: TopDownModel, aim: BoxRoi, points: np.ndarray) -> float:
    """How far below a SimCC model's highest bins those of (J, 2) points score, at most."""
    to_picture = model.to_image(aim)
    bins = np.rint(2 * (points - to_picture[:, 2]) / np.diag(to_picture)).astype(int)
    axes = zip(model.network(model.crop(aim)[None]), bins.T, strict=True)
    return max(float((scores.max(axis=1) - scores[np.arange(len(at)), at]).max()) for (scores,), at in axes)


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
        name: lambda s, f=f: f(noisy(clean, s)) for name, f in decoders.HEATMAP_DECODERS.items() if name != "integral"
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
    path = environments.WORK / "rtmpose-m.onnx"
    if not path.exists():
        reference_models.write_seeded_models(
            environments.WORK, min((data / "images2d" / "coco" / "val2017").iterdir()), [50, 50, 250, 400], [path.stem]
        )
    return path
