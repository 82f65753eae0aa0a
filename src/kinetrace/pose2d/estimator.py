"""The 2D stage as a whole: frames in, each person's keypoints out."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from kinetrace.core.options import Progress, no_progress, usable_cores
from kinetrace.core.recording import Recording
from kinetrace.media.source import Source
from kinetrace.pose2d.identity import identify
from kinetrace.pose2d.networks import Networks
from kinetrace.pose2d.search import Searcher
from kinetrace.pose2d.still import people_in
from kinetrace.pose2d.tracker import Tracker
from kinetrace.pose2d.tracklet import Tracklet


def estimate(source: Source, networks: Networks, progress: Progress = no_progress) -> Recording:
    pool = ThreadPoolExecutor(usable_cores(), "pose")
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # every core already has work, and its threads would double the cost of a crop
    try:
        searcher = Searcher(networks.detector, networks.searching, pool)
        if source.kind == "photo":
            (frame,) = source.frames()
            times, moved = {frame.index: frame.time}, None
            people = [
                Tracklet.of({frame.index: pose}, times).keypoints for pose in people_in(frame, searcher, networks)
            ]
        else:
            tracker = Tracker(source, searcher, networks)
            tracklets, times, moved = tracker.run(progress), tracker.times, tracker.camera.moves_at
            people = identify(tracklets, max(times.values()) - min(times.values()))
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)
    timeline, notes = (np.array(list(times)), np.array(list(times.values()))), (*source.notes, *networks.notes)
    return Recording(*timeline, tuple(people), size=source.size, notes=notes, camera_moves_at=moved)
