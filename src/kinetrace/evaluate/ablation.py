"""GeoFuse++'s ablation, with our own methods beside it: each way of fusing, on the same frames of the same takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.seen import Seen
from kinetrace.core.camera import Camera
from kinetrace.core.motion import Motion
from kinetrace.core.sensors import Sensor
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.metrics3d import aligned_joint_errors, joint_errors, on_every_frame
from kinetrace.evaluate.result import Table
from kinetrace.rig.imu.wearers import wearers_among
from kinetrace.rig.maps.instants import Instant, Instants
from kinetrace.rig.maps.methods import ORNS, PICTORIALS, Method, RealMaps, on_all_cores
from kinetrace.rig.maps.orn import Orn
from kinetrace.rig.maps.pictorial import Pictorial
from kinetrace.rig.maps.stack import JOINTS, Stack

ALONE, DEFAULT = "images alone", "our default"
HEAD = 0.3  # metres, of which PCKh takes a half, a sixth and a twelfth
_SHARES = {"PCKh@1/2": 1 / 2, "PCKh@1/6": 1 / 6, "PCKh@1/12": 1 / 12}
_IN_BODY, _IN_MAPS = BODY.indices(LIMB_JOINTS), JOINTS.indices(LIMB_JOINTS)
_STEPS = {
    "baseline (PSM)": Method(None, PICTORIALS["psm"]),
    "+same-view ORN": Method(ORNS["same-orn"], PICTORIALS["psm"]),
    "+same-view ORN+": Method(ORNS["same-orn+"], PICTORIALS["psm"]),
    "+ORN": Method(ORNS["orn"], PICTORIALS["psm"]),
    "+ORN+": Method(ORNS["orn+"], PICTORIALS["psm"]),
    "+ORN+ +ORPSM": Method(ORNS["orn+"], PICTORIALS["orpsm"]),
    "+ORN+ +ORPSM+": Method(ORNS["orn+"], PICTORIALS["orpsm+"]),
    "+our second search": Method.named("orn+,orpsm+"),
}
_PEAKS = {
    "maps as they come": Method(),
    "after same-view ORN": Method(ORNS["same-orn"]),
    "after same-view ORN+": Method(ORNS["same-orn+"]),
    "after ORN": Method(ORNS["orn"]),
    "after ORN+": Method(ORNS["orn+"]),
}
_FIRSTS = {f"{first:.1f}": Method(Orn(first), Pictorial()) for first in (0.3, 0.5, 0.7, 0.9, 1.0)}
_SOFTNESSES = {f"{soft:.1f}": Method(Orn(), Pictorial(soft)) for soft in (0.0, 0.3, 0.5, 0.7, 0.9, 1.0)}


class Ablation:
    """Sums over takes, all of which have as many cameras. Errors are of the 12 limb joints."""

    def __init__(self, every: int) -> None:
        """The heatmap methods take each frame by itself, so every method is scored on one frame in `every`."""
        self._every, self.frames, self.refused = every, 0, 0
        self._errors: dict[Method | str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))

    def add(self, seen: Seen, sensors: Sequence[Sensor], truth: np.ndarray, real: RealMaps | None = None) -> None:
        """`truth` is (T, J, 3) by frame number, and is used only to score. `real` gives maps for `rows_of(seen)`."""
        motion, turned = seen.motion, []
        if wearer := wearers_among([seen], sensors).get(0):
            fit, wearings = wearer.fitting()
            motion = fit.finished(turned := [one.orientation for one in wearings])
        self.refused += wearer is None
        instants, rows = Instants(seen, turned), self.rows_of(seen)
        frames, cameras = seen.motion.frames[rows], instants.cameras
        wanted = truth[frames][:, _IN_BODY]
        for name, own in ((ALONE, seen.motion), (DEFAULT, motion)):
            self._score(name, limbs_at(own, frames), wanted, cameras)

        methods = [*_PEAKS.values()]
        methods += [*_STEPS.values(), *_FIRSTS.values(), *_SOFTNESSES.values()] if len(cameras) > 1 else []
        maps, reach = real(instants.views) if real else [None] * len(rows), instants.reach
        found = list(
            on_all_cores(lambda pair: _each(instants.at(*pair), set(methods), reach), zip(rows, maps, strict=True))
        )
        for method in set(methods):
            answers = np.array([own[method] for own in found])
            if method.pictorial:
                self._score(method, answers[:, _IN_MAPS], wanted, cameras)
            else:
                self._score_pixels(method, answers[:, :, _IN_MAPS, :2], wanted, cameras)
        self.frames += len(rows)

    def rows_of(self, seen: Seen) -> np.ndarray:
        return np.flatnonzero(seen.motion.frames % self._every == 0)

    def tables(self) -> dict[str, Table]:
        """By title."""
        rows: dict[str, dict[str, Method | str]] = {
            "3D, and its projection": {**_STEPS, ALONE: ALONE, DEFAULT: DEFAULT},
            "2D peaks": {**_PEAKS},
            "ORN+'s weight of the highest value, with ORPSM+": {**_FIRSTS},
            "ORPSM+'s weight of a bone's length, with ORN+": {**_SOFTNESSES},
        }
        tables = {
            title: {name: self._means(key) for name, key in own.items() if key in self._errors}
            for title, own in rows.items()
        }
        return {title: table for title, table in tables.items() if table}

    def _means(self, key: Method | str) -> dict[str, float]:
        return {metric: float(np.concatenate(parts, axis=None).mean()) for metric, parts in self._errors[key].items()}

    def _score(self, key: Method | str, joints: np.ndarray, truth: np.ndarray, cameras: Sequence[Camera]) -> None:
        if len(cameras) > 1:
            self._errors[key]["MPJPE mm"].append(1000 * joint_errors(joints, truth))
        self._errors[key]["PA-MPJPE mm"].append(1000 * aligned_joint_errors(joints, truth))
        if len(cameras) > 1:  # one camera's world is its own
            self._score_pixels(key, np.stack([camera.project(joints) for camera in cameras], axis=1), truth, cameras)

    def _score_pixels(
        self, key: Method | str, pixels: np.ndarray, truth: np.ndarray, cameras: Sequence[Camera]
    ) -> None:
        """(T, C, J, 2) against (T, J, 3), as metres at each joint's depth. No peak is a miss."""
        for camera, own in zip(cameras, pixels.swapaxes(0, 1), strict=True):
            depths = camera.from_world(truth)[..., 2]
            metres = joint_errors(own, camera.project(truth)) * depths / camera.matrix[0, 0]
            for name, share in _SHARES.items():
                self._errors[key][name].append(100.0 * (metres <= share * HEAD))


def limbs_at(motion: Motion, frames: np.ndarray) -> np.ndarray:
    """(T, 12, 3) at these frames. What is unseen is interpolated, so that leaving it out wins nothing."""
    return on_every_frame(motion.positions[:, _IN_BODY], motion.frames, frames)[0]


def _each(instant: Instant, methods: set[Method], reach: float) -> dict[Method, np.ndarray]:
    """ORN is linear in its weight, so two passes serve every weight."""
    ends = {
        same_view: [Orn(first, same_view).reaching(reach)(instant.stack, instant.limbs).values for first in (0, 1)]
        for same_view in (False, True)
    }

    def fused(orn: Orn | None) -> Stack:
        if orn is None:
            return instant.stack
        second, highest = ends[orn.same_view]
        return replace(instant.stack, values=orn.first * highest + (1 - orn.first) * second)

    return {method: replace(method, orn=None)(replace(instant, stack=fused(method.orn))) for method in methods}
