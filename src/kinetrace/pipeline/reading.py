"""From any source to what it shows: keypoints or motion."""

import math
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from kinetrace.core.capture import SourceKind
from kinetrace.core.errors import InputError
from kinetrace.core.files import sha256_of, sha256_of_all
from kinetrace.core.options import Progress, Quality
from kinetrace.core.recording import Recording
from kinetrace.formats import imports
from kinetrace.media.focal import focal_length_px
from kinetrace.media.source import open_source, require_present
from kinetrace.models.runtime import native_precision
from kinetrace.pipeline.options import Options
from kinetrace.pose2d.estimator import estimate
from kinetrace.pose2d.networks import Networks

_networks: dict[Quality, Networks] = {}


@dataclass(frozen=True, eq=False)
class Reading:
    """`focal` is the pixels that the file states for its lens, and `models` the hashes of the networks used."""

    recording: Recording
    kind: SourceKind
    sha256: str
    focal: float | None = None
    models: dict[str, str] = field(default_factory=dict)
    precision: str | None = None


def read(path: Path, options: Options, progress: Progress) -> Reading:
    require_present(path)
    if imports.is_recording(path):
        recording = _trimmed(path, imports.read(path, options.fps), options)
        return Reading(recording, "motion" if recording.motions else "keypoints", _sha256(path))
    media = open_source(path, options.fps, options.start, options.end)
    if options.quality not in _networks:
        _networks[options.quality] = Networks.load(options.quality, progress)
    networks = _networks[options.quality]
    recording = estimate(media, networks, progress)
    focal = focal_length_px(path, media.size)
    return Reading(recording, media.kind, media.sha256(), focal, networks.hashes, native_precision())


def _trimmed(path: Path, recording: Recording, options: Options) -> Recording:
    """Only the frames from --start to --end, and the people who are in them."""

    def wanted(times: np.ndarray) -> np.ndarray:
        return (times >= (options.start or -math.inf) - 1e-6) & (times < (options.end or math.inf) - 1e-6)

    inside = wanted(recording.times)
    if len(inside) and not inside.any():
        span = f"{recording.times[0]:.2f} to {recording.times[-1]:.2f} s"
        raise InputError(f"{path}: there is no frame to read between --start and --end; the file has {span}.")
    keypoints = [k.take(wanted(k.times) & (k.confidence > 0).any(axis=1)) for k in recording.keypoints]
    motions = [m.take(wanted(m.times)) for m in recording.motions]
    kept = [len(k.frames) > 0 for k in keypoints] or [bool(m.states.any()) for m in motions]
    return replace(
        recording,
        frames=recording.frames[inside],
        times=recording.times[inside],
        keypoints=tuple(compress(keypoints, kept)),
        motions=tuple(compress(motions, kept)),
        ids=recording.ids and tuple(compress(recording.ids, kept)),
    )


def _sha256(path: Path) -> str:
    if path.is_file():
        return sha256_of(path)
    return sha256_of_all(sorted(file for file in path.iterdir() if file.is_file()))
