"""2D keypoint files of other programs: `coco_results`, `openpose`, `deeplabcut` and `mmpose`.

Each has `read(path, fps)`, and the first two also have `write`. `layouts` names the keypoints of formats that only list
them, and `detections.build_recording` groups per-frame poses into one track for each person.
`sports2d` takes over from the TRC reader where a file holds pixels.
"""
