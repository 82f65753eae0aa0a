"""Makes a 2D dataset from a 3D one, by projecting its joints into its videos."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.evaluate.pose_table import PoseTable
from kinetrace.evaluate.sets2d.dataset import ClipVideo, Dataset2D, DatasetImage
from kinetrace.evaluate.sets3d import DatasetProtocol, Sequence3D
from kinetrace.media.frame import Frame
from kinetrace.media.source import open_source

_NOTE = "The labels are the dataset's 3D joints in each view, and the boxes are drawn around them with a margin."
_FITTED_CAMERA_NOTE = "The dataset has no calibration, so the labels also have the error of a fitted camera."


def project_set(protocol: DatasetProtocol, sequences: list[Sequence3D], folder: Path) -> Dataset2D:
    """Each scored frame of each video is an image. A joint that lies outside the image is not labelled."""
    images: list[DatasetImage] = []
    labels, videos, shot_of = [], {}, attrgetter("shot")
    for shot, group in groupby(sorted(sequences, key=shot_of), shot_of):
        people = list(group)
        first = people[0]
        video = videos[shot] = ClipVideo(first.video, first.rate * first.step)
        size = open_source(video.path, video.rate).size if video.path and video.path.exists() else first.placed.size
        frames = np.unique(np.concatenate([person.frames[person.counted] for person in people]))
        for track, person in enumerate(people):
            points = person.pixels[person.counted] * np.divide(size, person.placed.size)
            points[((points < 0) | (points > size)).any(axis=-1) | (person.positions[person.counted, :, 2] <= 0)] = (
                np.nan
            )
            rows = len(images) + np.searchsorted(frames, person.frames[person.counted])
            table = PoseTable.create(person.skeleton.joints, rows, points, track_ids=[track] * len(rows))
            labels.append(table.take(np.flatnonzero(table.confidence.any(axis=1))).fill_boxes())
        images += [DatasetImage(f"{shot}/{frame}", "", shot, frame, first.action) for frame in frames.tolist()]
    return Dataset2D(
        protocol.title,
        folder,
        images,
        PoseTable.concatenate(labels),
        single_person=not protocol.multi_person,
        boxes_complete=not protocol.multi_person,
        notes=(_NOTE,) if protocol.has_2d_truth else (_NOTE, _FITTED_CAMERA_NOTE),
        videos=videos,
    )


def require_videos(dataset: Dataset2D) -> None:
    """Checks for every video in advance, since a result on some could be mistaken for one on all."""
    for clip, video in dataset.videos.items():
        if video.path is None or not video.path.exists():
            where = f" It should be {video.path}." if video.path else " Give the dataset as released, with its videos."
            raise InputError(f"{dataset.title} has no video of {clip} here.{where}")


def read_video_frames(dataset: Dataset2D, indices: Iterable[int]) -> Iterator[tuple[int, Frame]]:
    """Decodes these increasing images. Those that lie beyond the end of their video are left out."""
    for clip, group in groupby(indices, lambda index: dataset.images[index].clip):
        wanted, (path, rate) = {dataset.images[index].frame: index for index in group}, dataset.videos[clip]
        assert path is not None
        with closing(open_source(path, rate).frames()) as frames:
            for frame in frames:
                if frame.index in wanted:
                    yield wanted.pop(frame.index), frame
                if not wanted:
                    break
