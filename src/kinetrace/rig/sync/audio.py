"""Clock offsets from the cross-correlation of the videos' audio."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.core.time_series import moving_average
from kinetrace.media.decode.audio import AUDIO_SAMPLE_RATE, read_audio
from kinetrace.media.decode.video import Video
from kinetrace.media.source import FrameSource
from kinetrace.rig.correlation import CrossCorrelator, find_peaks, interpolate_peak
from kinetrace.rig.sync.config import DEFAULT_SYNC, SyncConfig

_WINDOW_SAMPLES, _HOP_SAMPLES = 128, 32
_BAND_START_BINS = np.array([2, 4, 6, 9, 13, 19, 28, 42])
_SILENT_POWER = 1e-9
_FADE_HOPS = 40  # ignored at both ends, where all recordings look alike
_MAD_TO_SIGMA = 1.48


@dataclass(frozen=True)
class AudioOffset:
    """`seconds` are added to a view's times to get the first view's. `confidence` is from 0 to 1."""

    seconds: float
    confidence: float


@dataclass(frozen=True, eq=False)
class _OnsetEnvelope:
    """`changes` is (T, bands) high-passed log power, sampled every `step` seconds of real time from `start`."""

    changes: np.ndarray
    start: float
    step: float


def estimate_audio_offsets(
    sources: Sequence[FrameSource | None], config: SyncConfig = DEFAULT_SYNC
) -> list[AudioOffset | None]:
    """Each source's offset to the first, whose own offset is 0.

    An offset is None if there is no audio, no sound in common, or a beat that fits at several offsets.
    """
    first = _onset_envelope(sources[0])
    others = (_correlate(first, _onset_envelope(source), config) if first else None for source in sources[1:])
    return [AudioOffset(0.0, 1.0), *others]


def _onset_envelope(video: FrameSource | None) -> _OnsetEnvelope | None:
    """Envelopes are compared rather than waveforms, which differ from one place in a room to another."""
    if not isinstance(video, Video):
        return None
    chunks = read_audio(video)
    if (first := next(chunks, None)) is None:
        return None
    powers, pending = [np.zeros((0, len(_BAND_START_BINS)))], np.zeros(0, np.float32)
    for _, samples in itertools.chain([first], chunks):
        pending = np.concatenate([pending, np.nan_to_num(samples)])
        if len(pending) >= _WINDOW_SAMPLES:
            windows = sliding_window_view(pending, _WINDOW_SAMPLES)[::_HOP_SAMPLES]
            spectra = np.abs(np.fft.rfft(windows * np.hanning(_WINDOW_SAMPLES))) ** 2
            powers.append(np.add.reduceat(spectra, _BAND_START_BINS, axis=1))
            pending = pending[len(windows) * _HOP_SAMPLES :]
    power = np.concatenate(powers)
    if len(power) < AUDIO_SAMPLE_RATE / _HOP_SAMPLES / 2 or power.max() < _SILENT_POWER:
        return None
    loudness = np.log(power + 0.05 * np.median(power, axis=0) + 1e-5 * power.max())
    changes = loudness - moving_average(loudness, np.arange(len(loudness)), 8)
    changes[:_FADE_HOPS], changes[-_FADE_HOPS:] = 0, 0
    changes /= changes.std(axis=0) + 1e-9
    return _OnsetEnvelope(
        changes.astype(np.float32), first[0] / video.slowdown, _HOP_SAMPLES / AUDIO_SAMPLE_RATE / video.slowdown
    )


def _correlate(first: _OnsetEnvelope, second: _OnsetEnvelope | None, config: SyncConfig) -> AudioOffset | None:
    if second is None or not np.isclose(first.step, second.step, rtol=0.01):
        return None
    correlator = CrossCorrelator(len(first.changes), len(second.changes))
    correlation = correlator.correlate("b,b->", first.changes, second.changes)
    best, *others = find_peaks(correlation, 2, round(config.audio_echo_s * AUDIO_SAMPLE_RATE / _HOP_SAMPLES))
    second_peak = max(correlation[others[0]] / correlation[best], 0) if others else 1.0
    min_peak = config.audio_min_peak_sigmas * _MAD_TO_SIGMA * np.median(np.abs(correlation))
    if correlation[best] < min_peak or second_peak > config.audio_max_second_peak:
        return None
    lag = float(correlator.lags[0] + interpolate_peak(correlation, best))
    return AudioOffset(first.start - second.start + lag * first.step, float(1 - second_peak**2))
