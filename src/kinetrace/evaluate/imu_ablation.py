"""`kinetrace eval imu`: the ablation study of GeoFuse++, on simulated takes or on TotalCapture.

Every camera-IMU fusion method, including kinetrace's default, is scored on the same frames of the same takes.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.options import Method, NetworkKeywords, PathLike, Progress, no_progress
from kinetrace.core.sensors import LIMBS, Sensor
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.core.text import plural
from kinetrace.evaluate.cmu import CmuClip
from kinetrace.evaluate.costs import tabulate_costs
from kinetrace.evaluate.metrics.errors3d import aligned_joint_errors, fill_gaps, joint_errors
from kinetrace.evaluate.result import MetricTable
from kinetrace.evaluate.runner_options import changed_network_options, reject_options
from kinetrace.evaluate.sets3d import totalcapture
from kinetrace.evaluate.simulation import imu_scenes
from kinetrace.evaluate.simulation.imu_scenes import ImuScene
from kinetrace.formats.imu import read_sensors
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.imu_fusion import model_heatmaps
from kinetrace.pipeline.networks import describe_method, load_lifter, load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import people_from_keypoints, read_view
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
SEED = 1000  # Used for reported results. The methods were tuned on other clips, with seeds under 100.
_SIMULATED_CAMERAS_NOTE = (
    "The cameras and their 2D errors are simulated, so these results are not comparable with published ones."
)
_HEAD_SIZE_M = 0.3  # PCKh uses a half, a sixth and a twelfth of this.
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
_ORN_WEIGHT_SWEEP = {f"{weight:.1f}": HeatmapMethod(Orn(weight), Pictorial()) for weight in (0.3, 0.5, 0.7, 0.9, 1.0)}
_BONE_WEIGHT_SWEEP = {
    f"{weight:.1f}": HeatmapMethod(Orn(), Pictorial(weight)) for weight in (0.0, 0.3, 0.5, 0.7, 0.9, 1.0)
}


@dataclass(frozen=True)
class AblationResult:
    """The metric tables, by number of cameras and then by title, and notes on how they were made.

    Attributes:
        networks: as in an `Evaluation`; empty if the cameras were simulated.
        frames_per_second: of the 2D stage on one view, on this machine; None likewise.
    """

    tables: dict[int, dict[str, MetricTable]]
    notes: tuple[str, ...]
    networks: MetricTable = field(default_factory=dict)
    frames_per_second: float | None = field(default=None, compare=False)


def run_ablation(
    dataset: PathLike,
    *,
    cameras: Sequence[int] | None = None,
    split: str = "test",
    takes: int | None = None,
    every: int = 16,
    seed: int = SEED,
    method: Method | None = None,
    progress: Progress = no_progress,
    **networks: Unpack[NetworkKeywords],
) -> AblationResult:
    """Scores each method of fusing eight limb IMUs with cameras.

    The ground truth is used only for simulation and scoring.

    Args:
        dataset: CMU motion (see docs/guides/training.md) or TotalCapture. If TotalCapture has no videos,
            its real IMUs are combined with simulated cameras.
        cameras: the numbers of cameras to try. The default is 4, 2 and 1.
        split: the split of the CMU dataset.
        takes: the maximum number of takes.
        every: the interval between scored frames.
        method, networks: choose the detector and the pose model for TotalCapture's videos, as for `capture`.

    Raises:
        InputError: the dataset or an option cannot be used.
    """
    folder, max_cameras, cameras = Path(dataset), len(totalcapture.CAMERAS), cameras or (4, 2, 1)
    valid_rigs = all(1 <= count <= max_cameras for count in cameras)
    if not valid_rigs or every < 1 or seed < 0 or (takes is not None and takes < 1):
        raise InputError(
            f"`cameras` must be from 1 to {max_cameras}, `every` and `takes` at least 1, and `seed` at least 0."
        )
    options = CaptureOptions.from_keywords(method=method, **networks)
    is_cmu, ablations = (folder / "index.csv").exists(), {count: AblationScorer(every) for count in cameras}
    selected_takes: Sequence[CmuClip | totalcapture.TotalCaptureTake] = (
        imu_scenes.read_full_rate_clips(folder, split)[:takes] if is_cmu else totalcapture.find_takes(folder)[:takes]
    )
    if not selected_takes:
        raise InputError(f"{folder}: neither CMU's index.csv nor TotalCapture's {totalcapture.TRUTH_FILE} is here.")
    has_videos = [not isinstance(take, CmuClip) and bool(take.videos) for take in selected_takes]
    if not any(has_videos):
        reject_options("simulated cameras", changed_network_options(CaptureOptions.from_keywords(**networks)))
    notes, tracked_frames, tracking_seconds = describe_method(options, tracks=any(has_videos)), 0, 0.0
    scenes: Iterator[tuple[ImuScene, list[Video | None] | None]]
    for done, take in enumerate(selected_takes):
        progress("Evaluating", done, len(selected_takes))
        if isinstance(take, CmuClip):
            notes += [_SIMULATED_CAMERAS_NOTE, "The sensors are simulated too."]
            scenes = ((imu_scenes.simulate_scene(take, count, seed + done), None) for count in ablations)
        elif take.videos:
            notes.append("The videos and sensors are real; TotalCapture's calibration of the sensors is not used.")
            started = time.perf_counter()
            tracked = list(_scenes_from_videos(take, list(ablations), options, progress))
            tracking_seconds += time.perf_counter() - started
            tracked_frames += max(sum(len(view.frames) for view in scene.views) for scene, _ in tracked)
            scenes = iter(tracked)
        else:
            notes += [_SIMULATED_CAMERAS_NOTE, "The sensors are real."]
            scenes = ((scene_with_simulated_cameras(take, count, seed + done), None) for count in ablations)
        for ablation, (scene, videos) in zip(ablations.values(), scenes, strict=True):
            _score_scene(ablation, scene, videos, options)
    notes += [
        f"{plural(count, 'camera')}: {plural(len(selected_takes), 'take')}, {plural(ablation.frames, 'frame')}; "
        f"the sensors were rejected in {plural(ablation.rejected_takes, 'take')}."
        for count, ablation in ablations.items()
    ]
    result = AblationResult({count: each.tables() for count, each in ablations.items()}, tuple(dict.fromkeys(notes)))
    if not tracked_frames:
        return result
    costs = tabulate_costs(load_pose_backend(options, progress).networks)
    return replace(result, networks=costs, frames_per_second=tracked_frames / tracking_seconds)


class AblationScorer:
    """Accumulates the errors of the 12 limb joints over takes with the same number of cameras."""

    def __init__(self, every: int) -> None:
        """The heatmap methods treat frames independently, so all methods score one frame in `every`."""
        self._every, self.frames, self.rejected_takes = every, 0, 0
        self._errors: dict[HeatmapMethod | str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))

    def add(
        self,
        body_fit: BodyFit,
        sensors: Sequence[Sensor],
        truth: np.ndarray,
        real_heatmaps: HeatmapSource | None = None,
    ) -> None:
        """Runs every method on one take.

        Args:
            truth: (T, J, 3) metres by frame number, used only for scoring.
            real_heatmaps: provides the pose model's heatmaps at `scored_rows`. Without it, they are drawn from
                keypoints.
        """
        motion, orientations = body_fit.motion, []
        if wearer := find_wearers([body_fit], sensors).get(0):
            fit, calibrations = wearer.fit()
            motion = fit.finish(orientations := [calibration.orientation for calibration in calibrations])
        self.rejected_takes += wearer is None
        builder, rows = HeatmapFrameBuilder(body_fit, orientations), self.scored_rows(body_fit)
        frames, cameras = body_fit.motion.frames[rows], builder.cameras
        true_limbs = truth[frames][:, _BODY_LIMB_INDICES]
        for name, result in ((CAMERAS_ONLY, body_fit.motion), (DEFAULT_FUSION, motion)):
            self._add_joint_errors(name, limb_positions_at(result, frames), true_limbs, cameras)

        methods = [*_PEAK_METHODS.values()]
        if len(cameras) > 1:
            methods += [*_ABLATION_STEPS.values(), *_ORN_WEIGHT_SWEEP.values(), *_BONE_WEIGHT_SWEEP.values()]
        heatmaps = real_heatmaps(builder.views) if real_heatmaps else [None] * len(rows)
        max_depth = builder.max_depth
        inputs = zip(rows, heatmaps, strict=True)
        outputs = list(parallel_map(lambda pair: _run_methods(builder.build(*pair), set(methods), max_depth), inputs))
        for method in set(methods):
            predicted = np.array([result[method] for result in outputs])
            if method.pictorial:
                self._add_joint_errors(method, predicted[:, _HEATMAP_LIMB_INDICES], true_limbs, cameras)
            else:
                self._add_pixel_errors(method, predicted[:, :, _HEATMAP_LIMB_INDICES, :2], true_limbs, cameras)
        self.frames += len(rows)

    def scored_rows(self, body_fit: BodyFit) -> np.ndarray:
        return np.flatnonzero(body_fit.motion.frames % self._every == 0)

    def tables(self) -> dict[str, MetricTable]:
        """Returns the tables of mean errors, by title."""
        rows: dict[str, dict[str, HeatmapMethod | str]] = {
            "3D, and its projection": {**_ABLATION_STEPS, CAMERAS_ONLY: CAMERAS_ONLY, DEFAULT_FUSION: DEFAULT_FUSION},
            "2D peaks": {**_PEAK_METHODS},
            "ORN+'s weight of the highest value, with ORPSM+": {**_ORN_WEIGHT_SWEEP},
            "ORPSM+'s weight of a bone's length, with ORN+": {**_BONE_WEIGHT_SWEEP},
        }
        tables = {
            title: {name: self._means(key) for name, key in methods.items() if key in self._errors}
            for title, methods in rows.items()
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
        if len(cameras) > 1:  # A single camera's world frame is arbitrary.
            self._add_pixel_errors(
                key, np.stack([camera.project(joints) for camera in cameras], axis=1), truth, cameras
            )

    def _add_pixel_errors(
        self, key: HeatmapMethod | str, pixels: np.ndarray, truth: np.ndarray, cameras: Sequence[Camera]
    ) -> None:
        """Adds the PCKh of (T, C, J, 2) pixels against (T, J, 3) truth, in metres at each joint's depth.

        A joint with no heatmap peak is a miss.
        """
        for camera, view_pixels in zip(cameras, pixels.swapaxes(0, 1), strict=True):
            depths = camera.world_to_camera(truth)[..., 2]
            metres = joint_errors(view_pixels, camera.project(truth)) * depths / camera.matrix[0, 0]
            for name, fraction in _PCKH_FRACTIONS.items():
                self._errors[key][name].append(100.0 * (metres <= fraction * _HEAD_SIZE_M))


def limb_positions_at(motion: Motion, frames: np.ndarray) -> np.ndarray:
    """Returns the (T, 12, 3) limb joints. Gaps are interpolated, so omitting frames gains nothing."""
    return fill_gaps(motion.positions[:, _BODY_LIMB_INDICES], motion.frames, frames)[0]


def _run_methods(frame: HeatmapFrame, methods: set[HeatmapMethod], max_depth: float) -> dict[HeatmapMethod, np.ndarray]:
    """Runs every method on one frame. ORN is linear in its weight, so two passes serve all weights."""
    extremes = {
        same_view: [
            Orn(first, same_view).with_max_depth(max_depth)(frame.stack, frame.limbs).values for first in (0, 1)
        ]
        for same_view in (False, True)
    }

    def apply_orn(orn: Orn | None) -> Stack:
        if orn is None:
            return frame.stack
        second, highest = extremes[orn.same_view]
        return replace(frame.stack, values=orn.first * highest + (1 - orn.first) * second)

    return {method: replace(method, orn=None)(replace(frame, stack=apply_orn(method.orn))) for method in methods}


def fit_from_cameras(scene: ImuScene) -> tuple[BodyFit, tuple[Keypoints, ...]]:
    """Fits the first person without IMUs, as `run` or `fuse` would.

    Returns the fit, and the person's keypoints in each view.
    """
    first = scene.views[0]
    if len(scene.views) > 1:
        if not (people := reconstruct(scene.views).people):
            raise InputError(f"{scene.name}: nobody was detected in two views at once. Check the calibration.")
        return seen_of(people[0], scene.views), people[0].views
    if not first.tracks:
        raise InputError(f"{scene.name}: nobody was detected in {first.name}.")
    recording = Recording(first.frames, first.times, first.tracks)
    (person, *_), result = people_from_keypoints(recording, first.camera, True, load_lifter(None), CaptureOptions())
    return result.fits[0], person.views


def scene_with_simulated_cameras(take: totalcapture.TotalCaptureTake, cameras: int, seed: int) -> ImuScene:
    """Combines a take's real limb IMUs with occluded 30 fps cameras that see Vicon's joints."""
    truth = totalcapture.read_truth(take.truth)[:: round(totalcapture.RATE / imu_scenes.RATE)]
    views = imu_scenes.simulate_views(truth, imu_scenes.RATE, cameras, seed, imu_scenes.OCCLUDED)
    return ImuScene(take.name, truth, views, _read_limb_sensors(take))


def _read_limb_sensors(take: totalcapture.TotalCaptureTake) -> list[Sensor]:
    return [sensor for sensor in read_sensors(take.sensors)[0] if sensor.segment in LIMBS]


def _scenes_from_videos(
    take: totalcapture.TotalCaptureTake, counts: list[int], options: CaptureOptions, progress: Progress
) -> Iterator[tuple[ImuScene, list[Video | None]]]:
    """Yields a scene for each number of cameras. Each video is processed only once."""
    numbers = totalcapture.CAMERAS[: max(counts)]
    if take.calibration is None or not set(numbers) <= set(take.videos):
        raise InputError(f"{take.name}: it needs {totalcapture.CALIBRATION_FILE}, and the videos of cameras {numbers}.")
    cameras, truth = totalcapture.read_cameras(take.calibration), totalcapture.read_truth(take.truth)
    views, videos, options = [], [], replace(options, end=len(truth) / totalcapture.RATE)
    for number in numbers:
        view_input = read_view(take.videos[number], options, progress, only_view=False)
        recording, name = view_input.recording, take.videos[number].name
        views.append(CameraView(name, cameras[number], recording.frames, recording.times, recording.keypoints))
        videos.append(view_input.video)
    for count in counts:
        yield ImuScene(take.name, truth, views[:count], _read_limb_sensors(take)), videos[:count]


def _score_scene(
    ablation: AblationScorer, scene: ImuScene, videos: list[Video | None] | None, options: CaptureOptions
) -> None:
    body_fit, keypoints = fit_from_cameras(scene)
    times = body_fit.motion.times[ablation.scored_rows(body_fit)]
    sources = [(video, track, 0.0) for video, track in zip(videos or (), keypoints, strict=False)]
    # A single view has its own world frame, so the truth is moved into it through the camera's pose.
    fitted_camera, true_camera = body_fit.views[0].camera, scene.views[0].camera
    truth = fitted_camera.camera_to_world(true_camera.world_to_camera(scene.truth))
    ablation.add(body_fit, scene.sensors, truth, model_heatmaps(sources, times, options) if sources else None)
