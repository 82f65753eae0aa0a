"""Who wears which sensors.

Readings of another try at the same steps run now ahead of the pictures, and now behind.
"""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.core.sensors import Sensor
from kinetrace.core.time_series import frame_period
from kinetrace.rig.imu.assignment import assign_segments
from kinetrace.rig.imu.calibration import OUTLIER_SIGMAS, ImuGroupCalibration, angular_velocities, calibrate_sensors
from kinetrace.rig.imu.reliability import SensorReliability, assess_sensor
from kinetrace.rig.imu.segments import SAMPLE_RATE_HZ, SegmentOrientations
from kinetrace.rig.imu.time_alignment import ImuAlignment, align_at_offset, align_sensors
from kinetrace.rig.imu.wearer import ImuWearer

MIN_DURATION_S = 1.0
_USABLE, _LEAST_SHARE = 0.25, 1 / 3  # a sensor's weight; and the share of those placed that must have it
# The likeness that is asked for: at least; more for what is down-weighted; and more again, over the amount of
# movement, for chance, which does best where it can choose a short overlap of the recordings' ends, or one of many
# stretches of a long recording.
_LEAST_LIKENESS, _IF_DOUBTED, _BY_CHANCE, _IF_PARTIAL, _PER_TRY = 0.3, 0.2, 0.05, 0.6, 0.1
# The median of `Trust.strays` that is allowed; more, over the seconds of all sensors' large movements; and their least.
_STRAY, _IF_BRIEF, _LARGE_MOVES_S = 0.33, 0.3, 3.0
_HANDOVER_S = 0.5  # for which two IDs of one person may overlap


def find_wearers(people: Sequence[BodyFit], sensors: Sequence[Sensor]) -> dict[int, ImuWearer]:
    """By their place among the people; nobody if the sensors match nobody's movement.

    The best match takes the sensors that fit them. What is left may be on someone else, and anyone who is never
    in view together with a sensor's wearer may be the same person under another ID.
    """
    wearers = {
        n: ImuWearer(seen, SegmentOrientations.from_fit(seen))
        for n, seen in enumerate(people)
        if np.ptp(seen.motion.times) >= MIN_DURATION_S
    }
    for clock in dict.fromkeys(sensor.clock for sensor in sensors):
        group = [sensor for sensor in sensors if sensor.clock == clock]
        matches = {
            n: one
            for n, wearer in wearers.items()
            if (one := align_sensors(wearer.camera_segments, group, wearer.occupied_segments))
        }
        first, claims = None, list[tuple[ImuWearer, set[str]]]()
        for n in sorted(matches, key=lambda n: -matches[n].gain):
            wearer, found = wearers[n], matches[n]
            if first is not None:
                busy = {name for other, names in claims if _together(wearer.body_fit, other.body_fit) for name in names}
                if not (free := [sensor for sensor in first.sensors if sensor.name not in busy]):
                    continue
                if abs(found.offset - first.offset) > 1 or len(free) < len(group):
                    found = align_at_offset(wearer.camera_segments, free, first.offset, wearer.occupied_segments)
            if names := _put_on(wearer, found, searched=first is None):
                first = first or found
                for other, _ in claims:
                    if _together(wearer.body_fit, other.body_fit):
                        _take_off(other, names)
                claims.append((wearer, names))
    return {n: wearer for n, wearer in wearers.items() if wearer.calibrations}


