"""Videos of a green disc that leaps about, and captures whose one keypoint is that disc."""

from dataclasses import replace

import av
import cv2
import numpy as np

from kinetrace.body.angles import joint_angles
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import Skeleton
from kinetrace.media.source import open_source
from kinetrace.pipeline.result import Capture
from support.fitted_motions import motion_from_angles

SIZE, _CELL, _COLUMNS = (320, 192), 32, 10
_STRIDE = 7  # cells that the disc leaps from frame to frame; it shares no factor with the 60 cells


def disc_frames(count=48):
    pictures = np.full((count, SIZE[1], SIZE[0], 3), (30, 30, 150), np.uint8)
    for index, picture in enumerate(pictures):
        row, column = divmod(index * _STRIDE % 60, _COLUMNS)
        cv2.circle(picture, (_CELL * column + _CELL // 2, _CELL * row + _CELL // 2), 12, (20, 210, 20), -1)
    return list(pictures)


def mask_centroid(mask):
    return np.argwhere(mask).mean(axis=0)[::-1] + 0.5


def find_disc(rgb):
    """x and y."""
    return mask_centroid(rgb[..., 1].astype(int) - rgb[..., [0, 2]].max(axis=-1) > 60)


def frame_index_at(point, size):
    """Which of `disc_frames` has its disc at this point of a picture of this size."""
    column, row = (np.divide(point, size) * SIZE // _CELL).astype(int).tolist()
    return (row * _COLUMNS + column) * pow(_STRIDE, -1, 60) % 60


def add_audio_track(source, path):
    """A copy of a video, with a tone in AAC."""
    with av.open(source) as old, av.open(path, "w") as new:
        picture, sound = new.add_stream_from_template(old.streams.video[0]), new.add_stream("aac", 48000, layout="mono")
        tone = np.sin(np.arange(48000 * old.duration // av.time_base, dtype=np.float32) / 20)[None]
        frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = picture
                new.mux(packet)
        new.mux([*sound.encode(frame), *sound.encode(None)])
    return path


def disc_capture(path, **settings):
    """As a run with `fps`, `start` and `end` would make it. The left knee is bent by a degree for each frame."""
    source = open_source(path, **settings)
    found = [(frame.index, frame.time, find_disc(frame.rgb())) for frame in source.frames()]
    frames, times, points = map(np.array, zip(*found, strict=True))
    sure = np.ones(len(frames))
    keypoints = Keypoints(Skeleton(("disc",)), frames, times, points[:, None], sure[:, None], sure)
    motion = motion_from_angles(times, {"left_knee": ("Y", frames)})
    view = View(str(path), source.kind, source.sha256(), frames, times, Camera.assume(source.size))
    view = replace(view, start=settings.get("start"), end=settings.get("end"))
    return Capture((view,), (Person(1, (keypoints,), motion, angles=joint_angles(motion)),), settings)
