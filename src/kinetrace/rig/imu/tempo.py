"""Readings of another try at the same steps run now ahead of the pictures, and now behind."""

import numpy as np

from kinetrace.rig.imu.calibration import OUTLIER, Calibration, spins
from kinetrace.rig.imu.limbs import RATE, Limbs

_MOMENT = round(0.5 * RATE)  # rows
_UNEVEN_S, _SURPRISE = 0.03, 6.5  # the moments' RMS offset, and their mean chi-squared


def is_uneven(calibration: Calibration, limbs: Limbs) -> bool:
    """Whether the sensors, all together, ask for another clock offset from one moment to the next."""
    pulls, holds = np.zeros((2, len(limbs.times)))
    for sensor, segment in enumerate(calibration.segments):
        (ours, there, misses), information = calibration.against(limbs, sensor), limbs.information(segment)
        spin = np.einsum("ti,tij->tj", spins(ours, there), limbs.rotations[:, segment])
        belief = there / (1 + np.einsum("ti,tij,tj->t", misses, information, misses) / OUTLIER**2)
        pulls += belief * np.einsum("ti,tij,tj->t", spin, information, misses)
        holds += belief * np.einsum("ti,tij,tj->t", spin, information, spin)
    pulls, holds = (np.add.reduceat(rows, np.arange(0, len(rows), _MOMENT)) for rows in (pulls, holds))
    surprises = pulls[holds > 0] ** 2 / holds[holds > 0]
    return bool(surprises.sum() > max(_UNEVEN_S**2 * holds.sum(), _SURPRISE * len(surprises)))
