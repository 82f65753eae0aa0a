"""Worn sensors and heatmap methods, between the cameras' own fit and the people of a capture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinetrace.body.seen import Seen
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.core.options import Progress
from kinetrace.core.sensors import Sensor, Worn
from kinetrace.formats.imu import read_sensors
from kinetrace.pipeline.heatmaps import Footage, real_maps
from kinetrace.pipeline.options import Options, located
from kinetrace.pipeline.sensor_notes import notes_on_unused, notes_on_wearer
from kinetrace.rig.imu.wearers import SHORTEST_S, wearers_among
from kinetrace.rig.maps.methods import Method


@dataclass(frozen=True, eq=False)
class Sensed:
    """By ID, for those whom sensors or a heatmap method changed: their new motion, and what they wear."""

    motions: dict[int, Motion]
    worn: dict[int, tuple[Worn, ...]]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Sensing:
    """What `--imu` and `--fusion` ask for. `path` is None if there are no sensors."""

    options: Options
    path: Path | None
    sensors: list[Sensor]
    notes: list[str]

    @classmethod
    def of(cls, options: Options, sources: Sequence[Path]) -> "Sensing":
        """Reads the sensors, and refuses what can be refused, before any video is worked on."""
        method = Method.named(options.fusion)
        if method.pictorial and len(sources) < 2:
            raise InputError(
                f"--fusion {options.fusion} needs two or more views. Use `kinetrace fuse`, or leave it out."
            )
        if options.imu is None:
            if method.needs_sensors:
                raise InputError(f"--fusion {options.fusion} needs sensors. Give their readings with --imu.")
            return cls(options, None, [], [])
        path = located(options.imu, sources[0])
        sensors, notes = read_sensors(path)
        if all(one.times[-1] - one.times[0] < SHORTEST_S * (1 if one.rate_known else 40) for one in sensors):
            raise InputError(f"{path}: its readings last under {SHORTEST_S:g} s. Give those of the whole take.")
        return cls(options, path, sensors, notes)

    def apply(self, people: Mapping[int, Seen], footage: Mapping[int, Sequence[Footage]], progress: Progress) -> Sensed:
        """Raises InputError if the sensors match nobody."""
        progress("Matching sensors", 0, None)
        ids, method = list(people), Method.named(self.options.fusion)
        wearers = {ids[n]: one for n, one in wearers_among(list(people.values()), self.sensors).items()}
        if self.sensors and not wearers:
            raise InputError(
                f"{self.path}: these sensors do not match the movement of anyone in view, at any clock offset. They "
                "are of another take, or their wearer moves too little, is hardly seen, or is left out by --people. "
                "Give this take's readings, or leave out --imu."
            )
        sensed = Sensed({}, {}, list(self.notes))
        for id_, seen in people.items():
            maps, turned = real_maps(footage[id_], seen.motion.times, self.options), []
            if id_ in wearers:
                progress("Fitting to sensors", len(sensed.motions), len(wearers))
                fit, wearings = wearers[id_].fitting()
                turned, sensed.worn[id_] = [one.orientation for one in wearings], tuple(one.worn for one in wearings)
                sensed.notes.extend(notes_on_wearer(id_, wearings, wearers[id_].rivals))
            if id_ in wearers and method == Method():
                sensed.motions[id_] = seen.placed(fit.finished(turned))
            elif id_ in wearers or method.pictorial:
                own = method if turned else replace(method, orn=None)
                sensed.motions[id_] = seen.placed(own.fitted(seen, turned, maps, progress))
        sensed.notes.extend(notes_on_unused(self.sensors, [one for own in sensed.worn.values() for one in own]))
        return sensed
