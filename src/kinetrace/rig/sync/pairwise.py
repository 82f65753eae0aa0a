"""Which person of another view is the same as one of this view, and how far apart the two clocks are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.time_series import frame_period
from kinetrace.rig.correlation import interpolate_peak
from kinetrace.rig.sync.audio import AudioOffset
from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.motion_correlation import CorrelationPeak, MotionCorrelation

_PEAKS, _MOST_CANDIDATES = 4, 5
_FAINTLY_ALIKE = 0.25  # the least correlation of a link
_ALIKE, _ALIKE_S = 0.72, 1.2  # a correlation, and an overlap, that need no sharp fit to bear them out
_TELLING = 0.55  # a link's least share of the best one's evidence
_FITS_WELL, _FITS, FITS_POSED = 0.02, 0.024, 0.035  # the most epipolar error, as a share of the body
_TURNED = np.radians(70.0)  # between a calibration's turn from one camera to another, and the lifted poses'
_REACH_S, _ELSEWHERE_S = 0.1, 0.2
_SHARP, _CLEAR = 1.5, 1.25  # how much worse a second's error must be nearby, and at a rival offset, to be sure
# Another try at a movement gains and loses on the first. So does a camera whose frames are uneven, though by less.
_UNEVEN, _UNEVEN_S, _PLAINLY = (
    0.03,
    0.01,
    0.004,
)  # the share of the misfit that this explains; and its size, of the body
_TEMPO_S, _CLOCKS_S = 8.0, 5.0  # over how long that is judged; and how far two phones' dates may differ


@dataclass(frozen=True, eq=False)
class TrackMatch:
    """Attributes:
    offset: seconds to add to the trail's times for the anchor's.
    rival: another offset that fits nearly as well, such as one a stride away.
    """

    trail: LiftedTrack
    offset: float
    confidence: float
    evidence: float
    by_sound: bool = False
    rival: float | None = None


@dataclass(frozen=True, eq=False)
class _OffsetCandidate:
    trail: LiftedTrack
    likeness: CorrelationPeak
    offset: float
    error: float
    sharpness: float

    @property
    def definition(self) -> float:
        """0 to 1: how plainly the geometry fits at this offset and not beside it."""
        return float(np.clip((self.sharpness - 1) * np.sqrt(self.likeness.seconds) / (_SHARP - 1), 0, 1))

    @property
    def is_telling(self) -> bool:
        """Among all offsets, some brief stretches of any two movements are somewhat alike."""
        return self.definition > 0.5 or (self.likeness.correlation > _ALIKE and self.likeness.seconds > _ALIKE_S)

    @property
    def cost(self) -> float:
        """A brief overlap fits well by chance, and has little evidence."""
        return self.error / np.sqrt(self.likeness.evidence * np.sqrt(self.likeness.seconds))


def match_track(
    anchor: LiftedTrack, trails: Sequence[LiftedTrack], posed: bool, heard: AudioOffset | None
) -> TrackMatch | None:
    """None if nobody among `trails` can be the anchor. `heard` is the offset by sound, which comes first."""
    matches = [(trail, MotionCorrelation(anchor, trail)) for trail in trails]
    if heard:
        there = [(trail, likeness) for trail, match in matches for likeness in match.at(heard.seconds)]
        if fitting := _fitting(anchor, there, posed, refine=False):
            best = min(fitting, key=lambda one: one.error / max(one.likeness.correlation, 0.1))
            return TrackMatch(best.trail, heard.seconds, heard.confidence, best.likeness.evidence, True)

    likely = [(trail, likeness) for trail, match in matches for likeness in match.likeliest(_PEAKS)]
    likely = sorted(likely, key=lambda pair: -pair[1].evidence)[: _MOST_CANDIDATES * (1 + posed)]
    fitting = _fitting(anchor, [pair for pair in likely if pair[1].correlation >= _FAINTLY_ALIKE], posed, True)
    if not fitting:
        return None
    fitting = [one for one in fitting if one.likeness.evidence >= _TELLING * fitting[0].likeness.evidence]
    best, *others = sorted(fitting, key=lambda one: one.cost)
    rival = next((one for one in others if abs(one.offset - best.offset) > _ELSEWHERE_S), None)
    clearness = np.clip((rival.cost / best.cost - 1) / (_CLEAR - 1), 0, 1) if rival else 1.0
    confidence = float(clearness * best.definition)
    doubt = rival.offset if rival and clearness < 0.5 else None
    if _another_try(anchor, best.trail, best.offset):
        return None
    return TrackMatch(best.trail, best.offset, confidence, best.likeness.evidence, False, doubt)


def _another_try(anchor: LiftedTrack, trail: LiftedTrack, offset: float) -> bool:
    """A date alone may be wrong, and a slight unevenness may be a camera's, but the two together tell."""
    half = _TEMPO_S / max(EpipolarPair(anchor, trail, False, offset).seconds, _TEMPO_S) / 2
    middle = EpipolarPair(anchor, trail, False, offset, (0.5 - half, 0.5 + half))
    share, seconds = middle.unevenness(offset)
    if share < _UNEVEN or seconds < _UNEVEN_S or not (anchor.moves and trail.moves):
        return False
    ours, theirs = anchor.recorded, trail.recorded
    dated_apart = ours and theirs and max(ours[0] - theirs[1], theirs[0] - ours[1]) > _CLOCKS_S
    return bool(dated_apart or np.sqrt(share) * middle.error(offset) > _PLAINLY)


