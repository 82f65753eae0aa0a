"""Scenes of two people for the app's tests, and tracking that numbers them differently."""

from dataclasses import replace

import numpy as np

from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.formats.capture.csv_writer import write_keypoints
from kinetrace.pipeline import single_view
from support.rigs import STATURE, wandering


def write_pair(path, camera, seconds=2, swapped=False):
    """Writes the keypoints of two people who dance differently, a metre or so apart."""
    times, rng = np.arange(round(30 * seconds)) / 30, np.random.default_rng(0)
    noise = virtual_cameras.KeypointNoise(0.004, 0.004)
    tracks = [
        virtual_cameras.simulate_keypoints(wandering(times, seed) + shift, times, camera, STATURE, rng, noise)
        for seed, shift in ((0, [0, 0, 0]), (3, [-0.3, -0.8, 0]))
    ]
    write_keypoints(path, dict(enumerate(tracks[::-1] if swapped else tracks, start=1)))
    return path


def track_in_another_order(monkeypatch, orders):
    """At each quality in `orders`, only the people with those IDs are found, and they are numbered in that order."""
    capture_view = single_view.capture_view

    def renumbered(source, options, progress, data=None, video_cache=None):
        capture = capture_view(source, options, progress, data, video_cache)
        by_id = {person.id: person for person in capture.people}
        order = enumerate(orders.get(options.quality, by_id), start=1)
        return replace(capture, people=tuple(replace(by_id[old], id=new) for new, old in order))

    monkeypatch.setattr(single_view, "capture_view", renumbered)
