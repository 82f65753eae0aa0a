"""Runs MediaPipe Hands or Holistic with its defaults, in its own environment: hands|holistic VIDEO [FRAMES]

`hands` prints each frame's hands, as 21 pairs of pixels. `holistic` prints how many bodies, hands and faces it found.
"""

import itertools
import json
import sys
from collections.abc import Iterator

import cv2
import mediapipe

kind, path, *limit = sys.argv[1:]
video = cv2.VideoCapture(path)


def results(model) -> Iterator:
    with model:
        for _ in range(int(limit[0])) if limit else itertools.count():
            if (frame := video.read()[1]) is None:
                return
            yield model.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)), *frame.shape[1::-1]


if kind == "hands":
    frames = [
        [[[p.x * width, p.y * height] for p in hand.landmark] for hand in result.multi_hand_landmarks or []]
        for result, width, height in results(mediapipe.solutions.hands.Hands())
    ]
    print(json.dumps(frames))
else:
    counts = {"bodies": 0, "hands": 0, "faces": 0}
    for result, *_ in results(mediapipe.solutions.holistic.Holistic()):
        counts["bodies"] += result.pose_landmarks is not None
        counts["hands"] += (result.left_hand_landmarks is not None) + (result.right_hand_landmarks is not None)
        counts["faces"] += result.face_landmarks is not None
    print(json.dumps(counts))
