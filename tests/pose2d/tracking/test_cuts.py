"""Cuts, against changes of lighting, captions and camera movement, on generated frames."""

import cv2
import numpy as np
import pytest

from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import CutConfig, LinkingConfig
from kinetrace.pose2d.tracking.cuts import ChangeMeter, find_cuts
from kinetrace.pose2d.tracking.linking import link_tracklets

from .test_linking import BLUE, RED, make_tracklet


def scene(seed):
    return cv2.resize(np.random.default_rng(seed).integers(0, 200, (18, 32, 3), np.uint8), (320, 180))


def cuts_in(*chunks, tracklets=()):
    changes = []
    for images in chunks:
        meter = ChangeMeter(CutConfig())
        count = len(list(meter.measure(Frame.from_rgb(image, index) for index, image in enumerate(images))))
        changes.append(meter.result(count))
    frames = np.arange(sum(map(len, chunks)))
    return find_cuts(changes, frames, frames / 30, tracklets, CutConfig())


def test_cuts_to_another_view_are_found_within_a_chunk_and_between_two():
    assert cuts_in([scene(0)] * 15 + [scene(1)] * 15, [scene(0)] * 15) == (15, 30)


@pytest.mark.parametrize(
    "later",
    [
        [scene(0) + 50] * 15,
        [np.full_like(scene(0), 255)] + [scene(0)] * 14,
        [np.roll(scene(0), 12 * step, axis=1) for step in range(1, 16)],
    ],
    ids=["lighting", "flash", "pan"],
)
def test_other_sudden_changes_are_not_cuts(later):
    assert cuts_in([scene(0)] * 15 + later) == ()


@pytest.mark.parametrize(("jump_px", "cuts"), [(0, ()), (60, (15,))])
def test_a_small_change_is_a_cut_only_if_the_person_jumps_with_it(jump_px, cuts):
    changed = cv2.rectangle(scene(0), (100, 40), (140, 140), (255, 255, 255), cv2.FILLED)
    person = make_tracklet(range(30), lambda frame: 2 * frame + jump_px * (frame >= 15), RED)
    assert cuts_in([scene(0)] * 15 + [changed] * 15, tracklets=[person]) == cuts


def test_across_a_cut_clothes_decide_who_is_who_and_places_do_not():
    left = make_tracklet(range(60), lambda _: 100, lambda frame: RED if frame < 30 else BLUE)
    right = make_tracklet(range(60), lambda _: 900, lambda frame: BLUE if frame < 30 else RED)
    people = link_tracklets([left, right], 2, LinkingConfig(), cuts=(30,))
    assert sorted(person.keypoints.points[[0, 29, 30, 59], 0, 0].tolist() for person in people) == [
        [100, 100, 900, 900],
        [900, 900, 100, 100],
    ]
