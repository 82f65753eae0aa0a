"""Triangulates and fits one person again from edited keypoints, with the cameras and clocks of a finished capture."""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.ik.edited_keypoints import enforce_edits
from kinetrace.core.capture import View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import DEFAULT_STATURE_M
from kinetrace.lift.lifter import Lifter
from kinetrace.rig.association.config import DEFAULT_ASSOCIATION
from kinetrace.rig.association.detections import collect_detections
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.person import triangulate_person
from kinetrace.rig.view import CameraView
from kinetrace.rig.world import person_stature


def refit_person(views: Sequence[View], tracks: Sequence[Keypoints], lifter: Lifter) -> Motion | None:
    """Takes the tracks' identity and sides as they are. None if no two of the cameras in use agree on the person."""
    # The first view is the reference clock, even if its camera was left out.
    kept = [index for index, view in enumerate(views) if view.used or index == 0]
    cameras = [_to_camera_view(views[index], tracks[index]) for index in kept]
    detections = collect_detections(cameras, DEFAULT_ASSOCIATION)
    frames, rows = np.unique(detections.frames, return_inverse=True)
    members = np.full((len(frames), len(cameras)), -1)
    members[rows, detections.views] = np.arange(len(rows))
    usable = np.array([views[index].used for index in kept])
    if not (((members >= 0) & usable).sum(axis=1) >= 2).any():
        return None

    stature = DEFAULT_STATURE_M
    for _ in range(2):  # The threshold for outliers depends on the stature, which the first pass measures.
        person = triangulate_person(cameras, detections, frames, members, stature, usable, correct_swaps=False)
        if np.isnan(person.points).all():
            return None
        stature = person_stature(person)
    fit = seen_of(person, cameras, lifter)
    used_tracks = [tracks[index].take(slice(None if views[index].used else 0)) for index in kept]
    return enforce_edits(fit, used_tracks, [camera.offset for camera in cameras]).motion


def _to_camera_view(view: View, track: Keypoints) -> CameraView:
    assert view.camera is not None
    tracks = (track,) if len(track.frames) else ()
    return CameraView(view.source, view.camera, view.frames, view.times, tracks, view.clock_offset)
