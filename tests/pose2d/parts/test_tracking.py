"""The tracker's decisions, with exact stand-ins for the networks. tests/pipeline/parts runs the real ones."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.hands import TIMES, observe, standing_person, true_hands

from kinetrace.media.frame import Frame
from kinetrace.pose2d.parts.networks import PartEstimate
from kinetrace.pose2d.parts.tracking import PartConfig, track_parts
from kinetrace.pose2d.roi import Roi

PERSON = standing_person(heading_deg=-110)
HANDS = observe(true_hands(PERSON)).points.reshape(len(TIMES), 2, 21, 2)


class ExactNetworks:
    """Finds the nearest of (T, N, 21, 2) hands, of which the first is a left one. NaN hides a hand."""

    def __init__(self, hands, left=(1, 0)):
        self.hands, self.left, self.calls = hands, left, 0
        self.detector = SimpleNamespace(detect=lambda *_: [])

    def estimate(self, frame, roi):
        self.calls += 1
        distances = np.nan_to_num(np.linalg.norm(self.hands[frame.index].mean(axis=1) - roi[:2], axis=1), nan=1e9)
        points, found = np.nan_to_num(self.hands[frame.index, distances.argmin()]), distances.min() < 300
        own_roi = Roi(*points.mean(axis=0).tolist(), 110.0, roi.angle)
        return PartEstimate(points, np.ones((21, 3)), float(found), own_roi, self.left[distances.argmin()])


def draw(hands):
    """A spot on each of (N, 21, 2) keypoints, for optical flow to follow."""
    image = np.zeros((720, 1280, 3), np.uint8)
    for joint, point in enumerate(hands.reshape(-1, 2)):
        if np.isfinite(point).all():
            cv2.circle(image, (point * 16).astype(int).tolist(), 64, (90 + 8 * (joint % 21),) * 3, -1, cv2.LINE_AA, 4)
    return image


def track(networks, body=PERSON.keypoints):
    decoded = []

    def frames():
        for index, time in enumerate(TIMES):
            decoded.append(index)
            yield Frame.from_rgb(draw(networks.hands[index]), index, time)

    (found,) = track_parts(SimpleNamespace(size=(1280, 720), frames=frames), [body], networks, None, PartConfig())
    return found, decoded


def test_still_hands_are_interpolated_between_keyframes():
    found, _ = track(networks := ExactNetworks(HANDS))
    np.testing.assert_allclose(found.hands.points, HANDS.reshape(-1, 42, 2), atol=1e-3)
    assert networks.calls < 0.5 * len(TIMES) and not len(found.face.frames)


def test_a_tremor_between_keyframes_is_followed_by_flow():
    moving = HANDS + 3 * np.sin(2 * np.pi * 5 * TIMES)[:, None, None, None]  # at rest in every keyframe
    found, _ = track(networks := ExactNetworks(moving))
    np.testing.assert_allclose(found.hands.points, moving.reshape(-1, 42, 2), atol=0.5)
    assert networks.calls < 0.75 * len(TIMES)


def test_a_finger_that_taps_between_keyframes_is_measured():
    moving = HANDS.copy()
    moving[2::6, :, 8, 1] -= 20
    found, _ = track(ExactNetworks(moving))
    np.testing.assert_allclose(found.hands.points, moving.reshape(-1, 42, 2), atol=0.5)


def test_a_hidden_hand_is_not_replaced_by_the_other_and_is_found_again():
    hands = HANDS.copy()
    hands[10:30, 0] = np.nan
    left = track(ExactNetworks(hands))[0].hands.confidence[:, 0] > 0
    assert left[:10].all() and not left[10:30].any() and left[42:].all()


def test_one_hand_between_two_wrists_goes_to_one_of_them():
    points, (left, right) = (
        PERSON.keypoints.points.copy(),
        PERSON.keypoints.skeleton.indices(["left_wrist", "right_wrist"]),
    )
    points[:, right] = points[:, left]
    found, _ = track(ExactNetworks(HANDS[:, :1], left=(0.6,)), replace(PERSON.keypoints, points=points))
    assert found.hands.confidence[:, 0].all() and not found.hands.confidence[:, 21:].any()


@pytest.mark.parametrize(("change", "too_small"), [({"points": 0.3}, ("hands",)), ({"confidence": 0.1}, ())])
def test_small_hands_and_hidden_wrists_are_not_looked_for(change, too_small):
    body = replace(PERSON.keypoints, **{name: getattr(PERSON.keypoints, name) * k for name, k in change.items()})
    found, decoded = track(networks := ExactNetworks(HANDS), body)
    assert (len(found.hands.frames), found.too_small, networks.calls, decoded) == (0, too_small, 0, [])


def test_a_hand_of_uncertain_side_has_keypoints_but_no_shape():
    hands = track(ExactNetworks(HANDS, left=(0.6, 0)))[0].hands
    assert hands.confidence.all() and np.isnan(hands.shapes[:, :21]).all() and np.isfinite(hands.shapes[:, 21:]).all()
