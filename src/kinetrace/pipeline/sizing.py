"""Gives a finished capture its true size, with no second pass over the video."""

from dataclasses import replace

from kinetrace.core.capture import Capture, Person, View

_ASSUMED = "Metres assume"  # how the notes of one view and of several both begin


def with_height(capture: Capture, person: Person, height: float) -> Capture:
    """The whole scene, scaled until this person is that tall. Uncalibrated cameras see the same at any scale."""
    factor = height / person.quality["stature_m"]

    def scaled(quality: dict[str, float]) -> dict[str, float]:
        return {name: value * factor if name.endswith(("_m", "_mm")) else value for name, value in quality.items()}

    def moved(view: View) -> View:
        camera = view.camera and replace(view.camera, translation=view.camera.translation * factor)
        return replace(view, camera=camera, quality=scaled(view.quality))

    people = tuple(
        replace(one, motion=one.motion.scaled(factor), quality=scaled(one.quality)) for one in capture.people
    )
    notes = [note for note in capture.notes if not note.startswith(_ASSUMED)]
    return replace(
        capture,
        views=tuple(map(moved, capture.views)),
        people=people,
        settings=capture.settings | {"height": round(people[0].quality["stature_m"], 3)},
        notes=(f"Metres come from the height of person {person.id}, {height:.2f} m.", *notes),
    )
