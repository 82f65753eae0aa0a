"""The report's account of tracking quality, and of the assumptions behind a capture."""

import math
from dataclasses import dataclass

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.motion import State

_MIN_LISTED_FRACTION = 0.2
_MAX_LISTED_JOINTS = 6
_MONOCULAR_NOTE = "With one camera, depth is estimated rather than measured."


@dataclass(frozen=True)
class TimedRepair:
    """A `Repair`, with seconds in place of frame numbers."""

    kind: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class TrackingQuality:
    """How much of a person's motion was observed. Both dictionaries are keyed by the lower-case name of a `State`.

    Attributes:
        state_fractions: the fraction of all joints and frames in each state.
        worst_joints: the joints that are most often filled or unseen, each with its fraction of frames.
    """

    state_fractions: dict[str, float]
    worst_joints: dict[str, list[tuple[str, float]]]
    repairs: list[TimedRepair]


def summarise_quality(person: Person) -> TrackingQuality:
    motion = person.motion
    if not len(motion.frames):
        return TrackingQuality({"measured": 0, "filled": 0, "unseen": 1}, {}, [])
    per_joint = {state.name.lower(): (motion.states == state).mean(axis=0) for state in reversed(State)}

    def worst_joints(fractions: np.ndarray) -> list[tuple[str, float]]:
        worst = np.argsort(-fractions, kind="stable")[:_MAX_LISTED_JOINTS].tolist()
        return [(motion.skeleton.joints[j], float(fractions[j])) for j in worst if fractions[j] >= _MIN_LISTED_FRACTION]

    def seconds(frame: int) -> float:
        return float(np.interp(frame, motion.frames, motion.times))

    return TrackingQuality(
        {state: float(fractions.mean()) for state, fractions in per_joint.items()},
        {state: joints for state in ("filled", "unseen") if (joints := worst_joints(per_joint[state]))},
        [
            TimedRepair(repair.kind, seconds(repair.first_frame), seconds(repair.last_frame))
            for repair in person.repairs
        ],
    )


def capture_notes(capture: CaptureData) -> list[str]:
    """The capture's own notes, followed by general caveats about its cameras."""
    notes = list(capture.notes)
    if not capture.people:
        return notes
    cameras = [view.camera for view in capture.views if view.camera is not None]
    notes += [
        f"The camera is not calibrated, so a horizontal field of view of {_field_of_view_deg(camera):.0f}° is assumed."
        for camera in cameras
        if camera.assumed
    ]
    if len(cameras) == 1 and not all(person.sensors for person in capture.people):
        notes.append(_MONOCULAR_NOTE)
    return notes


def _field_of_view_deg(camera: Camera) -> float:
    return math.degrees(2 * math.atan(camera.size[0] / 2 / camera.matrix[0, 0]))
