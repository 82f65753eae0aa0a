"""Benchmarks of detectors and pose models other than BlazePose."""

import hashlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks import accuracy
from benchmarks.peers import environments, reference_models
from benchmarks.speed import time_command
from benchmarks.support import timing_clips
from kinetrace.core.options import NetworkOptions, usable_cores
from kinetrace.media.source import open_source
from kinetrace.models.runtimes.openvino_cpu import native_precision
from kinetrace.pose2d import decoders, loader
from kinetrace.pose2d.estimation import estimate_keypoints
from kinetrace.pose2d.families.top_down import TopDownModel
from kinetrace.pose2d.roi import BoxRoi

_SECONDS, _RATE = 60, 30


def detectors(data: Path) -> Iterator[str]:
    """Reports COCO keypoint AP, with BlazePose run in each detector's boxes."""
    for detector, quality in (("blazepose", "balanced"), (_yolox(data), "balanced"), ("detr", "best")):
        ap, milliseconds = accuracy.our_coco(data, quality=quality, detector=detector)
        yield f"{Path(detector).name:16} {quality:8} AP {ap:4.1f} ({milliseconds:.0f} ms a photo)"


def yolo_pose(data: Path) -> Iterator[str]:
    """YOLO11n-pose, which has real weights, in floats and quantised: on photos, and against marker-based angles."""
    floats, quantised = (data / "models" / f"yolo11n-pose{suffix}.onnx" for suffix in ("", "_int8"))
    for model in (floats, quantised):
        yield f"{model.name}: COCO keypoint AP {accuracy.our_coco(data, 'balanced', model=model)[0]:.1f}"
    yield f"{floats.name}: LSP PCK@0.2 {accuracy.our_lsp(data, 'balanced', model=floats)[0]:.1f}"
    for folder in sorted((data / "mono3d" / "opencap_lab").glob("*/")):
        frames, truth = accuracy.read_angle_table(folder / "truth.csv")
        names = [name for name in truth if "ankle" not in name]  # it has no toes
        for model in (floats, None):
            person = kinetrace.capture(next(folder.glob("video.*")), model=model).people[0]
            error = np.mean([np.abs(accuracy.interpolate_angle(person, name, frames) - truth[name]) for name in names])
            yield f"{folder.name}, {model.name if model else 'BlazePose'}: {len(names)} angles, {error:.1f} degrees"


def rtmlib(data: Path, seconds: int = 15) -> Iterator[str]:
    """Compares end-to-end frames/s with rtmlib, using the same two model files.

    The pose model has seeded weights, so optical flow never saves an inference. rtmlib only decodes and runs inference,
    whereas kinetrace also tracks, lifts and writes CSV. The pose counts show that both process the same crops.
    """
    files, frames = (_yolox(data), _rtmpose(data)), seconds * _RATE
    clip = timing_clips.loop_clip(data / "videos" / "tai_chi.mp4", (1920, 1080), _RATE, _SECONDS)

    def time_rtmlib(backend: str, every: int, max_frames: int) -> tuple[float, int]:
        timing = time_command(environments.rtmlib_command("count", backend, *files, every, max_frames, clip))
        read, poses = map(int, timing.stdout.split())
        return read / timing.seconds, poses

    def time_kinetrace(end: float) -> tuple[float, int]:
        with tempfile.TemporaryDirectory() as output:
            command = [Path(sys.executable).with_name("kinetrace"), "run", clip, "-o", output, "--export", "csv"]
            elapsed = time_command([*command, "--detector", files[0], "--model", files[1], "--end", str(end)]).seconds
            capture = kinetrace.load(output)
        return len(capture.views[0].frames) / elapsed, sum(len(person.keypoints.frames) for person in capture.people)

    time_kinetrace(0.3)  # This fills the caches.
    # A one-frame run is subtracted, so that start-up time does not decide the fastest backend.
    tenth, backends = frames // 10, ("openvino", "onnxruntime", "opencv")
    trials = {
        name: (tenth + 1) / time_rtmlib(name, 1, tenth + 1)[0] - 1 / time_rtmlib(name, 1, 1)[0] for name in backends
    }
    yield "rtmlib's ms a frame: " + ", ".join(
        f"{name} {1000 * elapsed / tenth:.0f}" for name, elapsed in trials.items()
    )
    fastest, (our_rate, our_poses) = min(trials, key=lambda name: trials[name]), time_kinetrace(seconds)
    yield f"kinetrace {our_rate:.1f} frames/s ({our_poses} poses)"
    for label, every in (("every frame", 1), ("one frame in eight", 8)):
        rate, poses = time_rtmlib(fastest, every, frames)
        yield f"rtmlib on {fastest}, detecting in {label}: {rate:.1f} frames/s ({poses} poses)  {our_rate / rate:.2f}x"
    yield from _component_timings(clip, seconds / 6, *files)


