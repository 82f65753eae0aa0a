"""Fuzz samples of keypoint and motion files, captures, calibrations, IMU data and target angles."""

import contextlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from support.bodies import CAMERA, project_keypoints, random_motion, walking_poses
from support.formats import acclaim, calibration, imu, keypoint_files, skeleton_files
from support.formats.animation import make_motion_capture

import kinetrace
from fuzzing.sample import Sample, list_files, write_texts
from kinetrace.body.angles import joint_angles
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.formats import exports, readers
from kinetrace.formats.calibration import read_camera
from kinetrace.formats.imu import read_sensors
from kinetrace.formats.scoring import targets_toml

FORMATS = "csv,report,trc,mot,c3d,bvh,glb,coco,openpose"
TIMES = np.arange(8) / 30
MOTION = random_motion(0, len(TIMES))
KEYPOINTS = project_keypoints(walking_poses(TIMES), TIMES)


def small_capture(keypoints=KEYPOINTS):
    capture = make_motion_capture(MOTION)
    person = replace(capture.people[0], views=(keypoints,), angles=joint_angles(capture.people[0].motion))
    return replace(capture, views=(replace(capture.views[0], camera=CAMERA),), people=(person,))


def _export_and_score(path, output):
    capture = kinetrace.load(path)
    capture.export(output, FORMATS)
    # an InputError here would not name the sample, and so is a failure
    for person in kinetrace.load(output).people[:1]:
        with contextlib.suppress(kinetrace.InputError):  # for example, it is too short to score
            kinetrace.score(person, person)


def _check_keypoints(recording):
    (keypoints,) = recording.keypoints
    np.testing.assert_allclose(
        keypoints.points[:, keypoints.skeleton.indices(LIMB_JOINTS)], KEYPOINTS.points, atol=0.01
    )


def _check_positions(motion):
    limbs = BODY.indices(LIMB_JOINTS)
    np.testing.assert_allclose(motion.positions[:, limbs], MOTION.positions[:, limbs], atol=1e-4)


def _check_motion(recording):
    (motion,) = recording.motions
    _check_positions(motion)


def _recording(path, files, check):
    return Sample(files, partial(readers.read, path), check, partial(_export_and_score, path))


def _exported(kind, name, check, folder):
    exports.write(small_capture(), folder, [kind], no_progress, with_capture=False)
    path = folder / name
    return _recording(path, list_files(path) if path.is_dir() else [path], check)


def _deeplabcut(folder):
    columns = [("DLC_net", "ann", joint, coord) for joint in LIMB_JOINTS for coord in ("x", "y", "likelihood")]
    rows = list(zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True))
    values = np.dstack([KEYPOINTS.points, 0.9 * KEYPOINTS.confidence]).reshape(len(TIMES), -1).round(2)
    rows += [(frame, *row) for frame, row in enumerate(values.tolist())]
    files = write_texts(folder, {"dlc.csv": "".join(",".join(map(str, row)) + "\n" for row in rows)})
    return _recording(files[0], files, _check_keypoints)


def _from_text(name, text, check, folder):
    files = write_texts(folder, {name: text})
    return _recording(files[0], files, check)


def _check_lifted(recording):
    (motion,) = recording.motions
    knee = motion.positions[:, BODY.index("left_knee")] - motion.positions[:, BODY.index("pelvis")]
    np.testing.assert_allclose(knee, (_LIFTED[:, 5] - _LIFTED[:, 0]) * [-1, 1, 1], atol=1e-9)


def _acclaim(folder):
    files = write_texts(folder, {"07_01.amc": acclaim.AMC, "07.asf": acclaim.ASF})

    def check(recording):
        knees = recording.motions[0].positions[:, BODY.index("left_knee")]
        np.testing.assert_allclose(knees, [[1.4, 0.1, 0.9], [0.9, -0.4, 0.9]], atol=1e-9)

    return _recording(files[0], files, check)


