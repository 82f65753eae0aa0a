"""The 2D stage as a whole: frames in, each person's keypoints out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, no_progress, usable_cores
from kinetrace.media.source import Source
from kinetrace.pose2d.identity import identify
from kinetrace.pose2d.networks import Networks
from kinetrace.pose2d.search import Searcher
from kinetrace.pose2d.still import people_in
from kinetrace.pose2d.tracker import Tracker
from kinetrace.pose2d.tracklet import Tracklet


@dataclass(frozen=True, eq=False)
class Sightings:
    """(T,) numbers and times of the frames that were read, and the people in them, in no order."""

    frames: np.ndarray
    times: np.ndarray
    people: list[Keypoints]


def estimate(source: Source, networks: Networks, progress: Progress = no_progress) -> Sightings:
    pool = ThreadPoolExecutor(usable_cores(), "pose")
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # every core already has work, and its threads would double the cost of a crop
    try:
        searcher = Searcher(networks.detector, networks.searching, pool)
        if source.kind == "photo":
            (frame,) = source.frames()
            times = {frame.index: frame.time}
            people = [
                Tracklet.of({frame.index: pose}, times).keypoints for pose in people_in(frame, searcher, networks)
            ]
        else:
            tracker = Tracker(source, searcher, networks)
            tracklets, times = tracker.run(progress), tracker.times
            people = identify(tracklets, max(times.values()) - min(times.values()))
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)
    return Sightings(np.array(list(times)), np.array(list(times.values())), people)
