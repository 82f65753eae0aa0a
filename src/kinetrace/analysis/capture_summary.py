"""Summary statistics of a capture and of its people, which become the columns of a batch's `summary.csv`."""

import numpy as np

from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import MAIN_ANGLES
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.time_series import frame_period

_MAX_PEOPLE_WITH_NOTES = 3


def summarise_capture(capture: CaptureData) -> dict[str, float | str | None]:
    """A photo has no duration, and only a multi-camera capture has a reprojection error."""
    times = capture.views[0].times
    errors = [view.quality["error_mm"] for view in capture.views if view.used and "error_mm" in view.quality]
    version = capture.settings.get("version")
    return {
        "duration_s": float(np.ptp(times)) + frame_period(times) if len(times) > 1 else None,
        "frames": len(times),
        "people": len(capture.people),
        "error_mm": _mean(errors),
        **_summarise_cameras(capture.views),
        "version": version if isinstance(version, str) else None,
    }


def _summarise_cameras(views: tuple[View, ...]) -> dict[str, float | None]:
    if len(views) < 2:
        return {}
    used = [view for view in views if view.used]
    confidences = [view.quality["sync_confidence"] for view in used if "sync_confidence" in view.quality]
    excluded = len(views) - len(used)
    return {"cameras": len(used), "cameras_left_out": excluded, "sync_confidence": min(confidences, default=None)}


def summarise_person(person: Person) -> dict[str, float | str | None]:
    """A value is None if it could not be measured, or if the movement does not occur."""
    measures, confidence = measure(person), person.keypoints.confidence
    repetitions, gait = measures.repetitions, measures.gait
    highest_jump = max(measures.jumps, key=lambda jump: jump.height_m or 0, default=None)
    return {
        "person": person.id,
        **person.quality,
        "confidence": float(confidence.mean()) if confidence.size else None,
        "repetitions": len(repetitions),
        "repetition_s": _mean([repetition.duration_s for repetition in repetitions]),
        "steps": gait.step_count if gait else 0,
        "cadence_per_min": gait.cadence_per_min if gait else None,
        "step_length_m": gait.step_length_m if gait else None,
        "stride_length_m": 2 * gait.step_length_m if gait and gait.step_length_m else None,
        "step_contact_s": _mean([step.contact_s for step in gait.steps if step.contact_s]) if gait else None,
        "speed_m_s": gait.speed_m_s if gait else None,
        "jumps": len(measures.jumps),
        "highest_jump_m": highest_jump.height_m if highest_jump else None,
        "jump_contact_s": highest_jump.contact_s if highest_jump else None,
        "falls": len(measures.falls),
        **{f"{name}_range_deg": _range(person.angles[name]) for name in MAIN_ANGLES if person.angles},
    }


def explain_withheld_measures(capture: CaptureData) -> list[str]:
    """The `Measures.notes` of the first few people. The report has those of everyone."""
    people = capture.people
    return [
        f"Person {person.id}: {note}" if len(people) > 1 else note
        for person in people[:_MAX_PEOPLE_WITH_NOTES]
        for note in measure(person).notes
    ]


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _range(degrees: np.ndarray) -> float | None:
    seen = degrees[np.isfinite(degrees)]
    return float(np.ptp(seen)) if len(seen) > 1 else None
