"""Videos of a green disc whose position identifies the frame, and captures whose only keypoint is that disc."""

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
_STRIDE = 7  # cells that the disc moves per frame; coprime with the 60 cells


def disc_frames(count=48):
    images = np.full((count, SIZE[1], SIZE[0], 3), (30, 30, 150), np.uint8)
    for index, image in enumerate(images):
        row, column = divmod(index * _STRIDE % 60, _COLUMNS)
        cv2.circle(image, (_CELL * column + _CELL // 2, _CELL * row + _CELL // 2), 12, (20, 210, 20), -1)
    return list(images)


def mask_centroid(mask):
    return np.argwhere(mask).mean(axis=0)[::-1] + 0.5


def find_disc(rgb):
    """Returns the disc's centre as (x, y) pixels."""
    return mask_centroid(rgb[..., 1].astype(int) - rgb[..., [0, 2]].max(axis=-1) > 60)


def frame_index_at(point, size):
    """Returns the index of the frame whose disc is at this point of an image of this size."""
    column, row = (np.divide(point, size) * SIZE // _CELL).astype(int).tolist()
    return (row * _COLUMNS + column) * pow(_STRIDE, -1, 60) % 60


def add_audio_track(source, path):
    """Copies a video, adding a tone in AAC."""
    with av.open(source) as old, av.open(path, "w") as new:
        video, audio = new.add_stream_from_template(old.streams.video[0]), new.add_stream("aac", 48000, layout="mono")
        tone = np.sin(np.arange(48000 * old.duration // av.time_base, dtype=np.float32) / 20)[None]
        frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = video
                new.mux(packet)
        new.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def disc_capture(path, **settings):
    """Returns the capture that a run with `fps`, `start` and `end` would make. Left knee flexion is the frame index."""
    source = open_source(path, **settings)
    rows = [(frame.index, frame.time, find_disc(frame.rgb())) for frame in source.frames()]
    frames, times, points = map(np.array, zip(*rows, strict=True))
    confidence = np.ones(len(frames))
    keypoints = Keypoints(Skeleton(("disc",)), frames, times, points[:, None], confidence[:, None], confidence)
    motion = motion_from_angles(times, {"left_knee": ("Y", frames)})
    view = View(str(path), source.kind, source.sha256(), frames, times, Camera.assume(source.size))
    view = replace(view, start=settings.get("start"), end=settings.get("end"))
    return Capture((view,), (Person(1, (keypoints,), motion, angles=joint_angles(motion)),), settings)