def _put_on(wearer: ImuWearer, found: ImuAlignment, searched: bool) -> set[str]:
    """The names of the sensors that fit well. If there are none, the wearer is left as they were.

    Unless the offset was `searched` for, another wearer has borne it out.
    """
    if (guess := assign_segments(found, wearer.occupied_segments)) is None:
        return set()
    calibration = calibrate_sensors(wearer.camera_segments, guess, wearer.body_fit.static_camera)
    trusts = [assess_sensor(calibration, wearer.camera_segments, at) for at in range(len(calibration.sensors))]
    usable = [at for at, trust in enumerate(trusts) if trust.weight >= _USABLE]
    if len(usable) < _LEAST_SHARE * len(trusts):
        return set()
    if not _beyond_chance(wearer.camera_segments, calibration.sensors, trusts, searched):
        return set()
    # A lifter's error grows with a movement too, so one camera must go by the tempo.
    if (
        has_uneven_tempo(calibration, wearer.camera_segments)
        if wearer.camera_segments.monocular
        else _another_try(trusts)
    ):
        return set()
    # With no name to say otherwise, a sensor that is never right is more likely somewhere else than loose.
    kept = [at for at, trust in enumerate(trusts) if calibration.sensors[at].segment or trust.weight >= _USABLE / 2]
    wearer.calibrations.append(calibration.select(kept))
    wearer.ambiguous_offsets.extend([] if found.ambiguous_offset is None else [found.ambiguous_offset - found.offset])
    return {calibration.sensors[at].name for at in usable if trusts[at].likeness >= _LEAST_LIKENESS / 2}


def _beyond_chance(
    limbs: SegmentOrientations, sensors: Sequence[Sensor], trusts: Sequence[SensorReliability], searched: bool
) -> bool:
    usable = [trust for trust in trusts if trust.weight >= _USABLE]
    shorter, longer = sorted([limbs.visible.sum(), SAMPLE_RATE_HZ * max(np.ptp(sensor.times) for sensor in sensors)])
    overlap = min(max(trust.there.sum() for trust in trusts) / shorter, 1)
    least = _LEAST_LIKENESS + _IF_DOUBTED * (1 - np.mean([trust.weight for trust in trusts]))
    excess = sum(trust.moves * (trust.likeness - least) for trust in usable)
    return bool(excess > _BY_CHANCE + _IF_PARTIAL * (1 - overlap) + searched * _PER_TRY * np.log(longer / shorter))


def _another_try(trusts: Sequence[SensorReliability]) -> bool:
    """Whether they recorded the same steps at another time. That error grows with a movement, and noise does not."""
    strays = np.concatenate([trust.strays for trust in trusts if trust.weight >= _USABLE])
    seconds = len(strays) / SAMPLE_RATE_HZ
    return seconds > _LARGE_MOVES_S and bool(np.median(strays) > _STRAY + _IF_BRIEF / seconds)


def _take_off(wearer: ImuWearer, names: set[str]) -> None:
    last = wearer.calibrations[-1]
    wearer.calibrations[-1] = last.select([at for at, sensor in enumerate(last.sensors) if sensor.name not in names])


def _together(first: BodyFit, second: BodyFit) -> bool:
    shared = len(np.intersect1d(first.motion.frames, second.motion.frames))
    return shared * frame_period(first.motion.times) > _HANDOVER_S


_MOMENT = round(0.5 * SAMPLE_RATE_HZ)  # rows
_UNEVEN_S, _SURPRISE = 0.03, 6.5  # the moments' RMS offset, and their mean chi-squared


def has_uneven_tempo(calibration: ImuGroupCalibration, limbs: SegmentOrientations) -> bool:
    """Whether the sensors, all together, ask for another clock offset from one moment to the next."""
    pulls, holds = np.zeros((2, len(limbs.times)))
    for sensor, segment in enumerate(calibration.segments):
        (ours, there, misses), information = calibration.compare(limbs, sensor), limbs.information(segment)
        spin = np.einsum("ti,tij->tj", angular_velocities(ours, there), limbs.rotations[:, segment])
        belief = there / (1 + np.einsum("ti,tij,tj->t", misses, information, misses) / OUTLIER_SIGMAS**2)
        pulls += belief * np.einsum("ti,tij,tj->t", spin, information, misses)
        holds += belief * np.einsum("ti,tij,tj->t", spin, information, spin)
    pulls, holds = (np.add.reduceat(rows, np.arange(0, len(rows), _MOMENT)) for rows in (pulls, holds))
    surprises = pulls[holds > 0] ** 2 / holds[holds > 0]
    return bool(surprises.sum() > max(_UNEVEN_S**2 * holds.sum(), _SURPRISE * len(surprises)))
