"""The online tracker of live sessions."""

import cv2
import numpy as np
from support.media.videos import stage

from kinetrace.media.frame import Frame
from kinetrace.pose2d.tracking.online import OnlineTracker


def test_a_bystander_does_not_replace_an_occluded_person_until_selected(cutout, blazepose):
    def subject(index):
        return None if 3 <= index < 8 else (cv2.resize(cutout(0), None, fx=1.4, fy=1.4), 160, 180)

    def bystander(index):
        return np.dstack([cutout(0)[..., :3] * np.float32([0.3, 0.6, 1.9]), cutout(0)[..., 3]]).clip(0, 255), 480, 180

    tracker, sides = OnlineTracker(blazepose, (640, 360), waits=True), ""
    for index, image in enumerate(stage([subject, bystander], 13)):
        if index == 11:
            tracker.turn_to((480, 170))
        pose = tracker.update(Frame.from_rgb(image, index, index / 6))
        sides += "-" if pose is None else "LR"[pose.roi.x > 320]
    tracker.close()
    assert sides in ("LLL-----LLLRR", "LLL------LLRR")
