"""Several cameras, as a table and as a plan of the floor."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData, View

_HALF_SIZE = 50  # the plan is twice this wide and high, about its middle
_MAX_PATH_POINTS = 200


@dataclass(frozen=True)
class PlanCamera:
    """One view. `place` is x, y and clockwise degrees on the plan; None if the camera was not found."""

    name: str
    view: View
    place: tuple[float, float, float] | None


@dataclass(frozen=True)
class CameraPlan:
    """`paths` are each person's, by ID, as an SVG list of points. `metre` is the length of one on the plan."""

    stands: list[PlanCamera]
    paths: dict[int, str]
    metre: float


def build_camera_plan(capture: CaptureData) -> CameraPlan | None:
    """Seen from above, with Y up the page. None unless cameras were fused."""
    placed = {view: view.camera for view in capture.views if view.quality and view.camera}
    if not placed:
        return None
    walks = {person.id: person.motion.positions[:, 0, :2] for person in capture.people}
    walks = {id_: walk[~np.isnan(walk[:, 0])][:: len(walk) // _MAX_PATH_POINTS + 1] for id_, walk in walks.items()}
    everything = np.vstack([*(camera.centre[:2] for camera in placed.values()), *walks.values()])
    middle = (everything.min(axis=0) + everything.max(axis=0)) / 2
    metre = 1.6 * _HALF_SIZE / max(float(np.ptp(everything, axis=0).max()), 1.0)

    def on_plan(points: np.ndarray) -> np.ndarray:
        return ((points - middle) * [metre, -metre]).round(1)

    stands = []
    for view in capture.views:
        place = None
        if camera := placed.get(view):
            (x, y), (east, north) = on_plan(camera.centre[:2]).tolist(), camera.rotation[2, :2]
            place = x, y, round(float(np.degrees(np.arctan2(-north, east))))
        stands.append(PlanCamera(Path(view.source).name, view, place))
    paths = {id_: " ".join(f"{x},{y}" for x, y in on_plan(walk).tolist()) for id_, walk in walks.items()}
    return CameraPlan(stands, paths, round(metre, 2))
