"""One known camera, written in each calibration format."""

import json

import cv2
import numpy as np

ANIPOSE_CAMERA = """
[table{number}]
name = "{name}"
size = [1088.0, 1920.0]
matrix = [[1600.0, 0.0, 543.5], [0.0, 1610.0, 949.5], [0.0, 0.0, 1.0]]
distortions = [-0.1, 0.02, 0.003, 0.004]
rotation = [1.5707963267948966, 0, 0]
translation = [{number}, 1.5, 4.0]
fisheye = false
"""
K, DISTORTION = np.array([[800.0, 0, 330], [0, 810, 235], [0, 0, 1]]), np.array([-0.1, 0.02, 0.003, 0.004, 0.05])
ROTATION_VECTOR, TRANSLATION = np.array([1.7, 0.3, -0.2]), np.array([0.2, 1.1, 3.5])
ROTATION = cv2.Rodrigues(ROTATION_VECTOR)[0]
CENTRE_MM = -1000 * ROTATION.T @ TRANSLATION
POINTS = np.array([[0.4, 0.2, 1.5], [-0.9, 0.1, 0.3]])


def as_json(document):
    return json.dumps(document, default=np.ndarray.tolist)


def as_yaml(**matrices):
    blocks = (f"{key}: !!opencv-matrix\n  dt: d\n  data: {value.ravel().tolist()}\n" for key, value in matrices.items())
    return "%YAML:1.0\n---\n" + "".join(blocks)


def qualisys_camera(serial, model, rotation=ROTATION):
    attributes = " ".join(f'r{i + 1}{j + 1}="{r}"' for (i, j), r in np.ndenumerate(rotation * [[1], [-1], [-1]]))
    return f"""<camera active="1" serial="{serial}" model="{model}">
    <fov_video left="10" right="649" top="20" bottom="499"/>
    <transform x="{CENTRE_MM[0]}" y="{CENTRE_MM[1]}" z="{CENTRE_MM[2]}" {attributes}/>
    <intrinsic focalLengthU="{800 * 64}" focalLengthV="{810 * 64}" centerPointU="{340 * 64}" centerPointV="{255 * 64}"
      radialDistortion1="-0.1" radialDistortion2="0.02" radialDistortion3="0.05"
      tangentalDistortion1="0.003" tangentalDistortion2="0.004"/></camera>"""


QUALISYS = qualisys_camera(2, "Miqus Video") + qualisys_camera(1, "Miqus M3")
PANOPTIC = {
    "name": "00_01",
    "resolution": [640, 480],
    "K": K,
    "distCoef": DISTORTION,
    "R": ROTATION,
    "t": 100 * TRANSLATION,
}
SHELF = {
    "K": K.ravel(),
    "RT": np.column_stack([ROTATION, TRANSLATION]).ravel(),
    "imgSize": [640, 480],
    "distCoeff": DISTORTION,
}
VOXELPOSE = {"fx": 800, "fy": 810, "cx": 330, "cy": 235, "k": DISTORTION[[0, 1, 4]], "p": DISTORTION[2:4]}
CALIBRATION_FILES = {
    "Calib.qca.txt": f"<?xml version='1.0' encoding='ASCII'?><calibration><cameras>{QUALISYS}</cameras></calibration>",
    "camera_array.toml": f"[cameras.0]\nsize = [640, 480]\nmatrix = {K.tolist()}\ndistortions = {DISTORTION.tolist()}\n"
    f"rotation = {ROTATION.tolist()}\ntranslation = {TRANSLATION.tolist()}",
    "panoptic.json": as_json({"cameras": [PANOPTIC]}),
    "shelf.json": as_json({"0": SHELF}),
    "voxelpose.json": as_json({"0": VOXELPOSE | {"R": ROTATION, "T": CENTRE_MM[:, None]}}),
    "easy/intri.yml": as_yaml(K_1=K, dist_1=DISTORTION),
    "easy/extri.yml": as_yaml(R_1=ROTATION_VECTOR, T_1=TRANSLATION),
    "opencap.json": as_json({"intrinsicMat": K, "distortion": DISTORTION[None], "imageSize": [[480], [640]]}),
}
