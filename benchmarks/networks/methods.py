"""The published systems that `--method` runs, on real footage, with the networks of the base install."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.peers import environments
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace.core.motion import Motion
from kinetrace.core.sensors import LIMBS, SEGMENTS, Sensor
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS
from kinetrace.evaluate.metrics import errors3d
from kinetrace.formats.imu import plain

_LIMBS = BODY.indices(LIMB_JOINTS)


def single_camera(data: Path) -> Iterator[str]:
    """PA-MPJPE of the 12 limb joints against markers, on every frame with truth. Gaps are interpolated."""
    for folder in sorted((data / "mono3d" / "opencap_lab").glob("*/")):
        video, (frames, truth) = next(folder.glob("video.*")), read_joint_table(folder / "truth.csv")
        (landmarks,) = environments.landmarks("video", [video])
        theirs = np.array([np.full((len(BLAZEPOSE), 3), np.nan) if pose is None else pose for pose in landmarks])
        answers = {"MediaPipe full": (theirs[:, BLAZEPOSE.indices(LIMB_JOINTS)], np.arange(len(theirs)))}
        for method in (None, "yolov5-hr-tcm", "multi-branch-transformer"):
            motion = kinetrace.capture(video, method=method).people[0].motion
            answers[method or "default"] = motion.positions[:, _LIMBS], motion.frames
        for name, answer in answers.items():
            positions, covered = errors3d.fill_gaps(*answer, frames)
            error_mm = 1000 * errors3d.aligned_joint_errors(positions, truth).mean()
            yield f"{folder.name}, {name}: {error_mm:.1f} mm, coverage {covered.mean():.0%}"


def read_joint_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The frame numbers of a CSV file, and its (T, 12, 3) metres of `LIMB_JOINTS`."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    joints = [[table[f"{joint}_{axis}_m"] for axis in "xyz"] for joint in LIMB_JOINTS]
    return table["frame"].astype(int), np.transpose(joints, (2, 0, 1))


def views_and_imus(data: Path) -> Iterator[str]:
    """GeoFuse++ on Pose2Sim's demo. The limbs' directions come from the default fit, so this measures no accuracy."""
    views, calibration = pose2sim_demo()
    options = {"calibration": calibration, "people": 1}
    reference = kinetrace.fuse(views, **options).people[0].motion
    with tempfile.TemporaryDirectory() as folder:
        plain.write(imu := Path(folder, "directions.csv"), _virtual_sensors(reference))
        variants = {"with IMUs": {"imu": imu}, "plain search": {"imu": imu, "plain_search": True}, "no IMUs": {}}
        for name, variant in variants.items():
            person = kinetrace.fuse(views, method="geofuse++", **options, **variant).people[0]
            positions, _ = errors3d.fill_gaps(
                person.motion.positions[:, _LIMBS], person.motion.frames, reference.frames
            )
            distance_mm = 1000 * np.nanmean(errors3d.joint_errors(positions, reference.positions[:, _LIMBS]))
            yield f"{name}: {distance_mm:.0f} mm from the default fit, {len(person.sensors)} sensors used"


def _virtual_sensors(motion: Motion) -> list[Sensor]:
    assert motion.rotations is not None
    return [Sensor(limb, motion.times, motion.rotations[:, BODY.index(SEGMENTS[limb])], limb) for limb in LIMBS]