def _amass(folder):
    path = skeleton_files.write_amass(folder / "walk_poses.npz", *skeleton_files.standing_smpl(len(TIMES)))

    def check(recording):
        heels = recording.motions[0].positions[:, BODY.index("left_heel"), 2]
        np.testing.assert_allclose(heels, 0.02, atol=1e-6)

    return _recording(path, [path], check)


def _check_kinect(recording):
    (motion,) = recording.motions
    thighs = motion.positions[:, BODY.index("left_knee")] - motion.positions[:, BODY.index("left_hip")]
    np.testing.assert_allclose(np.linalg.norm(thighs, axis=-1), 0.405, atol=1e-3)


def _capture(folder):
    capture = small_capture()
    files = exports.write(
        replace(capture, views=(replace(capture.views[0], source=str(folder / "gone.mp4")),)), folder, [], no_progress
    )[0]

    def check(loaded):
        (person,) = loaded.people
        _check_positions(person.motion)
        np.testing.assert_array_equal(person.keypoints.points, KEYPOINTS.points)

    return Sample(files, partial(kinetrace.load, files[0]), check, partial(_export_and_score, files[0]))


def _calibration(texts, folder):
    files = write_texts(folder, texts)

    def check(loaded):
        camera, _ = loaded
        if files[0].name == "anipose.toml":
            assert camera.matrix[0].tolist() == [1600, 0, 544] and camera.translation.tolist() == [0, 1.5, 4]
            return
        np.testing.assert_allclose(camera.matrix, calibration.K + np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]))
        np.testing.assert_allclose(camera.distortion, calibration.DISTORTION)
        if files[0].name != "opencap.json":  # which has intrinsics only
            np.testing.assert_allclose(camera.translation, calibration.TRANSLATION)

    def capture_and_export(output):
        inside_image = small_capture(replace(KEYPOINTS, points=KEYPOINTS.points / 2))
        exports.write(inside_image, folder / "keypoints", ["coco"], no_progress, with_capture=False)
        kinetrace.capture(folder / "keypoints" / "coco_results.json", calibration=files[0]).export(output, "csv,trc")

    return Sample(files, partial(read_camera, files[0], Path("clip.mp4"), None), check, capture_and_export)


def _sensors(texts, folder):
    files = write_texts(folder, texts)

    def check(loaded):
        sensor = loaded[0][-1] if files[0].name == "vicon pair.csv" else loaded[0][0]
        count = len(sensor.times)
        assert count >= 18  # the first 41 lines hold at least this many samples in every format
        np.testing.assert_allclose(sensor.times, imu.TIMES[:count], atol=1e-4)
        rotations, expected = Rotation.from_quat(sensor.quaternions, scalar_first=True), imu.ROTATIONS[:count]
        if files[0].name == "raw.csv":  # estimated, and without a heading
            rotations, expected = rotations[0].inv() * rotations, expected[0].inv() * expected
        assert np.degrees((rotations.inv() * expected).magnitude()).max() < (1 if files[0].name == "raw.csv" else 1e-3)

    return Sample(
        files,
        partial(read_sensors, folder),
        check,
        lambda _: [sensor.rotations_at(TIMES) for sensor in read_sensors(folder)[0]],
    )


def _targets(folder):
    files = write_texts(folder, {"splits.toml": targets_toml.BUILT_IN["splits"].read_text(encoding="utf-8")})
    score = partial(kinetrace.score, small_capture().people[0], files[0])

    def check(targets):
        assert targets.name == "Splits" and [target.degrees for target in targets.targets] == [0, 180, 0, 0, 0, 0]

    return Sample(files, partial(targets_toml.read, files[0]), check, lambda output: score().export(output))


