"""Collects one person's derived kinematics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from kinetrace.analysis.kinematics.image_angles import compute_image_angles
from kinetrace.analysis.kinematics.segments import compute_segments
from kinetrace.analysis.kinematics.signals import Signals
from kinetrace.analysis.kinematics.velocities import compute_velocities, default_cutoff_hz
from kinetrace.analysis.measures.estimates import angles_with_sd, is_from_video
from kinetrace.core.api import tables
from kinetrace.core.capture import Person

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Kinematics:
    """The columns of `velocities.csv`, `kinematics.csv` and `angles2d.csv`.

    Attributes:
        velocities, segments: with a row for each row of the person's motion.
        image_angles: for each view, with a row for each row of its keypoints.
        cutoff_hz: the cut-off of the low-pass filter that preceded differentiation, if one did.
    """

    velocities: Signals
    segments: Signals
    image_angles: tuple[Signals, ...]
    cutoff_hz: float | None

    def to_dataframe(self) -> "DataFrame":
        """The columns of `velocities.csv` and `kinematics.csv`, indexed by frame."""
        return tables.join_columns([self.velocities.to_dataframe(), self.segments.to_dataframe()])


_cache: WeakKeyDictionary[Person, Kinematics] = WeakKeyDictionary()  # The measures and several exports need them.


def derive_kinematics(person: Person) -> Kinematics:
    """Computes velocities, the centre of mass, segment inclinations and angles in the image plane."""
    if person not in _cache:
        motion, angles = person.motion, angles_with_sd(person)
        applied = angles.cutoff_hz if angles else None
        cutoff_hz = applied or default_cutoff_hz(motion.times)
        _cache[person] = Kinematics(
            compute_velocities(motion, angles, None if applied else cutoff_hz, is_from_video(person)),
            compute_segments(motion, angles),
            tuple(compute_image_angles(keypoints, applied, motion.cuts) for keypoints in person.views),
            cutoff_hz,
        )
    return _cache[person]