def turned_otherwise(turn: np.ndarray, first: Camera, second: Camera) -> bool:
    """Whether the lifted poses' (3, 3) turn from the second camera to the first is far from the calibration's.

    With a camera swapped for the one opposite, the keypoints still fit: a mirror image of the person.
    """
    return bool(np.trace(turn @ second.rotation @ first.rotation.T) < 1 + 2 * np.cos(_TURNED))


def _fitting(
    anchor: LiftedTrack, pairs: list[tuple[LiftedTrack, CorrelationPeak]], posed: bool, refine: bool
) -> list[_OffsetCandidate]:
    found = []
    for trail, likeness in pairs:
        offset, sharpness = likeness.offset, 1.0
        given = EpipolarPair(anchor, trail, posed, offset)
        if (posed and turned_otherwise(likeness.turn, anchor.camera, trail.camera)) or given.error(
            offset
        ) > 3 * FITS_POSED:
            continue
        if refine:
            # A calibration's own errors would pass for an offset, so the geometry is fitted even where it is known.
            offset, sharpness = refined(EpipolarPair(anchor, trail, False, offset), offset, step_between(anchor, trail))
        error = max(given.error(offset), 1e-6)
        found.append(_OffsetCandidate(trail, likeness, offset, error, sharpness))
    fitting = [one for one in found if one.error < (FITS_POSED if posed else _FITS)]
    if refine:
        return [one for one in fitting if one.is_telling]
    return [one for one in fitting if posed or one.likeness.correlation >= _FAINTLY_ALIKE]


def fit_as_they_are(first: LiftedTrack, second: LiftedTrack, offset: float) -> bool:
    """Whether posed cameras see one person at this offset, however little they move."""
    return EpipolarPair(first, second, True, offset).error(offset) < _FITS_WELL and not _another_try(
        first, second, offset
    )


def step_between(first: LiftedTrack, second: LiftedTrack) -> float:
    """Seconds between the offsets that are worth trying."""
    return float(np.clip(min(frame_period(first.times), frame_period(second.times)) / 2, 1 / 240, 1 / 60))


def refined(epipolar: EpipolarPair, offset: float, step: float) -> tuple[float, float]:
    """The offset of least error nearby, and how many times greater the error is a little to either side."""
    for spacing in (_REACH_S / 3, step):
        offsets = offset + spacing * np.arange(-3, 4)
        errors = np.array([epipolar.error(one) for one in offsets])
        offset = float(offsets[0] + spacing * interpolate_peak(errors**2, int(errors.argmin())))
    aside = min(epipolar.error(offset + way * _ELSEWHERE_S) for way in (-1, 1))
    return offset, float(np.nan_to_num(aside / max(float(errors.min()), 1e-6), nan=1.0))
