"""What a user should know of their sensors, in words."""

from collections.abc import Sequence

from kinetrace.body.model.swing_twist import FREE_TWIST_SEGMENTS
from kinetrace.core.sensors import ImuCalibration, Sensor
from kinetrace.core.time_series import frame_period
from kinetrace.rig.imu.wearer import WornSensor


def notes_on_wearer(id_: int, wearings: Sequence[WornSensor], rivals: Sequence[float]) -> list[str]:
    """`rivals` are seconds from the offset that was taken to others that fit nearly as well."""
    if not wearings:
        return []
    offsets = ", ".join(dict.fromkeys(f"{one.calibration.clock_offset:+.3f}" for one in wearings))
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
    if found := [
        f"{one.calibration.name} on the {_words(one.calibration.segment)}" for one in wearings if not one.sensor.segment
    ]:
        notes.append(f"Placed by their movement: {'; '.join(found)}. Name them for their limbs to be sure.")
    for one in wearings:
        name, segment = one.calibration.name, _words(one.calibration.segment)
        if one.sensor.segment and not one.calibration.named:
            notes.append(f"The sensor {name} moves as the {segment} does, whatever its name says, and is used there.")
        if one.calibration.error_deg is None:
            notes.append(
                f"The sensor {name} is not used: no camera sees the {segment} well enough to show how it sits."
            )
        elif one.calibration.doubted:
            notes.append(
                f"The sensor {name}, on the {segment}, disagrees with the cameras from {one.calibration.doubted[0]:.1f} to "
                f"{one.calibration.doubted[1]:.1f} s, and is down-weighted there. It may have slipped."
            )
    if any(one.orientation.joint in FREE_TWIST_SEGMENTS and one.orientation.twist_weights.any() for one in wearings):
        notes.append(
            "Pronation and neck rotation count from their usual value in this take: no camera shows their zero."
        )
    return notes


def notes_on_unused(sensors: Sequence[Sensor], worn: Sequence[ImuCalibration]) -> list[str]:
    used = {one.name for one in worn}
    unused = ", ".join(sensor.name for sensor in sensors if sensor.name not in used)
    return [f"These sensors move as no limb in view does, and are not used: {unused}."] if unused else []


def _words(segment: str) -> str:
    return segment.replace("_", " ")
