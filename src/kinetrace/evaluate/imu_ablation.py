"""GeoFuse++'s ablation, with our own methods beside it: each way of fusing, on the same frames of the same takes.

`kinetrace eval imu`: the ablation on simulated takes, or on TotalCapture.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.sensors import LIMBS, Sensor
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.metrics.errors3d import aligned_joint_errors, fill_gaps, joint_errors
from kinetrace.evaluate.result import MetricTable
from kinetrace.evaluate.sets3d import totalcapture
from kinetrace.evaluate.sets3d.cmu import CmuClip
from kinetrace.evaluate.simulation import imu_scenes
from kinetrace.evaluate.simulation.imu_scenes import ImuScene
from kinetrace.formats.imu import read_sensors
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.imu_fusion import model_heatmaps
from kinetrace.pipeline.inputs import read_view
from kinetrace.pipeline.networks import load_lifter
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.people import people_from_keypoints
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.imu.association import find_wearers
from kinetrace.rig.maps.frames import HeatmapFrame, HeatmapFrameBuilder
from kinetrace.rig.maps.methods import ORNS, PICTORIALS, HeatmapMethod, HeatmapSource, parallel_map
from kinetrace.rig.maps.orn import Orn
from kinetrace.rig.maps.pictorial import Pictorial
from kinetrace.rig.maps.stack import JOINTS, Stack
from kinetrace.rig.reconstruction import reconstruct
from kinetrace.rig.view import CameraView

CAMERAS_ONLY, DEFAULT_FUSION = "images alone", "our default"
_HEAD_SIZE_M = 0.3  # metres, of which PCKh takes a half, a sixth and a twelfth
_PCKH_FRACTIONS = {"PCKh@1/2": 1 / 2, "PCKh@1/6": 1 / 6, "PCKh@1/12": 1 / 12}
_BODY_LIMB_INDICES, _HEATMAP_LIMB_INDICES = BODY.indices(LIMB_JOINTS), JOINTS.indices(LIMB_JOINTS)
_ABLATION_STEPS = {
    "baseline (PSM)": HeatmapMethod(None, PICTORIALS["psm"]),
    "+same-view ORN": HeatmapMethod(ORNS["same-orn"], PICTORIALS["psm"]),
    "+same-view ORN+": HeatmapMethod(ORNS["same-orn+"], PICTORIALS["psm"]),
    "+ORN": HeatmapMethod(ORNS["orn"], PICTORIALS["psm"]),
    "+ORN+": HeatmapMethod(ORNS["orn+"], PICTORIALS["psm"]),
    "+ORN+ +ORPSM": HeatmapMethod(ORNS["orn+"], PICTORIALS["orpsm"]),
    "+ORN+ +ORPSM+": HeatmapMethod(ORNS["orn+"], PICTORIALS["orpsm+"]),
    "+our second search": HeatmapMethod.from_name("orn+,orpsm+"),
}
_PEAK_METHODS = {
    "maps as they come": HeatmapMethod(),
    "after same-view ORN": HeatmapMethod(ORNS["same-orn"]),
    "after same-view ORN+": HeatmapMethod(ORNS["same-orn+"]),
    "after ORN": HeatmapMethod(ORNS["orn"]),
    "after ORN+": HeatmapMethod(ORNS["orn+"]),
}
_ORN_WEIGHT_SWEEP = {f"{first:.1f}": HeatmapMethod(Orn(first), Pictorial()) for first in (0.3, 0.5, 0.7, 0.9, 1.0)}
_BONE_WEIGHT_SWEEP = {f"{soft:.1f}": HeatmapMethod(Orn(), Pictorial(soft)) for soft in (0.0, 0.3, 0.5, 0.7, 0.9, 1.0)}


class AblationScorer:
    """Sums over takes, all of which have as many cameras. Errors are of the 12 limb joints."""

    def __init__(self, every: int) -> None:
        """The heatmap methods take each frame by itself, so every method is scored on one frame in `every`."""
        self._every, self.frames, self.rejected_takes = every, 0, 0
        self._errors: dict[HeatmapMethod | str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))

    def add(
        self, seen: BodyFit, sensors: Sequence[Sensor], truth: np.ndarray, real: HeatmapSource | None = None
    ) -> None:
        """`truth` is (T, J, 3) by frame number, and is used only to score. `real` gives maps for `rows_of(seen)`."""
        motion, turned = seen.motion, []
        if wearer := find_wearers([seen], sensors).get(0):
            fit, wearings = wearer.fit()
            motion = fit.finish(turned := [one.orientation for one in wearings])
        self.rejected_takes += wearer is None
        instants, rows = HeatmapFrameBuilder(seen, turned), self.scored_rows(seen)
        frames, cameras = seen.motion.frames[rows], instants.cameras
        wanted = truth[frames][:, _BODY_LIMB_INDICES]
        for name, own in ((CAMERAS_ONLY, seen.motion), (DEFAULT_FUSION, motion)):
            self._add_joint_errors(name, limb_positions_at(own, frames), wanted, cameras)

        methods = [*_PEAK_METHODS.values()]
        methods += (
            [*_ABLATION_STEPS.values(), *_ORN_WEIGHT_SWEEP.values(), *_BONE_WEIGHT_SWEEP.values()]
            if len(cameras) > 1
            else []
        )
        maps, reach = real(instants.views) if real else [None] * len(rows), instants.max_depth
        found = list(
            parallel_map(
                lambda pair: _run_methods(instants.build(*pair), set(methods), reach), zip(rows, maps, strict=True)
            )
        )
        for method in set(methods):
            answers = np.array([own[method] for own in found])
            if method.pictorial:
                self._add_joint_errors(method, answers[:, _HEATMAP_LIMB_INDICES], wanted, cameras)
            else:
                self._add_pixel_errors(method, answers[:, :, _HEATMAP_LIMB_INDICES, :2], wanted, cameras)
        self.frames += len(rows)

    def scored_rows(self, seen: BodyFit) -> np.ndarray:
        return np.flatnonzero(seen.motion.frames % self._every == 0)

    def tables(self) -> dict[str, MetricTable]:
        """By title."""
        rows: dict[str, dict[str, HeatmapMethod | str]] = {
            "3D, and its projection": {**_ABLATION_STEPS, CAMERAS_ONLY: CAMERAS_ONLY, DEFAULT_FUSION: DEFAULT_FUSION},
            "2D peaks": {**_PEAK_METHODS},
            "ORN+'s weight of the highest value, with ORPSM+": {**_ORN_WEIGHT_SWEEP},
            "ORPSM+'s weight of a bone's length, with ORN+": {**_BONE_WEIGHT_SWEEP},
        }
        tables = {
            title: {name: self._means(key) for name, key in own.items() if key in self._errors}
            for title, own in rows.items()
        }
        return {title: table for title, table in tables.items() if table}

    def _means(self, key: HeatmapMethod | str) -> dict[str, float]:
        return {metric: float(np.concatenate(parts, axis=None).mean()) for metric, parts in self._errors[key].items()}

    def _add_joint_errors(
        self, key: HeatmapMethod | str, joints: np.ndarray, truth: np.ndarray, cameras: Sequence[Camera]
    ) -> None:
        if len(cameras) > 1:
            self._errors[key]["MPJPE mm"].append(1000 * joint_errors(joints, truth))
        self._errors[key]["PA-MPJPE mm"].append(1000 * aligned_joint_errors(joints, truth))
        if len(cameras) > 1:  # one camera's world is its own
            self._add_pixel_errors(
                key, np.stack([camera.project(joints) for camera in cameras], axis=1), truth, cameras
            )

    def _add_pixel_errors(
        self, key: HeatmapMethod | str, pixels: np.ndarray, truth: np.ndarray, cameras: Sequence[Camera]
    ) -> None:
        """(T, C, J, 2) against (T, J, 3), as metres at each joint's depth. No peak is a miss."""
        for camera, own in zip(cameras, pixels.swapaxes(0, 1), strict=True):
            depths = camera.world_to_camera(truth)[..., 2]
            metres = joint_errors(own, camera.project(truth)) * depths / camera.matrix[0, 0]
            for name, share in _PCKH_FRACTIONS.items():
                self._errors[key][name].append(100.0 * (metres <= share * _HEAD_SIZE_M))


