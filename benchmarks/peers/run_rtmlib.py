"""Runs in rtmlib's environment: `count BACKEND DETECTOR MODEL EVERY FRAMES VIDEO`, or `photos ... PHOTO...`.

`count` only decodes and runs inference, with the detector on one frame in EVERY. It prints the numbers of frames and
poses.
"""

import contextlib
import hashlib
import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None  # Otherwise importing OpenVINO sends a usage event.

import cv2  # noqa: E402
from rtmlib import YOLOX, RTMPose  # noqa: E402
from rtmlib.tools.pose_estimation.pre_processings import bbox_xyxy2cs, top_down_affine  # noqa: E402


def main() -> None:
    task, backend, detector_path, model_path, every, frames, *paths = sys.argv[1:]
    with contextlib.redirect_stdout(sys.stderr):
        detector = YOLOX(detector_path, (416, 416), det_mode="multiclass", score_thr=0.35, backend=backend)
        model = RTMPose(model_path, (192, 256), backend=backend)

    def people(image):
        boxes, classes = detector(image)
        return [box for box, kind in zip(boxes, classes, strict=True) if kind == 0]

    if task == "photos":
        results = []
        for image in map(cv2.imread, paths):
            # RTMPose is trained on RGB, and rtmlib leaves the order to its caller.
            boxes, rgb = people(image), cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
            points = model(rgb, boxes)[0].tolist() if boxes else []
            crops = (top_down_affine((192, 256), *bbox_xyxy2cs(box, 1.25)[::-1], rgb)[0] for box in boxes)
            hashes = [hashlib.sha256(crop).hexdigest() for crop in crops]
            results.append({"boxes": [box.tolist() for box in boxes], "points": points, "crops": hashes})
        print(json.dumps(results))
        return
    video, index, count, boxes = cv2.VideoCapture(paths[0]), 0, 0, []
    while index < int(frames) and (image := video.read()[1]) is not None:
        if index % int(every) == 0:
            boxes = people(image)
        index, count = index + 1, count + (len(model(image, boxes)[0]) if boxes else 0)
    print(index, count)


main()