def _component_timings(clip: Path, seconds: float, detector: Path, path: Path) -> Iterator[str]:
    """Times each component, to show what each optimisation saves."""
    networks = loader.load_backend(NetworkOptions(model=str(path), detector=str(detector)))
    model, frame = networks.model, next(open_source(clip).frames())
    crop_requests = [BoxRoi(frame, networks.box_detector.detect(frame, 0.3)[0])]

    def milliseconds(work: Callable[[], object], threads: int = 1) -> float:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: work(), range(2 * threads)))
            start = time.perf_counter()
            list(pool.map(lambda _: work(), range(40)))
            return (time.perf_counter() - start) * 25

    single_ms, parallel_ms = (milliseconds(lambda: model.estimate(crop_requests), n) for n in (1, usable_cores()))
    yield f"a crop: {single_ms:.1f} ms on one core, {parallel_ms:.1f} ms with a stream on each"
    crop_ms = milliseconds(lambda: model.crop(crop_requests[0]))
    rgb_ms, detection_ms = milliseconds(frame.rgb), milliseconds(lambda: networks.box_detector.detect(frame, 0.3))
    yield f"cropping from YUV: {crop_ms:.2f} ms, against {rgb_ms:.2f} ms for the frame as RGB"
    yield f"a detection: {detection_ms:.1f} ms"
    for label, every in (("where needed", False), ("on every frame", True)):
        start = time.perf_counter()
        found = estimate_keypoints(
            open_source(clip, end=seconds),
            networks.with_config(networks.config.override(box_tracker={"detect_every_frame": every})),
        )
        yield f"2D alone, the detector {label}: {len(found.frames) / (time.perf_counter() - start):.1f} frames/s"


def agreement(data: Path) -> Iterator[str]:
    """Compares boxes and keypoints with rtmlib's on 20 photos, in f32, each tool using its own boxes.

    A seeded network has no clear peak, so a difference of one level in one byte of the crop can move its argmax. The
    crops that are identical are therefore reported separately.
    """
    files = _yolox(data), _rtmpose(data)
    photos = sorted((data / "images2d" / "coco" / "val2017").iterdir())[:20]
    networks = loader.load_backend(NetworkOptions("best", str(files[1]), str(files[0]), flip_test=False))
    frames = [next(open_source(photo).frames()) for photo in photos]
    crop_requests = [[BoxRoi(frame, box) for box in networks.box_detector.detect(frame, 0.35)] for frame in frames]
    poses = [networks.model.estimate(photo_crops) for photo_crops in crop_requests]
    # rtmlib cannot force OpenVINO to use f32 on a CPU that has bf16.
    for backend in ["openvino"] * (native_precision() == "f32") + ["onnxruntime"]:
        command = environments.rtmlib_command("photos", backend, *files, 1, 1, *photos)
        peer_results = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        edges, joints, same, ties = [], [], [], []
        for photo_crops, read, peer in zip(crop_requests, poses, peer_results, strict=True):
            for box, points, crop in zip(peer["boxes"], peer["points"], peer["crops"], strict=True):
                distances = [np.abs(request.box[:4] - box).max() for request in photo_crops]
                nearest = int(np.argmin(distances))
                edges.append(distances[nearest])
                joints.append(np.linalg.norm(read[nearest].points - points, axis=1))
                same.append(hashlib.sha256(networks.model.crop(photo_crops[nearest])).hexdigest() == crop)
                if joints[-1].max() >= 0.5:
                    ties.append(_score_deficit(networks.model, photo_crops[nearest], np.array(points)))
        box_count = sum(map(len, crop_requests))
        yield f"rtmlib on {backend}: {len(edges)} boxes to kinetrace's {box_count}, within {max(edges):.4f} px"
        for label, rows in (("the same", np.array(same)), ("other", ~np.array(same))):
            if (gaps := np.array(joints)[rows]).size:
                within = f"{(gaps < 0.5).sum()} of {gaps.size} joints within 0.5 px, most {gaps.max():.4f} px"
                yield f"  {rows.sum()} crops of {label} bytes: {within}"
        if ties:
            yield f"  where rtmlib picks another bin, its score is at most {max(ties):.5f} below the top"


def _score_deficit(model: TopDownModel, request: BoxRoi, points: np.ndarray) -> float:
    """Returns the largest gap between a SimCC model's top score and its score at the (J, 2) points."""
    to_image = model.to_image(request)
    bins = np.rint(2 * (points - to_image[:, 2]) / np.diag(to_image)).astype(int)
    axes = zip(model.network(model.crop(request)[None]), bins.T, strict=True)
    return max(
        float((scores.max(axis=1) - scores[np.arange(len(indices)), indices]).max()) for (scores,), indices in axes
    )


def decoding(data: Path) -> Iterator[str]:
    """Reports mean errors in cells on 64 x 48 Gaussian heatmaps of sigma 2, clean and with 2 % noise."""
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
