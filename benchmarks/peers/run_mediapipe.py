"""Runs MediaPipe with its defaults, in its own environment: count|count-photos|video|photo COMPLEXITY PATH..."""

import json
import sys
from collections.abc import Iterator

import cv2
import mediapipe

kind, complexity, *paths = sys.argv[1:]


def model():
    return mediapipe.solutions.pose.Pose(static_image_mode="photo" in kind, model_complexity=int(complexity))


def results(path: str) -> Iterator:
    video = cv2.VideoCapture(path)
    with model() as pose:
        while (frame := video.read()[1]) is not None:
            yield pose.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))


def world_metres(result) -> list | None:
    return result.pose_world_landmarks and [[p.x, p.y, p.z] for p in result.pose_world_landmarks.landmark]


def pixels_and_visibility(pose, path: str) -> list | None:
    photo = cv2.imread(path)
    found = pose.process(cv2.cvtColor(photo, cv2.COLOR_BGR2RGB)).pose_landmarks
    return found and [[p.x * photo.shape[1], p.y * photo.shape[0], p.visibility] for p in found.landmark]


if kind == "count":
    print(sum(result.pose_landmarks is not None for path in paths for result in results(path)))
elif kind == "count-photos":
    with model() as pose:
        print(sum(pixels_and_visibility(pose, path) is not None for path in paths))
elif kind == "video":
    print(json.dumps([[world_metres(result) for result in results(path)] for path in paths]))
else:
    with model() as pose:
        print(json.dumps([pixels_and_visibility(pose, path) for path in paths]))
