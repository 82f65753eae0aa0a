"""Tells a video that is stored sideways or upside down from one of someone who lies down or stands on their hands."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import LIMB_JOINTS, both_sides
from kinetrace.core.time_series import interpolate_gaps, moving_average
from kinetrace.media.frame import Frame

_MIN_DURATION_S = 0.5  # anything shorter may be one moment of a somersault
_MAX_UPRIGHT_FRACTION = 0.1  # of everyone's frames; a video in which people are upright for longer is as it should be
_MIN_TURNED_FRACTION = 0.6  # of those frames, in which the head points the same other way
_MIN_EVIDENCE_FRACTION = 0.25  # of the frames, in which a test must hold
# Lengths are in trunk lengths, from the hips to the shoulders.
_MIN_HIP_HEIGHT = 1.0  # above the lower ankle, when standing
_MAX_OVERHANG = 0.3  # of the centre of mass beyond the ankles when standing,
_MAX_OVERHANG_PER_STRIDE = 0.3  # plus this times their spread, since a runner leans
_MIN_ELBOW_DROP = 0.25  # from the shoulders towards the hips; in a handstand or a headstand the elbows are higher
_MAX_SUPPORT_HEIGHT = 0.4  # of a joint that bears weight, above the lowest joint
_MAX_SUPPORT_SD, _SUPPORT_RADIUS_S = 0.1, 0.75  # of its position, within this time on either side
_MAX_PLANTED_SD = 0.05  # the same, of an ankle that is stood on or a wrist that is hung from
_MAX_SWIMMER_DRIFT = 0.5  # the standard deviation of the hips across the body's axis
_MIN_REACH = 0.4  # of a wrist beyond the shoulders, when it is over the head
# The share of the body's mass at each pair of joints.
_MASS = {"shoulder": 0.32, "elbow": 0.05, "wrist": 0.03, "hip": 0.37, "knee": 0.16, "ankle": 0.07}
_UPPER_JOINTS = ("shoulder", "elbow", "wrist", "hip")
# The least `vertical_layering` of the rotated scene. Of COCO's photos, over 99 % exceed the first when upright,
# and 5 % exceed the second when sideways.
_MIN_LAYERING_UNSUPPORTED, _MIN_LAYERING_SUPPORTED = -0.6, 0.3
_THUMBNAIL_PX, _BLACK = 48, 24

_Joints = dict[str, np.ndarray]  # (T, 2) left and right keypoints as x + iy, with y down


class RotationEstimate(NamedTuple):
    """The clockwise rotation that would make people upright. Unless it is `certain`, they may really be lying down."""

    degrees: int = 0
    certain: bool = False


def estimate_rotation(tracks: Sequence[Keypoints], read_frame: Callable[[], Frame]) -> RotationEstimate:
    """A video is sideways if someone would be standing once it is rotated, and nothing holds them up as it is.

    `read_frame` returns the video's first frame. It is called only for someone who seems to stand sideways.
    """
    tracks = [
        track
        for track in tracks
        if set(LIMB_JOINTS) <= set(track.skeleton.joints) and np.ptp(track.times) >= _MIN_DURATION_S
    ]
    counts = np.reshape([_count_directions(track) for track in tracks], (-1, 4))
    totals, turns = counts.sum(axis=0), int(counts.sum(axis=0).argmax())
    if totals[0] >= _MAX_UPRIGHT_FRACTION * totals.sum() or totals[turns] < _MIN_TURNED_FRACTION * totals.sum():
        return RotationEstimate()
    main = tracks[counts[:, turns].argmax()]
    trunk = np.nanmedian(np.abs((_joint_pair(main, "shoulder") - _joint_pair(main, "hip")).mean(axis=1)))
    stored = {name: _joint_pair(main, name) / trunk for name in _MASS}
    rotated = {name: pair * 1j**turns for name, pair in stored.items()}
    hip_heights = np.fmax.reduce(rotated["ankle"].imag, axis=1) - rotated["hip"].imag.mean(axis=1)
    if turns == 2:
        arms_hang = ((rotated["elbow"] - rotated["shoulder"]).imag > _MIN_ELBOW_DROP).any(axis=1)
        return RotationEstimate(180, _often(arms_hang & ~(hip_heights < _MIN_HIP_HEIGHT)))
    standing = (hip_heights > _MIN_HIP_HEIGHT) & _is_balanced(rotated)
    if not _often(standing):
        return RotationEstimate(90 * turns * _often(np.isnan(hip_heights)))
    unsupported = _often(standing & ~_is_supported(stored, main.times)) and not _may_be_swimming(rotated, main.times)
    min_layering = _MIN_LAYERING_UNSUPPORTED if unsupported else _MIN_LAYERING_SUPPORTED
    return RotationEstimate(90 * turns, -vertical_layering(read_frame(), tracks) > min_layering)


def _often(flags: np.ndarray) -> bool:
    return bool(flags.mean() >= _MIN_EVIDENCE_FRACTION)


def _joint_pair(track: Keypoints, name: str) -> np.ndarray:
    """Returns the (T, 2) left and right keypoints as x + iy. Multiplying by i rotates them clockwise."""
    return track.points[:, track.skeleton.indices(both_sides(name))] @ np.array([1, 1j])


def _count_directions(track: Keypoints) -> np.ndarray:
    """Returns the (4,) frames, weighted by the body's size, that 0 to 3 clockwise quarter turns make upright."""
    shoulders, hips, ankles = (_joint_pair(track, name).mean(axis=1) for name in ("shoulder", "hip", "ankle"))
    up = shoulders - np.where(np.isnan(ankles), hips, ankles)
    up = up[np.isfinite(up)]
    return np.bincount(np.rint(-np.angle(up * 1j) / (np.pi / 2)).astype(int) % 4, np.abs(up), 4)


