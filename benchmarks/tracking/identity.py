"""IDF1, MOTA and ID switches of the 2D tracker, against the model-labelled identities in `labels/`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace.core.geometry import box_around_keypoints, box_centre, iou
from kinetrace.core.keypoints import Keypoints
from kinetrace.evaluate.metrics.tracking import FrameDistances, tracking_counts, tracking_metrics
from kinetrace.media.source import open_source
from kinetrace.pose2d.estimation import estimate_keypoints

# Each clip, and the interval in frames between its labels.
CLIPS = {"outdoor_acrobatics": 5, "portrait_two_people": 2, "walk_in_one_by_one": 5, "street_crowd": 1}
CLIPS |= {f"pose2sim_cam0{number}": 10 for number in range(1, 5)}
CROWD = "street_crowd"  # reported apart, because it has 29 people and only 8 frames
_MIN_IOU = 0.5
_IGNORED_ID = 0


@dataclass(frozen=True, eq=False)
class LabelledClip:
    """`labels` has rows of frame, ID, left, top, right and bottom, for every `interval`-th frame."""

    name: str
    video: Path
    interval: int
    labels: np.ndarray

    def score(self, people: Sequence[Keypoints], frame_count: int, size: tuple[int, int]) -> Counter[str]:
        """Returns the counts for `tracking_metrics`. A person's box is drawn around their keypoints."""
        return tracking_counts(self._distances(people, frame, size) for frame in range(0, frame_count, self.interval))

    def _distances(self, people: Sequence[Keypoints], frame: int, size: tuple[int, int]) -> FrameDistances:
        rows = self.labels[self.labels[:, 0] == frame]
        truth, ignored = rows[rows[:, 1] != _IGNORED_ID], rows[rows[:, 1] == _IGNORED_ID, 2:]
        points = {n: person.points[person.frames == frame] for n, person in enumerate(people)}
        ids = np.array([n for n in points if np.isfinite(points[n]).any()], int)
        boxes = np.array([box_around_keypoints(points[n][0]) for n in ids]).reshape(-1, 4).clip(0, [*size, *size])
        ious = iou(truth[:, None, 2:], boxes)
        centres = box_centre(boxes)[:, None]
        in_ignored = ((ignored[:, :2] <= centres) & (centres <= ignored[:, 2:])).all(axis=-1).any(axis=1)
        counted = (ious >= _MIN_IOU).any(axis=0) | ~in_ignored
        return truth[:, 1], ids[counted], np.where(ious >= _MIN_IOU, 1 - ious, np.nan)[:, counted]


def labelled_clips(data: Path) -> list[LabelledClip]:
    """Fetches the Pose2Sim demo if it is missing."""
    pose2sim = pose2sim_demo()[0][0].parents[2] / "Demo_MultiPerson" / "videos"
    clips = []
    for name, interval in CLIPS.items():
        folder = pose2sim if name.startswith("pose2sim_") else data / "videos"
        labels = np.loadtxt(Path(__file__).parent / "labels" / f"{name}.csv", int, delimiter=",", skiprows=1)
        clips.append(LabelledClip(name, folder / f"{name.removeprefix('pose2sim_')}.mp4", interval, labels))
    return clips


def idf1(data: Path) -> Iterator[str]:
    """Each quality, and two named networks. The default is also given clip by clip."""
    clips = labelled_clips(data)
    settings = {quality: {"quality": quality} for quality in ("balanced", "fast", "best")}
    settings["YOLOX-nano detector"] = {"detector": data / "models" / "yolox_nano.onnx"}
    settings["YOLO11n-pose"] = {"model": data / "models" / "yolo11n-pose.onnx"}
    for name, options in settings.items():
        backend, counts = kinetrace.load_pose_networks(**options), {}
        for clip in clips:
            recording = estimate_keypoints(open_source(clip.video), backend)
            counts[clip.name] = clip.score(recording.keypoints, len(recording.frames), recording.size)
            if name == "balanced":
                people = f"{len(recording.keypoints)} IDs for {clip.labels[:, 1].max()} people"
                yield f"  {clip.name:20} {_describe(counts[clip.name])}, {people}"
        crowd = counts.pop(CROWD)
        yield f"{name:22} {_describe(sum(counts.values(), Counter()))}; crowd: {_describe(crowd)}"


def _describe(counts: Counter[str]) -> str:
    metrics = tracking_metrics(counts)
    return (
        f"IDF1 {metrics['idf1']:5.1f}, MOTA {metrics['mota']:5.1f}, {metrics['switches']} ID switches, "
        f"{metrics['misses']} misses and {metrics['false_positives']} false positives in {counts['labels']} boxes"
    )
