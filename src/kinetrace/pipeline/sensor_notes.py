"""What a user should know of their sensors, in words."""

from collections.abc import Sequence

from kinetrace.body.twists import LOOSE
from kinetrace.core.sensors import Sensor, Worn
from kinetrace.core.timeline import frame_period
from kinetrace.rig.imu.wearing import Wearing


def notes_on_wearer(id_: int, wearings: Sequence[Wearing], rivals: Sequence[float]) -> list[str]:
    """`rivals` are seconds from the offset that was taken to others that fit nearly as well."""
    if not wearings:
        return []
    offsets = ", ".join(dict.fromkeys(f"{one.worn.clock_offset:+.3f}" for one in wearings))
    notes = [f"Person {id_} wears {len(wearings)} sensor(s), whose clock is offset by {offsets} s."]
    notes += [
        f"An offset {rival:+.2f} s from that fits the sensors nearly as well, as when a stride repeats. "
        "A start from standing would settle it."
        for rival in rivals
    ]
    if rates := dict.fromkeys(
        f"{1 / frame_period(one.sensor.times):.0f}" for one in wearings if not one.sensor.rate_known
    ):
        notes.append(f"The sensors' files state no rate; {', '.join(rates)} Hz fits the movement.")
    if found := [f"{one.worn.name} on the {_words(one.worn.segment)}" for one in wearings if not one.sensor.segment]:
        notes.append(f"Placed by their movement: {'; '.join(found)}. Name them for their limbs to be sure.")
    for one in wearings:
        name, segment = one.worn.name, _words(one.worn.segment)
        if one.sensor.segment and not one.worn.named:
            notes.append(f"The sensor {name} moves as the {segment} does, whatever its name says, and is used there.")
        if one.worn.error_deg is None:
            notes.append(
                f"The sensor {name} is not used: no camera sees the {segment} well enough to show how it sits."
            )
        elif one.worn.doubted:
            notes.append(
                f"The sensor {name}, on the {segment}, disagrees with the cameras from {one.worn.doubted[0]:.1f} to "
                f"{one.worn.doubted[1]:.1f} s, and is down-weighted there. It may have slipped."
            )
    if any(one.orientation.joint in LOOSE and one.orientation.twist.any() for one in wearings):
        notes.append(
            "Pronation and neck rotation count from their usual value in this take: no camera shows their zero."
        )
    return notes


def notes_on_unused(sensors: Sequence[Sensor], worn: Sequence[Worn]) -> list[str]:
    used = {one.name for one in worn}
    unused = ", ".join(sensor.name for sensor in sensors if sensor.name not in used)
    return [f"These sensors move as no limb in view does, and are not used: {unused}."] if unused else []


def _words(segment: str) -> str:
    return segment.replace("_", " ")
