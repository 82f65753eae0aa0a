"""The 2D stage as a whole: frames in, each person's keypoints out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, Quality, no_progress, usable_cores
from kinetrace.media.source import Source
from kinetrace.models.catalog import DETECTOR
from kinetrace.models.store import fetch
from kinetrace.pose2d.blazepose import Detector, Landmarker
from kinetrace.pose2d.effort import EFFORTS
from kinetrace.pose2d.identity import identify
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


class Estimator:
    """Holds the networks of one quality, fetching them if need be."""

    def __init__(self, quality: Quality, progress: Progress = no_progress) -> None:
        self._effort = EFFORTS[quality]
        assets = list(dict.fromkeys([self._effort.searching, self._effort.landmarks]))
        detector, *landmarks = fetch([DETECTOR, *assets], progress)
        self._detector = Detector(detector)
        self._landmarkers = [Landmarker(path) for path in landmarks]
        self.hashes = {model.network.name: model.network.sha256 for model in (self._detector, *self._landmarkers)}

    def estimate(self, source: Source, progress: Progress = no_progress) -> Sightings:
        pool = ThreadPoolExecutor(usable_cores(), "pose")
        try:
            searcher = Searcher(self._detector, self._landmarkers[0], pool)
            if source.kind == "photo":
                (frame,) = source.frames()
                times = {frame.index: frame.time}
                poses = people_in(frame, searcher, self._landmarkers[-1])
                people = [Tracklet.of({frame.index: pose}, times).keypoints for pose in poses]
            else:
                tracker = Tracker(source, searcher, self._landmarkers[-1], self._effort)
                tracklets, times = tracker.run(progress), tracker.times
                people = identify(tracklets, max(times.values()) - min(times.values()))
        finally:
            pool.shutdown(cancel_futures=True)
        return Sightings(np.array(list(times)), np.array(list(times.values())), people)
