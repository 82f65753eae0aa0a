"""Short videos of rendered people in CMU motion, tracked by the real 2D stage, with their exact joint angles.

Rendering needs the extra `mesh` and a few minutes. The keypoints are cached, so later runs repeat only the 3D stages.
"""

import functools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import kinetrace
from benchmarks.peers.environments import WORK
from benchmarks.support.cmu_clips import to_motion
from kinetrace.body.angles import ANGLE_NAMES, joint_angles
from kinetrace.body.ik.fit import fit_motion
from kinetrace.body.model.pelvis import tilt_from_trunk
from kinetrace.core.camera import Camera
from kinetrace.core.capture import CaptureData, Recording
from kinetrace.core.geometry import frame_from_axes, rotation_from_vector
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.evaluate import cmu
from kinetrace.evaluate.simulation.virtual_cameras import place_camera
from kinetrace.formats.calibration.writer import write_calibration
from kinetrace.formats.capture import capture_npz, csv_writer
from kinetrace.media.encode.mp4 import write_mp4
from kinetrace.pipeline import single_view
from kinetrace.pipeline.inputs import ViewData
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.train.lifters.static_calibration import calibrate_subjects

if TYPE_CHECKING:
    from kinetrace.train.rendering.humans import Human
    from kinetrace.train.rendering.images import Renderer

_SCENES, _FRAMES, _BUILDS, _IMAGE_SIZE = 36, 48, 12, (768, 432)
_SEEDS = {"val": 1, "test": 2}
_CAMERA_SEPARATION_DEG = (15, 130)
_MAD_TO_SD = 1.4826
# How an anterior tilt of the pelvis changes each angle, while the trunk and the thighs stay where they are.
_TILT_SIGNS = {"pelvis_tilt": 1, "trunk_flexion": -1, "left_hip_flexion": 1, "right_hip_flexion": 1}


@dataclass(frozen=True, eq=False)
class RenderedScene:
    """One person, filmed by two cameras at 30 frames/s.

    Attributes:
        joints: (T, J, 3) true metres of `BODY`.
        pelvic_tilt_deg: how much further the pelvis tilts forwards than `body.model.pelvis` predicts.
    """

    name: str
    joints: np.ndarray
    pelvic_tilt_deg: float
    cameras: tuple[Camera, ...]
    recordings: tuple[Recording, ...]

    def true_angles(self, camera: Camera | None = None) -> np.ndarray:
        """(T, A) degrees. With `camera`, the heading is in that camera's world frame, as from one view."""
        degrees = joint_angles(fit_motion(to_motion(self.joints))).degrees
        if camera is not None:
            degrees[:, ANGLE_NAMES.index("pelvis_rotation")] -= np.degrees(np.arctan2(*camera.rotation[0, 1::-1]))
        return degrees + self.pelvic_tilt_deg * np.array([_TILT_SIGNS.get(name, 0) for name in ANGLE_NAMES])

    def capture(self, view: int) -> CaptureData:
        """Runs the 3D stages on one view, without its calibration."""
        data = ViewData(self.recordings[view], "video", "", Camera.assume(_IMAGE_SIZE))
        return single_view.capture_view(Path(self.name), CaptureOptions(people=1), no_progress, data)

    def fuse(self) -> CaptureData:
        """Fuses both views, with their calibration."""
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"cam{view}.csv") for view in range(len(self.cameras))]
            for path, recording in zip(paths, self.recordings, strict=True):
                csv_writer.write_keypoints(path, dict(enumerate(recording.keypoints, start=1)))
            calibration = Path(folder, "calibration.toml")
            cameras = {path.stem: camera for path, camera in zip(paths, self.cameras, strict=True)}
            write_calibration(calibration, cameras, [0.0] * len(paths))
            return kinetrace.fuse(paths, calibration=calibration, people=1)


def rendered_scenes(data: Path, split: str) -> list[RenderedScene]:
    """The scenes of CMU's val split, for fitting, or of its test split, for reporting."""
    paths = [WORK / "rendered" / f"{split}{index}.npz" for index in range(_SCENES)]
    for index, path in enumerate(paths):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            capture_npz.write(_render_scene(data, split, index), path)
    return [capture_npz.read_value(path, RenderedScene, Recording) for path in paths]


@functools.cache
def pelvic_tilt_sd_deg(data: Path) -> float:
    """The robust SD of CMU's measured pelvic tilt about the model's, over the training clips that have orientations."""
    residuals = []
    for clip in cmu.read_clips(data / "mocap", "train"):
        if clip.orientations is not None:
            forward, _, up = (clip.orientations[:, 0, None, :, 2] @ _model_pelvis(clip.positions))[:, 0].T
            residuals.append(np.degrees(np.arctan2(forward, up)))
    tilts = np.concatenate(residuals)
    return _MAD_TO_SD * float(np.median(np.abs(tilts - np.median(tilts))))


