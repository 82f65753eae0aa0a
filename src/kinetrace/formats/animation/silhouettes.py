"""Reads a person's silhouettes from a capture's sources again, for the mesh's build."""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.skinning.armature import TO_Y_UP
from kinetrace.body.skinning.silhouette_fit import Silhouette
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.core.time_series import nearest_rows
from kinetrace.formats.animation.clips import AnimationClip, start_time
from kinetrace.media.source import reopen_source
from kinetrace.models import store
from kinetrace.models.catalog import BLAZEPOSE_FULL
from kinetrace.pose2d.blazepose.second_pass import PersonMask, estimate_masks

_MAX_SILHOUETTES = 24  # of a person, in all the views together
_MIN_EXTENT_PX = 100  # a smaller person's limbs are only a few pixels wide
_MIN_VISIBLE_LIMB_JOINTS = 8  # as in a side view
FrameMask = tuple[View, int, PersonMask]  # with the frame's row in the view


def read_masks(capture: CaptureData, progress: Progress) -> dict[int, list[FrameMask]]:
    """Everyone's masks by ID, from frames that show the whole person, spread over the recording.

    Raises:
        InputError: a source has moved or changed.
        ModelError: the network is missing and cannot be downloaded.
    """
    masks: dict[int, list[FrameMask]] = {person.id: [] for person in capture.people}
    views = {n: view for n, view in enumerate(capture.views) if view.used and view.kind not in ("keypoints", "motion")}
    for index, view in views.items():
        count = -(-_MAX_SILHOUETTES // len(views))
        tracks = [_select_frames(person, person.views[index], view, count) for person in capture.people]
        if any(len(track.frames) for track in tracks):
            source, (weights,) = reopen_source(capture, view, "the build"), store.fetch([BLAZEPOSE_FULL], progress)
            for own, track, found in zip(
                masks.values(), tracks, estimate_masks(weights, source, tracks, progress), strict=True
            ):
                rows = np.searchsorted(view.frames, track.frames).tolist()
                own += [(view, row, mask) for row, mask in zip(rows, found, strict=True) if mask]
    return masks


def _select_frames(person: Person, track: Keypoints, view: View, count: int) -> Keypoints:
    limbs, motion = track.skeleton.present_indices(LIMB_JOINTS), person.motion
    # Without the person's travel, the mesh cannot be projected into the image.
    if motion.origin != "world" or len(limbs) < len(LIMB_JOINTS) or not len(motion.times):
        return track.take(slice(0))
    times = track.times + view.clock_offset
    usable = np.isfinite(track.points[:, limbs]).all(axis=(1, 2)) & (track.extents >= _MIN_EXTENT_PX)
    usable &= (track.confidence[:, limbs] >= CONFIDENCE_THRESHOLD).sum(axis=1) >= _MIN_VISIBLE_LIMB_JOINTS
    rows = np.flatnonzero(usable & (motion.times[0] <= times) & (times <= motion.times[-1]))
    count = min(count, len(rows))
    return track.take(rows[((np.arange(count) + 0.5) * len(rows) / max(count, 1)).astype(int)])


def pose_masks(capture: CaptureData, clip: AnimationClip, masks: Sequence[FrameMask]) -> list[Silhouette]:
    """Pairs each of a person's masks with their clip's pose at that time."""
    silhouettes, armature, times = [], clip.rest.armature, clip.times + start_time(capture)
    for view, row, mask in masks:
        (key,), camera = nearest_rows(view.times[row : row + 1] + view.clock_offset, times), view.camera_at(row)
        assert camera is not None
        rotations = clip.local_rotations[key].copy()
        for bone, parent in enumerate(armature.parents[1:], start=1):
            rotations[bone] = rotations[parent] @ rotations[bone]
        heads = clip.root_positions[key] + forward_kinematics(armature, clip.rest.offsets, rotations)
        origins = camera.world_to_camera((heads - (rotations @ clip.rest.heads[..., None])[..., 0]) @ TO_Y_UP)
        transforms = np.dstack([camera.rotation @ TO_Y_UP.T @ rotations, origins])
        silhouettes.append(Silhouette(mask.logits > 0, mask.to_image, camera, transforms))
    return silhouettes
