"""2D keypoint files of other programs: `coco_results`, `openpose` and `deeplabcut`.

Each has `read(path, fps)`, and the first two also have `write`. `layouts` names the keypoints of formats that only list
them, and `detections.build_recording` groups per-frame poses into one track for each person.
"""
