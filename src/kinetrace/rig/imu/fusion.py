"""Refits the people of a capture with their IMUs or with a heatmap method, and reports on the sensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.model.swing_twist import FREE_TWIST_SEGMENTS
from kinetrace.core.motion import Motion
from kinetrace.core.options import Progress
from kinetrace.core.sensors import ImuCalibration, Sensor
from kinetrace.core.text import plural
from kinetrace.core.time_series import frame_period
from kinetrace.rig.imu.association import find_wearers
from kinetrace.rig.imu.out_of_view import fill_out_of_view
from kinetrace.rig.imu.wearer import WornSensor
from kinetrace.rig.maps.methods import HeatmapMethod, HeatmapSource

Timeline = tuple[np.ndarray, np.ndarray]  # (T,) frame numbers and their (T,) seconds


@dataclass(frozen=True, eq=False)
class ImuFusionResult:
    """By person ID: the new motion of everyone who was refitted, and the calibration of each wearer's sensors."""

    motions: dict[int, Motion]
    calibrations: dict[int, tuple[ImuCalibration, ...]]
    notes: list[str]


def fuse_sensors(
    people: Mapping[int, BodyFit],
    sensors: Sequence[Sensor],
    method: HeatmapMethod,
    heatmaps: Mapping[int, HeatmapSource],
    timeline: Timeline,
    progress: Progress,
) -> ImuFusionResult | None:
    """Finds who wears the sensors, and refits those people. Returns None if there are sensors and they match nobody.

    Args:
        people, heatmaps: by person ID. The heatmaps are computed only if `method` needs them.
        method: `HeatmapMethod()` is the default fit, which uses no heatmaps. A pictorial model refits everyone.
        timeline: of the whole capture. Sensors continue their wearer's motion where no camera sees them.
    """
    progress("Matching sensors", 0, None)
    ids = list(people)
    wearers = {ids[index]: wearer for index, wearer in find_wearers(list(people.values()), sensors).items()}
    if sensors and not wearers:
        return None
    result, worn_by_id = ImuFusionResult({}, {}, []), {}
    for id_, body_fit in people.items():
        orientations = []
        if id_ in wearers:
            progress("Fitting to sensors", len(result.motions), len(wearers))
            imu_fit, worn_sensors = wearers[id_].fit()
            worn_by_id[id_] = worn_sensors
            orientations = [worn.orientation for worn in worn_sensors]
            result.calibrations[id_] = tuple(worn.calibration for worn in worn_sensors)
            result.notes.extend(_wearer_notes(id_, worn_sensors, wearers[id_].ambiguous_offsets))
        if id_ in wearers and method == HeatmapMethod():
            result.motions[id_] = body_fit.to_output(imu_fit.finish(orientations))
        elif id_ in wearers or method.pictorial:
            applicable = method if orientations else replace(method, orn=None)
            result.motions[id_] = body_fit.to_output(applicable.fit(body_fit, orientations, heatmaps[id_], progress))
    for id_ in worn_by_id:
        _continue_out_of_view(result, id_, worn_by_id, timeline)

    used = {calibration.name for calibrations in result.calibrations.values() for calibration in calibrations}
    if unused := ", ".join(sensor.name for sensor in sensors if sensor.name not in used):
        result.notes.append(f"These sensors do not match the movement of any limb in view, and are not used: {unused}.")
    return result


def _continue_out_of_view(
    result: ImuFusionResult, id_: int, worn_by_id: Mapping[int, Sequence[WornSensor]], timeline: Timeline
) -> None:
    """Extends one wearer's motion. Someone who came back with a new ID keeps the frames of that ID."""
    (frames, times), motion, sensors = timeline, result.motions[id_], {worn.sensor for worn in worn_by_id[id_]}
    taken = np.zeros(len(frames), bool)
    for other, worn_sensors in worn_by_id.items():
        if other != id_ and sensors & {worn.sensor for worn in worn_sensors}:
            taken |= np.isin(frames, result.motions[other].frames)
    result.motions[id_] = fill_out_of_view(motion, worn_by_id[id_], frames, times, ~taken)
    if added := len(result.motions[id_].frames) - len(motion.frames):
        result.notes.append(
            f"No camera sees person {id_} in {plural(added, 'frame')}. Their pose there comes from the sensors alone, "
            "and their path is estimated."
        )


def _wearer_notes(id_: int, worn_sensors: Sequence[WornSensor], ambiguous_offsets: Sequence[float]) -> list[str]:
    if not worn_sensors:
        return []
    offsets = ", ".join(dict.fromkeys(f"{worn.calibration.clock_offset:+.3f}" for worn in worn_sensors))
    notes = [f"Person {id_} wears {plural(len(worn_sensors), 'sensor')}, with a clock offset of {offsets} s."]
    notes += [
        f"An offset that differs by {difference:+.2f} s fits the sensors nearly as well, as happens with a repeated "
        "stride. Starting the recording from standing still would resolve this."
        for difference in ambiguous_offsets
    ]
    rates = (f"{1 / frame_period(worn.sensor.times):.0f}" for worn in worn_sensors if not worn.sensor.rate_known)
    if estimated_rates := ", ".join(dict.fromkeys(rates)):
        notes.append(f"The sensors' files state no sample rate. It was estimated as {estimated_rates} Hz.")
    unnamed = [worn.calibration for worn in worn_sensors if not worn.sensor.segment]
    if placements := "; ".join(f"{sensor.name} on the {sensor.segment.replace('_', ' ')}" for sensor in unnamed):
        notes.append(
            f"These sensors were assigned by their movement: {placements}. Name them after their limbs to be sure."
        )
    for worn in worn_sensors:
        notes += _sensor_notes(worn)
    if any(
        worn.orientation.joint in FREE_TWIST_SEGMENTS and worn.orientation.twist_weights.any() for worn in worn_sensors
    ):
        notes.append(
            "Pronation and neck rotation are relative to their usual value in this recording, because cameras cannot "
            "show where their zero is."
        )
    return notes


def _sensor_notes(worn: WornSensor) -> list[str]:
    calibration, notes = worn.calibration, []
    name, segment = calibration.name, calibration.segment.replace("_", " ")
    if worn.sensor.segment and not calibration.named:
        notes.append(f"The sensor {name} moves with the {segment}, despite its name, and is used there.")
    if calibration.error_deg is None:
        notes.append(
            f"The sensor {name} is not used, because no camera sees the {segment} well enough to calibrate it."
        )
    elif calibration.doubted:
        start, end = calibration.doubted
        notes.append(
            f"The sensor {name}, on the {segment}, disagrees with the cameras from {start:.1f} to {end:.1f} s, and is "
            "down-weighted there. It may have slipped."
        )
    return notes
