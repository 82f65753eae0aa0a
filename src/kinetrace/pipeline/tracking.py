"""Tracks a video, and tracks it again if the result shows that it is stored sideways or shows only legs."""

import functools
from contextlib import closing
from dataclasses import replace

from kinetrace.core.capture import Recording
from kinetrace.core.options import Progress
from kinetrace.media.black_bars import find_picture
from kinetrace.media.decode.video import Video
from kinetrace.media.frame import Frame
from kinetrace.media.source import FrameSource
from kinetrace.pipeline import inputs
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pose2d.backend import PoseBackend
from kinetrace.pose2d.estimation import estimate_keypoints
from kinetrace.pose2d.orientation import estimate_rotation
from kinetrace.pose2d.prominence import is_moving
from kinetrace.pose2d.truncation import count_whole_poses, drop_truncated_legs

_LEGS_ONLY_NOTE = "Only legs are in view, so the hips are inferred, and no angle above the knees is given."
_MIN_SHARE_WITH_BODIES = 0.2  # of the frames; with whole bodies in fewer, legs alone are looked for too
_MIN_LEGS_GAIN = 2  # legs alone must be found in this many times as many frames


def track_source(
    source: FrameSource, backend: PoseBackend, options: CaptureOptions, progress: Progress, only_view: bool
) -> tuple[Recording, FrameSource]:
    """Returns everyone's keypoints, and the source whose images they are in, which may be a rotated one."""

    def track(source: FrameSource, backend: PoseBackend, options: CaptureOptions) -> Recording:
        cache = options.cache.chunks(source.sha256(), backend, options)
        return estimate_keypoints(source, backend, progress, options.part, cache)

    def read_first_frame() -> Frame:
        if isinstance(source, Video):
            return source.first_frame()
        with closing(source.between(source.start, source.end).frames()) as frames:
            return next(frames)

    recording, notes = track(source, backend, options), []
    is_single_video = only_view and source.kind != "photo"
    # A calibration describes the images as they are stored.
    if is_single_video and options.rotate is None and options.calibration is None:
        degrees, certain = estimate_rotation(recording.keypoints, read_first_frame)
        degrees = -degrees % 360 if options.mirrored else degrees  # the rotation comes before the flip
        stored = "upside down" if degrees == 180 else "sideways"
        if certain:
            options = replace(options, rotate=degrees)
            source = inputs.reopen_frames(source, options)
            recording = track(source, backend, options)
            notes.append(f"The video is {stored}, and was rotated {degrees}° clockwise. To undo that, give --rotate 0.")
        elif degrees:
            notes.append(f"Nobody is upright in this video. If it is {stored}, give --rotate {degrees}.")
    whole_poses = sum(map(count_whole_poses, recording.keypoints))
    few_bodies = whole_poses < _MIN_SHARE_WITH_BODIES * len(recording.frames)
    if is_single_video and few_bodies and (legs_backend := backend.for_legs_only()):
        legs = track(source, legs_backend, options)
        # Furniture has legs too, but they do not move.
        legs = replace(legs, keypoints=tuple(filter(is_moving, legs.keypoints)))
        if sum(len(track.frames) for track in legs.keypoints) > _MIN_LEGS_GAIN * whole_poses:
            recording, notes = legs, [*notes, _LEGS_ONLY_NOTE]
    if source.kind != "photo":
        corners = functools.cache(lambda: find_picture(read_first_frame()).corners)
        recording = replace(recording, keypoints=tuple(drop_truncated_legs(k, corners) for k in recording.keypoints))
    return replace(recording, notes=(*recording.notes, *notes)), source
