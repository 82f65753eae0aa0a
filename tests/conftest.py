"""Shared fixtures. The real weights and the sample clip are fetched once, and no other data is needed."""

import itertools
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from support.media.videos import write_video

import kinetrace
from kinetrace.media.source import open_source
from kinetrace.models.catalog import DEFAULT_ASSETS, SAMPLE_VIDEO
from kinetrace.models.store import fetch

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def sample():
    return dict(zip(DEFAULT_ASSETS.values(), fetch(list(DEFAULT_ASSETS.values())), strict=True))[SAMPLE_VIDEO]


@pytest.fixture(scope="session")
def sample_capture(sample):
    return kinetrace.capture(sample)


@pytest.fixture(scope="session")
def sample_images(sample):
    """Every frame, at half size: 884 x 496."""
    return [frame.rgb((884, 496)) for frame in open_source(sample).frames()]


@pytest.fixture(scope="session")
def walking(sample_images):
    """A second of the walker alone, 360 x 240."""
    return [np.ascontiguousarray(image[256:, 160:520]) for image in sample_images[120:150]]


@pytest.fixture(scope="session")
def walking_clip(walking, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clips") / "walking.mp4", walking)


@pytest.fixture(scope="session")
def cutout(sample_images, sample_capture):
    """A function from any frame number to a 220 x 140 RGBA image of the walker, who steps on the spot."""
    background = np.median(sample_images[::12], axis=0)
    keypoints = sample_capture.people[1].keypoints
    cutouts = []
    for row in np.searchsorted(keypoints.frames, range(100, 150)):
        image, points = sample_images[keypoints.frames[row]], keypoints.points[row] / 2
        near, changed = np.zeros(image.shape[:2], np.uint8), np.abs(image - background).max(axis=2) > 22
        core = near.copy()
        for bone in keypoints.skeleton.bones:
            for mask, width in ((near, 30), (core, 9)):
                cv2.line(mask, *points[keypoints.skeleton.indices(bone)].astype(int).tolist(), 1, width)
        body = cv2.morphologyEx(near * changed | core, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        x, y = points[23:25].mean(axis=0)
        rgba = np.dstack([image, cv2.blur(body * 255, (2, 2))])
        cutouts.append(cv2.warpAffine(rgba, np.float32([[1, 0, 70 - x], [0, 1, 110 - y]]), (140, 220)))
    cycle = list(itertools.chain(cutouts, cutouts[-2:0:-1]))
    return lambda index: cycle[index % len(cycle)]


@pytest.fixture
def command(sample):
    def run(*arguments, **settings):
        line = [sys.executable, "-m", "kinetrace", *map(str, arguments)]
        process = subprocess.run(line, capture_output=True, text=True, timeout=200, **settings)
        assert "Traceback" not in process.stderr, process.stderr
        return process

    return run
