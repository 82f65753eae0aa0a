"""Keypoints, motion, captures, calibrations, sensors and targets."""

import contextlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from support.animation import make_motion_capture
from support.bodies import CAMERA, project_keypoints, random_motion, walking_poses
from support.formats import acclaim, calibration, imu

import kinetrace
from fuzzing.sample import Sample, files_in, written
from kinetrace.body.angles import joint_angles
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.formats import exports, readers
from kinetrace.formats.calibration import read_camera
from kinetrace.formats.imu import read_sensors
from kinetrace.formats.scoring import targets_toml

FORMATS = "csv,report,trc,mot,c3d,bvh,glb,coco,openpose"
TIMES = np.arange(8) / 30
SEEN = project_keypoints(walking_poses(TIMES), TIMES)


def small_capture():
    capture = make_motion_capture(random_motion(0, len(TIMES)))
    person = replace(capture.people[0], views=(SEEN,), angles=joint_angles(capture.people[0].motion))
    return replace(capture, views=(replace(capture.views[0], camera=CAMERA),), people=(person,))


def _export_and_score(path, out):
    capture = kinetrace.load(path)
    capture.export(out, FORMATS)
    for person in kinetrace.load(out).people[:1]:  # a refusal here would not name the sample, and so is a failure
        with contextlib.suppress(kinetrace.InputError):  # such as too short to score
            kinetrace.score(person, person)


def _recording(path, files):
    return Sample(files, partial(readers.read, path), partial(_export_and_score, path))


def _exported(kind, name, folder):
    exports.write(small_capture(), folder, [kind], no_progress, with_capture=False)
    path = folder / name
    return _recording(path, files_in(path) if path.is_dir() else [path])


def _deeplabcut(folder):
    columns = [("DLC_net", "ann", joint, coord) for joint in LIMB_JOINTS for coord in ("x", "y", "likelihood")]
    rows = list(zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True))
    values = np.dstack([SEEN.points, 0.9 * SEEN.confidence]).reshape(len(TIMES), -1).round(2)
    rows += [(frame, *row) for frame, row in enumerate(values.tolist())]
    files = written(folder, {"dlc.csv": "".join(",".join(map(str, row)) + "\n" for row in rows)})
    return _recording(files[0], files)


def _acclaim(folder):
    files = written(folder, {"07_01.amc": acclaim.AMC, "07.asf": acclaim.ASF})
    return _recording(files[0], files)


def _capture(folder):
    capture = small_capture()
    files = exports.write(
        replace(capture, views=(replace(capture.views[0], source=str(folder / "gone.mp4")),)), folder, [], no_progress
    )[0]
    return Sample(files, partial(kinetrace.load, files[0]), partial(_export_and_score, files[0]))


def _calibration(texts, folder):
    files = written(folder, texts)

    def use(out):
        exports.write(small_capture(), folder / "seen", ["coco"], no_progress, with_capture=False)
        kinetrace.capture(folder / "seen" / "coco_results.json", calibration=files[0]).export(out, "csv,trc")

    return Sample(files, partial(read_camera, files[0], Path("clip.mp4"), None), use)


def _sensors(texts, folder):
    files = written(folder, texts)
    return Sample(
        files, partial(read_sensors, folder), lambda _: [one.rotations_at(TIMES) for one in read_sensors(folder)[0]]
    )


def _targets(folder):
    files = written(folder, {"splits.toml": targets_toml.BUILT_IN["splits"].read_text(encoding="utf-8")})
    score = partial(kinetrace.score, small_capture().people[0], files[0])
    return Sample(files, partial(targets_toml.read, files[0]), lambda out: score().export(out))


_CALIBRATIONS = calibration.CALIBRATION_FILES | {"anipose.toml": calibration.ANIPOSE_CAMERA.format(name="a", number=0)}
_EASY = {name: _CALIBRATIONS.pop(name) for name in ("easy/intri.yml", "easy/extri.yml")}
_RAW = "time_s gyr_x_rad_s gyr_y_rad_s gyr_z_rad_s acc_x acc_y acc_z"
_SENSORS = imu.IMU_FILES | {"raw.csv": imu.format_table(_RAW, imu.TIMES, imu.ANGULAR_VELOCITY, imu.ACCELERATION)}
_ALL = imu.ACCELERATION, imu.ANGULAR_VELOCITY, imu.ACCELERATION / 9, imu.WXYZ
_KINDS = "Accelerometer,,,Gyroscope,,,Magnetometer,,,Orientation,,,"
_SENSORS["apdm pair.csv"] = imu.format_table(
    "",
    1e6 * imu.TIMES,
    *_ALL,
    *(values[::-1] for values in _ALL),
    preamble=f"Format=7,1,,,Lumbar{',' * 10}2,,,Sternum\nTime,{_KINDS},{_KINDS}\n{',X,Y,Z,X,Y,Z,X,Y,Z,S,X,Y,Z' * 2}",
)
_SENSORS["vicon pair.csv"] = _SENSORS["vicon.csv"].replace("NaN NaN NaN NaN,NaN NaN NaN", "0 0 0 1,0 0 9.8")
_SENSORS = {name: "".join(text.splitlines(keepends=True)[:41]) for name, text in _SENSORS.items()}
_MAPPED = {
    "MT_00B4.txt": _SENSORS["leftThigh.txt"],
    "settings.xml": '<OpenSimDocument>\n<ExperimentalSensor name="_00B4">\n<name_in_model>pelvis_imu</name_in_model>\n'
    "</ExperimentalSensor>\n</OpenSimDocument>\n",
}
SAMPLES = {
    "keypoints2d": partial(_exported, "csv", "keypoints2d.csv"),
    "joints3d": partial(_exported, "csv", "joints3d.csv"),
    "coco-results": partial(_exported, "coco", "coco_results.json"),
    "openpose": partial(_exported, "openpose", "openpose"),
    **{kind: partial(_exported, kind, f"person1.{kind}") for kind in ("trc", "c3d", "bvh")},
    "deeplabcut": _deeplabcut,
    "amc": _acclaim,
    "capture": _capture,
    "targets": _targets,
    "easymocap": partial(_calibration, _EASY),
    **{name: partial(_calibration, {name: text}) for name, text in _CALIBRATIONS.items()},
    "imu-settings": partial(_sensors, _MAPPED),
    **{f"imu-{name.replace(' ', '-')}": partial(_sensors, {name: text}) for name, text in _SENSORS.items()},
}
