"""The weights and samples that are fetched on first use, and where their makers publish them."""

from dataclasses import dataclass

from kinetrace.models.sources import NpmMember, Source, Url, WheelMember

_GOOGLE = "https://storage.googleapis.com/mediapipe-assets"
_MEDIAPIPE_WHEEL = "mediapipe==0.10.21"  # the last one that holds weights
_MEDIAPIPE_NPM = "@mediapipe/pose@0.5.1675469404"
_BLAZEPOSE_CREDIT = "BlazePose, by Google; Apache-2.0"


@dataclass(frozen=True)
class Asset:
    name: str
    filename: str
    sha256: str
    purpose: str
    credit: str
    sources: tuple[Source, ...]


DETECTOR = Asset(
    "blazepose-detector",
    "pose_detection.tflite",
    "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c",
    "finds people",
    _BLAZEPOSE_CREDIT,
    (
        WheelMember(_MEDIAPIPE_WHEEL, "mediapipe/modules/pose_detection/pose_detection.tflite"),
        Url(f"{_GOOGLE}/tasks/testdata/vision/pose_detection.tflite"),
    ),
)
FULL = Asset(
    "blazepose-full",
    "pose_landmark_full.tflite",
    "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
    "2D keypoints",
    _BLAZEPOSE_CREDIT,
    (
        WheelMember(_MEDIAPIPE_WHEEL, "mediapipe/modules/pose_landmark/pose_landmark_full.tflite"),
        Url(f"{_GOOGLE}/modules/pose_landmark/pose_landmark_full.tflite"),
    ),
)
LITE = Asset(
    "blazepose-lite",
    "pose_landmark_lite.tflite",
    "f17bfbecadb61c3be1baa8b8d851cc6619c870a87167b32848ad20db306b9d61",
    "2D keypoints at --quality fast",
    _BLAZEPOSE_CREDIT,
    (
        NpmMember(_MEDIAPIPE_NPM, "package/pose_landmark_lite.tflite"),
        Url(f"{_GOOGLE}/modules/pose_landmark/pose_landmark_lite.tflite"),
    ),
)
HEAVY = Asset(
    "blazepose-heavy",
    "pose_landmark_heavy.tflite",
    "59e42d71bcd44cbdbabc419f0ff76686595fd265419566bd4009ef703ea8e1fe",
    "2D keypoints in photos, in hard frames, and at --quality best",
    _BLAZEPOSE_CREDIT,
    (
        NpmMember(_MEDIAPIPE_NPM, "package/pose_landmark_heavy.tflite"),
        Url(f"{_GOOGLE}/modules/pose_landmark/pose_landmark_heavy.tflite"),
    ),
)
SAMPLE = Asset(
    "sample",
    "sample.mp4",
    "d9a66417185647b112304b57093f0c180f37a768e6a14daca75ca541f3b78039",
    "the clip of `kinetrace demo`",
    "Sports2D's demo, by David Pagnon and contributors; BSD-3-Clause",
    (WheelMember("sports2d==0.8.34", "Sports2D/Demo/demo.mp4"),),
)

CATALOG = {asset.name: asset for asset in (DETECTOR, FULL, LITE, HEAVY, SAMPLE)}