def limb_positions_at(motion: Motion, frames: np.ndarray) -> np.ndarray:
    """(T, 12, 3) at these frames. What is unseen is interpolated, so that leaving it out wins nothing."""
    return fill_gaps(motion.positions[:, _BODY_LIMB_INDICES], motion.frames, frames)[0]


def _run_methods(instant: HeatmapFrame, methods: set[HeatmapMethod], reach: float) -> dict[HeatmapMethod, np.ndarray]:
    """ORN is linear in its weight, so two passes serve every weight."""
    ends = {
        same_view: [
            Orn(first, same_view).with_max_depth(reach)(instant.stack, instant.limbs).values for first in (0, 1)
        ]
        for same_view in (False, True)
    }

    def fused(orn: Orn | None) -> Stack:
        if orn is None:
            return instant.stack
        second, highest = ends[orn.same_view]
        return replace(instant.stack, values=orn.first * highest + (1 - orn.first) * second)

    return {method: replace(method, orn=None)(replace(instant, stack=fused(method.orn))) for method in methods}


SEED = 1000  # of the reported figures; the methods were tuned on seeds under 100, and on other clips
_SIMULATED_CAMERAS_NOTE = (
    "The cameras and their 2D errors are simulated, so these do not compare with published millimetres."
)


@dataclass(frozen=True)
class AblationResult:
    """`tables` are by the number of cameras, and then by title."""

    tables: dict[int, dict[str, MetricTable]]
    notes: tuple[str, ...]


