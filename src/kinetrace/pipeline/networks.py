"""Loads the 2D networks and the lifter, keeps them loaded for the next input, and says which a method ran."""

import ctypes
import functools
import importlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Unpack

from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.options import NetworkKeywords, NetworkOptions, Progress, lifter_name, no_progress, usable_cores
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.lifter import DEFAULT_WEIGHTS, Lifter
from kinetrace.pipeline.options import METHOD_NOTE_PREFIX, CaptureOptions
from kinetrace.pipeline.result import Capture
from kinetrace.pose2d import loader
from kinetrace.pose2d.backend import PoseBackend
from kinetrace.pose2d.presets import METHODS, find_default_assets

_LATER_MODULES: tuple[str, ...] = ("numpy.fft", "numpy.ma", "scipy")
_LATER_MODULES += ("kinetrace.formats.capture.csv_writer", "kinetrace.analysis.capture_summary")
_MAX_LOADED_BACKENDS = 4
_loaded_backends: dict[tuple[NetworkOptions, tuple[int, ...]], PoseBackend] = {}  # least recently used first
_backends_lock = threading.Lock()


def load_pose_networks(*, progress: Progress = no_progress, **networks: Unpack[NetworkKeywords]) -> PoseBackend:
    """Loads the detector and the pose model, to get the boxes, keypoints or heatmaps of single images.

    The keywords are those of `core.options.NetworkOptions`, as for `capture`.

    Raises:
        InputError: an option cannot be used.
        ModelError: weights are missing and cannot be downloaded.
    """
    return load_pose_backend(CaptureOptions.from_keywords(**networks), progress)


def load_pose_backend(options: CaptureOptions, progress: Progress) -> PoseBackend:
    """Loads the detector and the pose model once, and again only if a file that names one of them has changed."""
    networks = options.networks
    key = networks, (_modified_ns(networks.model), _modified_ns(networks.detector))
    with _backends_lock:
        backend = _loaded_backends.pop(key) if key in _loaded_backends else loader.load_backend(networks, progress)
        _loaded_backends[key] = backend
        if len(_loaded_backends) > _MAX_LOADED_BACKENDS:
            del _loaded_backends[next(iter(_loaded_backends))]
    return backend.for_subjects(options.people) if isinstance(options.people, int) else backend


def load_part_step(options: CaptureOptions, progress: Progress) -> Callable[..., Capture]:
    """The step that adds hands and faces to a capture. Without those options it does nothing, and imports nothing."""
    if not (options.hands or options.face):
        return lambda capture, arrays=None: capture
    from kinetrace.pipeline.parts.adding import add_parts, load_part_networks

    load_part_networks(options.hands, options.face, progress)
    return lambda capture, arrays=None: add_parts(capture, options.hands, options.face, progress, arrays)


def unload_pose_backends() -> None:
    """Also returns freed memory to the system. glibc would keep what the inference threads had allocated."""
    _loaded_backends.clear()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _modified_ns(name: object) -> int:
    try:
        return Path(name).stat().st_mtime_ns if isinstance(name, str) else 0
    except OSError:  # it is a model's name, not a file
        return 0


def load_lifter(path: Path | OwnLifter | None) -> Lifter:
    """The user's lifter, or else the shipped one. Raises InputError if it does not output a whole body."""
    lifter = Lifter(path) if path else _load_shipped_lifter()
    lifter.require_body()
    return lifter


@functools.cache
def _load_shipped_lifter() -> Lifter:
    return Lifter(DEFAULT_WEIGHTS)


def preload_pose_networks(options: CaptureOptions) -> None:
    """Loads the default networks on a spare core while a video is opened. It never downloads them."""

    def load() -> None:
        if find_default_assets(options.networks):
            load_pose_backend(options, no_progress).preload()

    _start_thread(load)


@functools.lru_cache(maxsize=1)
def preload_later_stages(lifter: Lifter | None) -> None:
    """Loads the lifter and the writers while the first video is tracked, since the later stages mostly use one core."""

    def load() -> None:
        for module in _LATER_MODULES:
            importlib.import_module(module)
        if lifter and isinstance(lifter.network, OnnxLifterBackend):
            lifter.network.warm_up()

    _start_thread(load)


def _start_thread(load: Callable[[], None]) -> None:
    def run() -> None:
        with suppress(Exception):  # the pipeline reports the error when it loads the same thing
            load()

    if usable_cores() > 1:
        with suppress(RuntimeError):  # no thread can be started
            threading.Thread(target=run, name="preload").start()


def describe_method(options: CaptureOptions, *, tracks: bool, lifts: bool = False, fuses: bool = False) -> list[str]:
    """A note that says what ran at each stage of the `method`, or no note if there is no method.

    The flags say whether the job ran the 2D networks, lifted one view to 3D, or fused several.
    """
    if options.method is None:
        return []
    patterns = METHODS[options.method].weights

    def describe(option: str, default: str) -> str:
        value = getattr(options, option)
        if value and not lifter_name(value):
            return Path(value).name if isinstance(value, str | Path) else str(value)
        reason = f" (no {patterns[option][0]} is in the models folder)" if option in patterns else ""
        return default + reason

    stages = {}
    if tracks:
        stages["Detector"] = describe("detector", "the default")
        stages["Pose model"] = describe("model", "BlazePose, the default")
    if options.people == "tallest" and (lifts or fuses):
        stages["People"] = "the tallest"
    if lifts:
        stages["Lifter"] = describe("lifter", f"the shipped {options.lifter or 'default'}")
    if fuses and options.fusion == "auto":
        stages["3D"] = "triangulation"
    elif options.fusion != "auto" and (lifts or fuses):
        stages["Heatmaps"] = "the pose model's, where it has them" if tracks else "drawn from the keypoints"
        search = ", with the published search" if options.plain_search else ", with a second search"
        without_imus = "" if options.imu else "; ORN+ and the limbs' directions need --imu"
        stages["Fusion"] = options.fusion + search * ("psm" in options.fusion) + without_imus
    listed = " ".join(f"{stage}: {text}." for stage, text in stages.items()) or "No network ran."
    return [f"{METHOD_NOTE_PREFIX}{options.method}. {listed}"]
