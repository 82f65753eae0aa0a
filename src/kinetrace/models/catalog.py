"""The weights and samples that are downloaded on first use, and where their authors publish them."""

from dataclasses import dataclass

from kinetrace.models.sources import AssetSource, NpmMember, Url, WheelMember, ZipMember

_MEDIAPIPE_ASSETS_URL = "https://storage.googleapis.com/mediapipe-assets"
_MEDIAPIPE_WHEEL = "mediapipe==0.10.21"  # The last release that includes the weights.
_MEDIAPIPE_NPM = "@mediapipe/pose@0.5.1675469404"
_BLAZEPOSE_CREDIT = "BlazePose, by Google; Apache-2.0"


@dataclass(frozen=True)
class Asset:
    """A file with a known checksum, and the sources to try for it, in order."""

    name: str
    filename: str
    sha256: str
    purpose: str
    credit: str
    sources: tuple[AssetSource, ...]


@dataclass(frozen=True)
class HubRepository:
    """A model on Hugging Face. `sha256` is the checksum of its weights, if it is known."""

    name: str
    address: str
    purpose: str
    credit: str
    sha256: str | None = None


BLAZEPOSE_DETECTOR = Asset(
    "blazepose-detector",
    "pose_detection.tflite",
    "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c",
    "person detection",
    _BLAZEPOSE_CREDIT,
    (
        WheelMember(_MEDIAPIPE_WHEEL, "mediapipe/modules/pose_detection/pose_detection.tflite"),
        Url(f"{_MEDIAPIPE_ASSETS_URL}/tasks/testdata/vision/pose_detection.tflite"),
    ),
)
BLAZEPOSE_FULL = Asset(
    "blazepose-full",
    "pose_landmark_full.tflite",
    "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
    "2D keypoints",
    _BLAZEPOSE_CREDIT,
    (
        WheelMember(_MEDIAPIPE_WHEEL, "mediapipe/modules/pose_landmark/pose_landmark_full.tflite"),
        Url(f"{_MEDIAPIPE_ASSETS_URL}/modules/pose_landmark/pose_landmark_full.tflite"),
    ),
)
BLAZEPOSE_LITE = Asset(
    "blazepose-lite",
    "pose_landmark_lite.tflite",
    "f17bfbecadb61c3be1baa8b8d851cc6619c870a87167b32848ad20db306b9d61",
    "2D keypoints at --quality fast",
    _BLAZEPOSE_CREDIT,
    (
        NpmMember(_MEDIAPIPE_NPM, "package/pose_landmark_lite.tflite"),
        Url(f"{_MEDIAPIPE_ASSETS_URL}/modules/pose_landmark/pose_landmark_lite.tflite"),
    ),
)
BLAZEPOSE_HEAVY = Asset(
    "blazepose-heavy",
    "pose_landmark_heavy.tflite",
    "59e42d71bcd44cbdbabc419f0ff76686595fd265419566bd4009ef703ea8e1fe",
    "2D keypoints in photos, in hard frames, and at --quality best",
    _BLAZEPOSE_CREDIT,
    (
        NpmMember(_MEDIAPIPE_NPM, "package/pose_landmark_heavy.tflite"),
        Url(f"{_MEDIAPIPE_ASSETS_URL}/modules/pose_landmark/pose_landmark_heavy.tflite"),
    ),
)
SAMPLE_VIDEO = Asset(
    "sample",
    "sample.mp4",
    "d9a66417185647b112304b57093f0c180f37a768e6a14daca75ca541f3b78039",
    "the clip of `kinetrace demo`",
    "Sports2D's demo, by David Pagnon and contributors; BSD-3-Clause",
    (WheelMember("sports2d==0.8.34", "Sports2D/Demo/demo.mp4"),),
)


def _mediapipe(name: str, member: str, purpose: str, sha256: str) -> Asset:
    source = WheelMember(_MEDIAPIPE_WHEEL, f"mediapipe/modules/{member}")
    return Asset(name, member.split("/")[1], sha256, purpose, "From MediaPipe, by Google; Apache-2.0", (source,))


PALM_DETECTOR = _mediapipe(
    "palm-detector",
    "palm_detection/palm_detection_full.tflite",
    "--hands: palm detection",
    "1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54",
)
HAND_LANDMARKS = _mediapipe(
    "hand-landmarks",
    "hand_landmark/hand_landmark_full.tflite",
    "--hands: 21 keypoints of a hand",
    "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
)
FACE_DETECTOR = _mediapipe(
    "face-detector",
    "face_detection/face_detection_short_range.tflite",
    "--face: face detection",
    "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
)
FACE_LANDMARKS = _mediapipe(
    "face-landmarks",
    "face_landmark/face_landmark.tflite",
    "--face: the face mesh",
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
)

