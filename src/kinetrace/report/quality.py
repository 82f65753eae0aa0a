"""What was assumed, filled, repaired or unseen."""

import math
from dataclasses import dataclass

import numpy as np

from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.motion import State

_MIN_LISTED_FRACTION = 0.2
_MAX_LISTED_JOINTS = 6


@dataclass(frozen=True)
class TimedRepair:
    kind: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class TrackingQuality:
    """Attributes:
    shares: of joints and frames, by the name of each state.
    often: by the name of a state, the joints that are most often in it, and their share of frames.
    """

    shares: dict[str, float]
    often: dict[str, list[tuple[str, float]]]
    repairs: list[TimedRepair]


def summarise_quality(person: Person) -> TrackingQuality:
    motion = person.motion
    if not len(motion.frames):
        return TrackingQuality({"measured": 0, "filled": 0, "unseen": 1}, {}, [])
    by_joint = {state.name.lower(): (motion.states == state).mean(axis=0) for state in reversed(State)}

    def often(shares: np.ndarray) -> list[tuple[str, float]]:
        worst = np.argsort(-shares, kind="stable")[:_MAX_LISTED_JOINTS].tolist()
        return [
            (motion.skeleton.joints[joint], float(shares[joint]))
            for joint in worst
            if shares[joint] >= _MIN_LISTED_FRACTION
        ]

    return TrackingQuality(
        {state: float(shares.mean()) for state, shares in by_joint.items()},
        {state: joints for state in ("filled", "unseen") if (joints := often(by_joint[state]))},
        [
            TimedRepair(one.kind, *np.interp([one.first_frame, one.last_frame], motion.frames, motion.times).tolist())
            for one in person.repairs
        ],
    )


def capture_notes(capture: CaptureData) -> list[str]:
    """The capture's own notes, and what it holds but does not say."""
    lenses = [
        f"With no calibration, the lens is taken to see {_field_of_view(camera.size, camera.matrix[0, 0]):.0f}° across."
        for view in capture.views
        if (camera := view.camera) is not None and camera.assumed
    ]
    one_camera = sum(view.camera is not None for view in capture.views) == 1
    one_camera &= not all(person.sensors for person in capture.people)
    depth = ["Depth from one camera is inferred: angles seen side on are the most exact."] if one_camera else []
    return [*capture.notes, *lenses, *depth] if capture.people else list(capture.notes)


def _field_of_view(size: tuple[int, int], focal: float) -> float:
    return math.degrees(2 * math.atan(size[0] / 2 / focal))
