"""The top view of a multi-camera capture: where the cameras stand, and where each person went."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData, View

_HALF_SIZE = 50  # The SVG's coordinates run from minus this to plus this.
_MAX_PATH_POINTS = 200


@dataclass(frozen=True)
class PlanCamera:
    """One camera. `pose` is its x, y and clockwise degrees in the SVG, or None if it could not be calibrated."""

    name: str
    view: View
    pose: tuple[float, float, float] | None


@dataclass(frozen=True)
class CameraPlan:
    """The contents of the SVG. `paths` maps each person's ID to the `points` attribute of a polyline."""

    cameras: list[PlanCamera]
    paths: dict[int, str]
    units_per_metre: float


def build_camera_plan(capture: CaptureData) -> CameraPlan | None:
    """Lays out the scene with world Y pointing up the page. Returns None unless several cameras were fused."""
    calibrated = {view: view.camera for view in capture.views if view.quality and view.camera}
    if not calibrated:
        return None
    paths = {person.id: person.motion.positions[:, 0, :2] for person in capture.people}
    paths = {id_: path[~np.isnan(path[:, 0])][:: len(path) // _MAX_PATH_POINTS + 1] for id_, path in paths.items()}
    all_points = np.vstack([*(camera.centre[:2] for camera in calibrated.values()), *paths.values()])
    centre = (all_points.min(axis=0) + all_points.max(axis=0)) / 2
    scale = 1.6 * _HALF_SIZE / max(float(np.ptp(all_points, axis=0).max()), 1.0)

    def to_svg(points: np.ndarray) -> np.ndarray:
        return ((points - centre) * [scale, -scale]).round(1)

    cameras = []
    for view in capture.views:
        pose = None
        if camera := calibrated.get(view):
            (x, y), (axis_x, axis_y) = to_svg(camera.centre[:2]).tolist(), camera.rotation[2, :2]
            pose = x, y, round(float(np.degrees(np.arctan2(-axis_y, axis_x))))
        cameras.append(PlanCamera(Path(view.source).name, view, pose))
    polylines = {id_: " ".join(f"{x},{y}" for x, y in to_svg(path).tolist()) for id_, path in paths.items()}
    return CameraPlan(cameras, polylines, round(scale, 2))