def _is_balanced(joints: _Joints) -> np.ndarray:
    """Returns (T,) whether the centre of mass is over the feet."""
    ankles, hips = joints["ankle"].real, joints["hip"].real
    centre = sum(mass * np.where(np.isnan(joints[name]), hips, joints[name].real) for name, mass in _MASS.items())
    spread = np.ptp(ankles, axis=1)
    return np.abs((centre - ankles).mean(axis=1)) - spread / 2 < _MAX_OVERHANG + _MAX_OVERHANG_PER_STRIDE * spread


def _is_supported(joints: _Joints, times: np.ndarray) -> np.ndarray:
    """Returns (T,) whether a hand, an elbow, a shoulder or a hip could be resting on a floor.

    It must be about as low as any joint gets, and still: in the image or, if the camera moves, relative to a foot.
    """
    supported = np.zeros(len(times), bool)
    for origin in (0, joints["ankle"][:, :1], joints["ankle"][:, 1:]):
        upper = np.hstack([joints[name] for name in _UPPER_JOINTS]) - origin
        lowest = np.nan_to_num(np.fmax.reduce((np.hstack(list(joints.values())) - origin).imag, axis=1))[:, None]
        floor = moving_average(lowest, times, _SUPPORT_RADIUS_S) + np.sqrt(2) * _moving_sd(lowest, times)
        is_low, is_still = floor - upper.imag < _MAX_SUPPORT_HEIGHT, _moving_sd(upper, times) < _MAX_SUPPORT_SD
        supported |= (is_low & is_still).any(axis=1)
    return supported


def _may_be_swimming(rotated: _Joints, times: np.ndarray) -> bool:
    """Water holds a swimmer up. Their hands reach beyond their head, no limb rests, and they keep to their line."""
    overhead = np.any((rotated["shoulder"] - rotated["wrist"]).imag > _MIN_REACH, axis=1)
    resting = np.any(_moving_sd(np.hstack([rotated["ankle"], rotated["wrist"]]), times) < _MAX_PLANTED_SD, axis=1)
    return _often(overhead) and not _often(resting) and np.nanstd(rotated["hip"].real) < _MAX_SWIMMER_DRIFT


def _moving_sd(paths: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Returns the (T, N) standard deviations of (T, N) complex paths within `_SUPPORT_RADIUS_S` of each time."""
    points = interpolate_gaps(np.dstack([paths.real, paths.imag]), times)
    mean, mean_square = (moving_average(values, times, _SUPPORT_RADIUS_S) for values in (points, points**2))
    return np.sqrt(np.abs(mean_square - mean**2).sum(axis=-1))


def vertical_layering(frame: Frame, people: Sequence[Keypoints] = ()) -> float:
    """Returns the log of how much more a scene differs from its vertical flip than from its horizontal one.

    It is mostly positive for an upright scene, whose floor is unlike its sky or ceiling. People and black bars do not
    count.
    """
    image = frame.rgb((_THUMBNAIL_PX, _THUMBNAIL_PX)).astype(np.float32)
    background = np.ones(image.shape[:2], np.uint8)
    for track in people:
        if track.frames[0] == frame.index and len(points := track.points[0][track.confidence[0] > 0]):
            outline = cv2.convexHull((points * _THUMBNAIL_PX / frame.size).astype(np.int32))
            cv2.fillConvexPoly(background, outline, 0)
            cv2.polylines(background, [outline], True, 0, 3)
    lit = image.max(axis=2) > _BLACK
    scene = np.ix_(*(np.flatnonzero(lit.any(axis=axis))[1:-1] for axis in (1, 0)))  # without a bar's blurred edge
    image, background = image[scene], background[scene]

    def flip_difference(axis: int) -> float:
        both = background * np.flip(background, axis)
        return 1 + (np.abs(image - np.flip(image, axis)).mean(axis=2) * both).sum() / max(both.sum(), 1)

    return float(np.log(flip_difference(0) / flip_difference(1)))
