import functools
from pathlib import Path

from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.options import NetworkOptions, Progress
from kinetrace.lift.lifter import DEFAULT_WEIGHTS, Lifter
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pose2d import loader


def load_lifter(path: Path | OwnLifter | None) -> Lifter:
    lifter = Lifter(path) if path else _load_shipped_lifter()
    lifter.require_body()
    return lifter


@functools.cache
def _load_shipped_lifter() -> Lifter:
    return Lifter(DEFAULT_WEIGHTS)


_MAX_LOADED_BACKENDS = 4
_loaded_backends: dict[tuple[NetworkOptions, tuple[int, ...]], loader.PoseBackend] = {}


def load_pose_backend(options: CaptureOptions, progress: Progress) -> loader.PoseBackend:
    """Loaded once, and again if a named file has changed."""
    choices = options.networks
    key = choices, (_modified_ns(choices.model), _modified_ns(choices.detector))
    _loaded_backends[key] = (
        _loaded_backends.pop(key) if key in _loaded_backends else loader.load_backend(choices, progress)
    )
    if len(_loaded_backends) > _MAX_LOADED_BACKENDS:
        del _loaded_backends[next(iter(_loaded_backends))]
    return _loaded_backends[key]


def _modified_ns(name: object) -> int:
    try:
        return Path(name).stat().st_mtime_ns if isinstance(name, str) else 0
    except OSError:  # a name, not a file
        return 0
