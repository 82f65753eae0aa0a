"""Puts videos in step by what their microphones heard."""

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

_WINDOW, _HOP = 128, 32  # samples
_BANDS = np.array([2, 4, 6, 9, 13, 19, 28, 42])  # the first bin of each
_SILENCE = 1e-9  # power
_FADE = 40  # hops
_ECHO_S = 0.08
_STANDS_OUT, _RIVAL = 7.0, 0.6  # standard deviations over chance, and the share of the peak that a second may reach


@dataclass(frozen=True)
class AudioOffset:
    """`seconds` are added to a view's times to get the first view's. `confidence` is from 0 to 1."""

    seconds: float
    confidence: float


@dataclass(frozen=True, eq=False)
class _OnsetEnvelope:
    """(T, bands) how loudness changes, from `start` at steps of `step` real seconds."""

    changes: np.ndarray
    start: float
    step: float


def estimate_audio_offsets(sources: Sequence[FrameSource | None]) -> list[AudioOffset | None]:
    """The first is 0. None where there is no sound, none in common, or a beat that fits at several offsets."""
    first = _onsets(sources[0])
    return [AudioOffset(0.0, 1.0), *(_offset(first, _onsets(one)) if first else None for one in sources[1:])]


def _onsets(video: FrameSource | None) -> _OnsetEnvelope | None:
    """Loudness is compared and not the waves, which differ from one place in a room to another."""
    if not isinstance(video, Video):
        return None
    pieces = read_audio(video)
    if (first := next(pieces, None)) is None:
        return None
    powers, rest = [np.zeros((0, len(_BANDS)))], np.zeros(0, np.float32)
    for _, samples in itertools.chain([first], pieces):
        rest = np.concatenate([rest, np.nan_to_num(samples)])
        if len(rest) >= _WINDOW:
            windows = sliding_window_view(rest, _WINDOW)[::_HOP]
            powers.append(np.add.reduceat(np.abs(np.fft.rfft(windows * np.hanning(_WINDOW))) ** 2, _BANDS, axis=1))
            rest = rest[len(windows) * _HOP :]
    power = np.concatenate(powers)
    if len(power) < AUDIO_SAMPLE_RATE / _HOP / 2 or power.max() < _SILENCE:
        return None
    loudness = np.log(power + 0.05 * np.median(power, axis=0) + 1e-5 * power.max())
    changes = loudness - moving_average(loudness, np.arange(len(loudness)), 8)
    changes[:_FADE], changes[-_FADE:] = 0, 0  # every recording begins and ends alike
    changes /= changes.std(axis=0) + 1e-9
    return _OnsetEnvelope(
        changes.astype(np.float32), first[0] / video.slowdown, _HOP / AUDIO_SAMPLE_RATE / video.slowdown
    )


def _offset(first: _OnsetEnvelope, other: _OnsetEnvelope | None) -> AudioOffset | None:
    if other is None or not np.isclose(first.step, other.step, rtol=0.01):
        return None
    slide = CrossCorrelator(len(first.changes), len(other.changes))
    match = slide.correlate("b,b->", first.changes, other.changes)
    best, *rivals = find_peaks(match, 2, round(_ECHO_S * AUDIO_SAMPLE_RATE / _HOP))
    rival = max(match[rivals[0]] / match[best], 0) if rivals else 1.0
    if match[best] < _STANDS_OUT * 1.48 * np.median(np.abs(match)) or rival > _RIVAL:
        return None
    return AudioOffset(
        first.start - other.start + float(slide.lags[0] + interpolate_peak(match, best)) * first.step,
        float(1 - rival**2),
    )