_CALIBRATIONS = calibration.CALIBRATION_FILES | {"anipose.toml": calibration.ANIPOSE_CAMERA.format(name="a", number=0)}
_EASYMOCAP = {name: _CALIBRATIONS.pop(name) for name in ("easy/intri.yml", "easy/extri.yml")}
_RAW_HEADER = "time_s gyr_x_rad_s gyr_y_rad_s gyr_z_rad_s acc_x acc_y acc_z"
_SENSORS = imu.IMU_FILES | {"raw.csv": imu.format_table(_RAW_HEADER, imu.TIMES, imu.ANGULAR_VELOCITY, imu.ACCELERATION)}
_APDM_VALUES = imu.ACCELERATION, imu.ANGULAR_VELOCITY, imu.ACCELERATION / 9, imu.WXYZ
_APDM_CHANNELS = "Accelerometer,,,Gyroscope,,,Magnetometer,,,Orientation,,,"
_SENSORS["apdm pair.csv"] = imu.format_table(
    "",
    1e6 * imu.TIMES,
    *_APDM_VALUES,
    *(values[::-1] for values in _APDM_VALUES),
    preamble=f"Format=7,1,,,Lumbar{',' * 10}2,,,Sternum\n"
    f"Time,{_APDM_CHANNELS},{_APDM_CHANNELS}\n{',X,Y,Z,X,Y,Z,X,Y,Z,S,X,Y,Z' * 2}",
)
_SENSORS["vicon pair.csv"] = _SENSORS["vicon.csv"].replace("NaN NaN NaN NaN,NaN NaN NaN", "0 0 0 1,0 0 9.8")
_SENSORS = {name: "".join(text.splitlines(keepends=True)[:41]) for name, text in _SENSORS.items()}
_XSENS_WITH_SETTINGS = {
    "MT_00B4.txt": _SENSORS["leftThigh.txt"],
    "settings.xml": '<OpenSimDocument>\n<ExperimentalSensor name="_00B4">\n<name_in_model>pelvis_imu</name_in_model>\n'
    "</ExperimentalSensor>\n</OpenSimDocument>\n",
}
_LIFTED = walking_poses(TIMES)[:, :17].round(3)
_MMPOSE_2D = keypoint_files.mmpose_json(KEYPOINTS.points.round(2)[:, None], LIMB_JOINTS)
_SPORTS2D = keypoint_files.trc_text(np.pad(KEYPOINTS.points.round(2), [(0, 0), (0, 0), (0, 1)]))
_KINECT = skeleton_files.kinect_text([{"7": skeleton_files.standing_kinect()}] * 4)
SAMPLES = {
    "keypoints2d": partial(_exported, "csv", "keypoints2d.csv", _check_keypoints),
    "joints3d": partial(_exported, "csv", "joints3d.csv", _check_motion),
    "coco-results": partial(_exported, "coco", "coco_results.json", _check_keypoints),
    "openpose": partial(_exported, "openpose", "openpose", _check_keypoints),
    **{kind: partial(_exported, kind, f"person1.{kind}", _check_motion) for kind in ("trc", "c3d", "bvh")},
    "deeplabcut": _deeplabcut,
    "mmpose-2d": partial(_from_text, "results.json", _MMPOSE_2D, _check_keypoints),
    "mmpose-3d": partial(_from_text, "results.json", keypoint_files.mmpose_json(_LIFTED[:, None]), _check_lifted),
    "sports2d": partial(_from_text, "a_px.trc", _SPORTS2D, _check_keypoints),
    "amc": _acclaim,
    "amass": _amass,
    "kinect": partial(_from_text, "a.skeleton", _KINECT, _check_kinect),
    "capture": _capture,
    "targets": _targets,
    "easymocap": partial(_calibration, _EASYMOCAP),
    **{name: partial(_calibration, {name: text}) for name, text in _CALIBRATIONS.items()},
    "imu-settings": partial(_sensors, _XSENS_WITH_SETTINGS),
    **{f"imu-{name.replace(' ', '-')}": partial(_sensors, {name: text}) for name, text in _SENSORS.items()},
}