def run_ablation(
    dataset: PathLike,
    *,
    cameras: Sequence[int] | None = None,
    split: str = "test",
    takes: int | None = None,
    every: int = 16,
    seed: int = SEED,
    progress: Progress = no_progress,
) -> AblationResult:
    """Every way of fusing eight limb sensors with cameras. The truth is used only to simulate and to score.

    Args:
        dataset: CMU's motion, laid out as in docs/lifter.md, or TotalCapture. Where that has no videos, its real
            sensors go with simulated cameras.
        cameras: the sizes of rig to try, if not 4, 2 and 1.
        split: of CMU's clips.
        takes: at most so many.
        every: one frame in so many is scored.

    Raises:
        InputError: the set or an option cannot be used.
    """
    folder, most, cameras = Path(dataset), len(totalcapture.CAMERAS), cameras or (4, 2, 1)
    if not all(1 <= count <= most for count in cameras) or min(every, seed + 1, 1 if takes is None else takes) < 1:
        raise InputError(f"--cameras is from 1 to {most}, --every and --takes are from 1, and --seed is from 0.")
    is_cmu, ablations = (folder / "index.csv").exists(), {count: AblationScorer(every) for count in cameras}
    found: Sequence[CmuClip | totalcapture.TotalCaptureTake] = (
        imu_scenes.read_full_rate_clips(folder, split)[:takes] if is_cmu else totalcapture.find_takes(folder)[:takes]
    )
    if not found:
        raise InputError(f"{folder}: neither CMU's index.csv nor TotalCapture's {totalcapture.TRUTH_FILE} is here.")
    notes = []
    scenes: Iterator[tuple[ImuScene, list[Video | None] | None]]
    for done, take in enumerate(found):
        progress("measuring", done, len(found))
        if isinstance(take, CmuClip):
            notes += [_SIMULATED_CAMERAS_NOTE, "So are the sensors."]
            scenes = ((imu_scenes.simulate_scene(take, count, seed + done), None) for count in ablations)
        elif take.videos:
            notes.append("The videos and sensors are real; TotalCapture's calibration of the sensors is not used.")
            scenes = _scenes_from_videos(take, list(ablations), progress)
        else:
            notes += [_SIMULATED_CAMERAS_NOTE, "The sensors are real."]
            scenes = ((scene_with_simulated_cameras(take, count, seed + done), None) for count in ablations)
        for ablation, (scene, videos) in zip(ablations.values(), scenes, strict=True):
            _score_scene(ablation, scene, videos)
    notes += [
        f"{count} camera(s): {len(found)} take(s), {one.frames} frames; sensors refused in {one.rejected_takes}."
        for count, one in ablations.items()
    ]
    return AblationResult({count: one.tables() for count, one in ablations.items()}, tuple(dict.fromkeys(notes)))


