"""Who wears which sensors."""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.seen import Seen
from kinetrace.core.sensors import Sensor
from kinetrace.core.timeline import frame_period
from kinetrace.rig.imu.calibration import calibrate
from kinetrace.rig.imu.limbs import RATE, Limbs
from kinetrace.rig.imu.matching import Match, match, match_at
from kinetrace.rig.imu.placing import placed
from kinetrace.rig.imu.tempo import is_uneven
from kinetrace.rig.imu.trust import Trust, trust_in
from kinetrace.rig.imu.wearing import Wearer

SHORTEST_S = 1.0
_USABLE, _LEAST_SHARE = 0.25, 1 / 3  # a sensor's weight; and the share of those placed that must have it
# The likeness that is asked for: at least; more for what is down-weighted; and more again, over the amount of
# movement, for chance, which does best where it can choose a short overlap of the recordings' ends, or one of many
# stretches of a long recording.
_LEAST_LIKENESS, _IF_DOUBTED, _BY_CHANCE, _IF_PARTIAL, _PER_TRY = 0.3, 0.2, 0.05, 0.6, 0.1
# The median of `Trust.strays` that is allowed; more, over the seconds of all sensors' large movements; and their least.
_STRAY, _IF_BRIEF, _LARGE_MOVES_S = 0.33, 0.3, 3.0
_HANDOVER_S = 0.5  # for which two IDs of one person may overlap


def wearers_among(people: Sequence[Seen], sensors: Sequence[Sensor]) -> dict[int, Wearer]:
    """By their place among the people; nobody if the sensors match nobody's movement.

    The best match takes the sensors that fit them. What is left may be on someone else, and anyone who is never
    in view together with a sensor's wearer may be the same person under another ID.
    """
    wearers = {
        n: Wearer(seen, Limbs.of(seen)) for n, seen in enumerate(people) if np.ptp(seen.motion.times) >= SHORTEST_S
    }
    for clock in dict.fromkeys(sensor.clock for sensor in sensors):
        group = [sensor for sensor in sensors if sensor.clock == clock]
        matches = {n: one for n, wearer in wearers.items() if (one := match(wearer.limbs, group, wearer.taken))}
        first, claims = None, list[tuple[Wearer, set[str]]]()
        for n in sorted(matches, key=lambda n: -matches[n].gain):
            wearer, found = wearers[n], matches[n]
            if first is not None:
                busy = {name for other, names in claims if _together(wearer.seen, other.seen) for name in names}
                if not (free := [sensor for sensor in first.sensors if sensor.name not in busy]):
                    continue
                if abs(found.offset - first.offset) > 1 or len(free) < len(group):
                    found = match_at(wearer.limbs, free, first.offset, wearer.taken)
            if names := _put_on(wearer, found, searched=first is None):
                first = first or found
                for other, _ in claims:
                    if _together(wearer.seen, other.seen):
                        _take_off(other, names)
                claims.append((wearer, names))
    return {n: wearer for n, wearer in wearers.items() if wearer.calibrations}


def _put_on(wearer: Wearer, found: Match, searched: bool) -> set[str]:
    """The names of the sensors that fit well. If there are none, the wearer is left as they were.

    Unless the offset was `searched` for, another wearer has borne it out.
    """
    if (guess := placed(found, wearer.taken)) is None:
        return set()
    calibration = calibrate(wearer.limbs, guess, wearer.seen.fixed)
    trusts = [trust_in(calibration, wearer.limbs, at) for at in range(len(calibration.sensors))]
    usable = [at for at, trust in enumerate(trusts) if trust.weight >= _USABLE]
    if len(usable) < _LEAST_SHARE * len(trusts):
        return set()
    if not _beyond_chance(wearer.limbs, calibration.sensors, trusts, searched):
        return set()
    # A lifter's error grows with a movement too, so one camera must go by the tempo.
    if is_uneven(calibration, wearer.limbs) if wearer.limbs.lifted else _another_try(trusts):
        return set()
    # With no name to say otherwise, a sensor that is never right is more likely somewhere else than loose.
    kept = [at for at, trust in enumerate(trusts) if calibration.sensors[at].segment or trust.weight >= _USABLE / 2]
    wearer.calibrations.append(calibration.only(kept))
    wearer.rivals.extend([] if found.rival is None else [found.rival - found.offset])
    return {calibration.sensors[at].name for at in usable if trusts[at].likeness >= _LEAST_LIKENESS / 2}


def _beyond_chance(limbs: Limbs, sensors: Sequence[Sensor], trusts: Sequence[Trust], searched: bool) -> bool:
    usable = [trust for trust in trusts if trust.weight >= _USABLE]
    shorter, longer = sorted([limbs.there.sum(), RATE * max(np.ptp(sensor.times) for sensor in sensors)])
    overlap = min(max(trust.there.sum() for trust in trusts) / shorter, 1)
    least = _LEAST_LIKENESS + _IF_DOUBTED * (1 - np.mean([trust.weight for trust in trusts]))
    excess = sum(trust.moves * (trust.likeness - least) for trust in usable)
    return bool(excess > _BY_CHANCE + _IF_PARTIAL * (1 - overlap) + searched * _PER_TRY * np.log(longer / shorter))


def _another_try(trusts: Sequence[Trust]) -> bool:
    """Whether they recorded the same steps at another time. That error grows with a movement, and noise does not."""
    strays = np.concatenate([trust.strays for trust in trusts if trust.weight >= _USABLE])
    seconds = len(strays) / RATE
    return seconds > _LARGE_MOVES_S and bool(np.median(strays) > _STRAY + _IF_BRIEF / seconds)


def _take_off(wearer: Wearer, names: set[str]) -> None:
    last = wearer.calibrations[-1]
    wearer.calibrations[-1] = last.only([at for at, sensor in enumerate(last.sensors) if sensor.name not in names])


def _together(first: Seen, second: Seen) -> bool:
    shared = len(np.intersect1d(first.motion.frames, second.motion.frames))
    return shared * frame_period(first.motion.times) > _HANDOVER_S