# A run downloads only those that it needs. `kinetrace models fetch` downloads them all.
DEFAULT_ASSETS = {
    asset.name: asset
    for asset in (
        *(BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL, BLAZEPOSE_LITE, BLAZEPOSE_HEAVY),
        *(PALM_DETECTOR, HAND_LANDMARKS, FACE_DETECTOR, FACE_LANDMARKS, SAMPLE_VIDEO),
    )
}


def _yolox(size: str, purpose: str, sha256: str) -> Asset:
    address = f"https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_{size}.onnx"
    return Asset(
        f"yolox-{size}", f"yolox_{size}.onnx", sha256, purpose, "YOLOX, by Megvii; Apache-2.0", (Url(address),)
    )


def _mmpose(name: str, purpose: str, archive: str, sha256: str) -> Asset:
    source = ZipMember(f"https://download.openmmlab.com/mmpose/v1/projects/{archive}.zip", "end2end.onnx")
    credit = "From MMPose, by OpenMMLab; Apache-2.0, but trained on some data that is for research only"
    return Asset(name, f"{name}.onnx", sha256, purpose, credit, (source,))


_OPTIONAL_MODELS: tuple[Asset | HubRepository, ...] = (
    _yolox("nano", "--detector: the fastest", "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d"),
    _yolox("s", "--detector: for crowds", "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063"),
    _mmpose(
        "yolox-m",
        "--detector: trained on people only",
        "rtmposev1/onnx_sdk/yolox_m_8xb8-300e_humanart-c2c7a14a",
        "3dea6513388889f0fff4b77bf7a26013600321b9eb9ceb0e9a400a82572f5f23",
    ),
    HubRepository(
        "detr",
        "facebook/detr-resnet-50",
        "--detector: high recall, but slow",
        "DETR, by Facebook AI; Apache-2.0",
        "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    ),
    _mmpose(
        "rtmpose-m",
        "--model: 17 joints",
        "rtmposev1/onnx_sdk/rtmpose-m_simcc-body7_pt-body7_420e-256x192-e48f03d0_20230504",
        "5c0a4bf67953e6d2ac43ce15e77dc9d5d354ae18430a47d2c5963a7bc5683e3c",
    ),
    _mmpose(
        "rtmpose-m-feet",
        "--model: 26 joints, with heels and toes",
        "rtmposev1/onnx_sdk/rtmpose-m_simcc-body7_pt-body7-halpe26_700e-256x192-4d3e73dd_20230605",
        "26f3a19e61304a600dfb82d1001d41d24343b89fc70a33ffc84657e0b0bf2ecf",
    ),
    _mmpose(
        "rtmpose-x-feet",
        "--model: the same joints, larger and slower",
        "rtmposev1/onnx_sdk/rtmpose-x_simcc-body7_pt-body7-halpe26_700e-384x288-7fb6e239_20230606",
        "21bdaefd1a9b7934160987e754d8eca191bc44cccbfa3ba2ef71142c6dd05a9a",
    ),
    Asset(
        "dwpose",
        "dw-ll_ucoco_384.onnx",
        "724f4ff2439ed61afb86fb8a1951ec39c6220682803b4a8bd4f598cd913b1843",
        "--model: an RTMPose of 133 joints, with face and hands",
        "DWPose, by Yang et al.; Apache-2.0, but trained on some data that is for research only",
        (Url("https://huggingface.co/yzd-v/DWPose/resolve/main/dw-ll_ucoco_384.onnx"),),
    ),
    _mmpose(
        "rtmo-s",
        "--model: 17 joints of everyone in one pass",
        "rtmo/onnx_sdk/rtmo-s_8xb32-600e_body7-640x640-dac2bf74_20231211",
        "d0703d40d19f3921da51ae725402d5fdae4d2478c7442072d3101bd396f370d8",
    ),
    HubRepository(
        "vitpose",
        "usyd-community/vitpose-base-simple",
        "--model: 17 joints; slow without a GPU",
        "ViTPose, by Xu et al.; Apache-2.0",
    ),
)
OPTIONAL_MODELS = {entry.name: entry for entry in _OPTIONAL_MODELS}  # Downloaded only on request.