def fit_from_cameras(scene: ImuScene) -> tuple[BodyFit, tuple[Keypoints, ...]]:
    """Person 1 by the pictures alone, as `run` or `fuse` gives them, and their keypoints in each view."""
    first = scene.views[0]
    if len(scene.views) > 1:
        if not (people := reconstruct(scene.views).people):
            raise InputError(f"{scene.name}: nobody is seen in two views at once. Check the calibration.")
        return seen_of(people[0], scene.views), people[0].views
    if not first.tracks:
        raise InputError(f"{scene.name}: nobody is seen in {first.name}.")
    recording = Recording(first.frames, first.times, first.tracks)
    (person, *_), found = people_from_keypoints(recording, first.camera, True, load_lifter(None), CaptureOptions())
    return found.fits[0], person.views


def scene_with_simulated_cameras(take: totalcapture.TotalCaptureTake, cameras: int, seed: int) -> ImuScene:
    """Its real limb sensors, and occluded cameras that film Vicon's joints at 30 frames/s."""
    truth = totalcapture.read_truth(take.truth)[:: round(totalcapture.RATE / imu_scenes.RATE)]
    sights = imu_scenes.simulate_views(truth, imu_scenes.RATE, cameras, seed, imu_scenes.OCCLUDED)
    return ImuScene(take.name, truth, sights, _read_limb_sensors(take))


def _read_limb_sensors(take: totalcapture.TotalCaptureTake) -> list[Sensor]:
    return [sensor for sensor in read_sensors(take.sensors)[0] if sensor.segment in LIMBS]


def _scenes_from_videos(
    take: totalcapture.TotalCaptureTake, counts: list[int], progress: Progress
) -> Iterator[tuple[ImuScene, list[Video | None]]]:
    """Each video is read once, for all the sizes of rig."""
    numbers = totalcapture.CAMERAS[: max(counts)]
    if take.calibration is None or not set(numbers) <= set(take.videos):
        raise InputError(f"{take.name}: it needs {totalcapture.CALIBRATION_FILE}, and the videos of cameras {numbers}.")
    cameras, truth = totalcapture.read_cameras(take.calibration), totalcapture.read_truth(take.truth)
    sights, videos, options = [], [], CaptureOptions(end=len(truth) / totalcapture.RATE)
    for number in numbers:
        reading = read_view(take.videos[number], options, progress, only_view=False)
        own, name = reading.recording, take.videos[number].name
        sights.append(CameraView(name, cameras[number], own.frames, own.times, own.keypoints))
        videos.append(reading.video)
    for count in counts:
        yield ImuScene(take.name, truth, sights[:count], _read_limb_sensors(take)), videos[:count]


def _score_scene(ablation: AblationScorer, scene: ImuScene, videos: list[Video | None] | None) -> None:
    seen, keypoints = fit_from_cameras(scene)
    times = seen.motion.times[ablation.scored_rows(seen)]
    footage = [(video, own, 0.0) for video, own in zip(videos or (), keypoints, strict=False)]
    # One camera finds a world of its own, and the truth is put where that camera would see it so.
    ours, theirs = seen.views[0].camera, scene.views[0].camera
    truth = ours.camera_to_world(theirs.world_to_camera(scene.truth))
    ablation.add(seen, scene.sensors, truth, model_heatmaps(footage, times, CaptureOptions()) if footage else None)