def _model_pelvis(positions: np.ndarray) -> np.ndarray:
    """(T, 3, 3) rotations of the pelvis that the model predicts for (T, J, 3) joints."""
    hips, shoulders, knees = (positions[:, BODY.indices(both_sides(part))] for part in ("hip", "shoulder", "knee"))
    trunk = frame_from_axes(hips[:, 0] - hips[:, 1], (shoulders - hips).sum(axis=1))
    return trunk @ rotation_from_vector(tilt_from_trunk(trunk, knees - hips)[:, None] * [0, 1, 0])


@functools.cache
def _clips_by_subject(data: Path, split: str) -> list[list[cmu.CmuClip]]:
    subjects: dict[str, list[cmu.CmuClip]] = {}
    for clip in calibrate_subjects(cmu.read_clips(data / "mocap", split)):
        if len(clip.positions) >= 2 * _FRAMES:
            subjects.setdefault(clip.name.partition("_")[0], []).append(clip)
    return list(subjects.values())


@functools.cache
def _humans(split: str) -> list:
    from kinetrace.train.rendering.humans import random_humans

    return random_humans(np.random.default_rng(_SEEDS[split]), _BUILDS)


@dataclass(frozen=True, eq=False)
class Performance:
    """One build in one clip's motion. `transforms` and `roots` are as for `Renderer.draw`, in each frame."""

    name: str
    joints: np.ndarray
    pelvic_tilt_deg: float
    transforms: np.ndarray
    roots: np.ndarray

    @classmethod
    def draw(cls, data: Path, split: str, index: int, human: "Human", rng: np.random.Generator) -> "Performance":
        from kinetrace.train.rendering.humans import rig_rotations

        subjects = _clips_by_subject(data, split)
        clips = subjects[index % len(subjects)]
        clip = clips[rng.integers(len(clips))]
        start = round(rng.uniform(0.2, 0.8) * (len(clip.positions) - _FRAMES))  # many clips start and end in a T-pose
        positions, tilt = clip.positions[start : start + _FRAMES].astype(float), rng.normal(0, pelvic_tilt_sd_deg(data))
        pelvis = _model_pelvis(positions) @ rotation_from_vector(np.radians([0, tilt, 0]))
        transforms, joints = human.pose(rig_rotations(positions, pelvis, np.zeros((_FRAMES, 3))))
        # The path is scaled to the legs of this build, so that its planted feet stay still and on the floor.
        feet = BODY.indices(both_sides("ankle"))
        legs, source_legs = joints[:, feet], positions[:, feet] - positions[:, :1]
        roots = positions[:, 0] * np.linalg.norm(legs, axis=-1).sum() / np.linalg.norm(source_legs, axis=-1).sum()
        return cls(clip.name, joints + roots[:, None], tilt, transforms, roots)

    def film(self, video: Path, renderer: "Renderer", bearing: float, rng: np.random.Generator) -> Camera:
        """Writes the video of a random camera in this direction, and returns that camera."""
        from kinetrace.train.rendering.images import random_background

        camera = place_camera(self.joints, rng, bearing)
        focal = camera.matrix[0, 0] * _IMAGE_SIZE[0] / camera.size[0]
        camera = replace(camera, size=_IMAGE_SIZE, matrix=Camera.assume(_IMAGE_SIZE, focal).matrix)
        background = random_background(rng, _IMAGE_SIZE)
        images = (renderer.draw(background, camera, *pose) for pose in zip(self.transforms, self.roots, strict=True))
        write_mp4(video, ((frame / cmu.RATE, image) for frame, image in enumerate(images)))
        return camera


def _render_scene(data: Path, split: str, index: int) -> RenderedScene:
    from kinetrace.train.rendering.images import Renderer

    rng, human = np.random.default_rng([_SEEDS[split], index]), _humans(split)[index % _BUILDS]
    performance = Performance.draw(data, split, index, human, rng)
    first = rng.uniform(-np.pi, np.pi)
    renderer, cameras, recordings = Renderer(human, rng), [], []
    for bearing in (first, first + np.radians(rng.uniform(*_CAMERA_SEPARATION_DEG))):
        with tempfile.TemporaryDirectory() as folder:
            cameras.append(performance.film(video := Path(folder, "view.mp4"), renderer, bearing, rng))
            recordings.append(single_view.read_view(video, CaptureOptions(), no_progress).recording)
    return RenderedScene(
        performance.name, performance.joints, performance.pelvic_tilt_deg, tuple(cameras), tuple(recordings)
    )
