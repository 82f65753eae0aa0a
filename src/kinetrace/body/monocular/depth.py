"""Gives lifted poses their true size and distance, and corrects them along the lines of sight, from depth images.

A sensor measures the skin, or whatever hides it. The lifted pose, with spheres along its bones, predicts
how far behind the visible surface each joint lies. The further that is, the less the measurement counts.

A range is a distance from the camera's centre, which does not change when a moving camera is stabilised.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kinetrace.body.monocular.stabilisation import Stabilisation
from kinetrace.body.monocular.trajectory import CameraSpacePoses, solve_root_per_frame
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate_gaps, moving_average

# Takes each person's (T,) frames and (T, ..., 2) points, as `media.depth.DepthFrames.sample` does.
DepthSampler = Callable[[Sequence[tuple[np.ndarray, np.ndarray]]], list[np.ndarray]]

# Metres from each joint to the clothed surface, for a person of standard size: about the mannequin's cross-sections.
_RADII = {"pelvis": 0.11, "spine": 0.11, "thorax": 0.1, "neck": 0.055, "head": 0.09, "shoulder": 0.055, "elbow": 0.04}
_RADII |= {"wrist": 0.03, "hand": 0.03, "hip": 0.09, "knee": 0.055, "ankle": 0.04, "toe": 0.025, "heel": 0.03}
_RADII_M = np.array([_RADII[joint.split("_")[-1]] for joint in BODY.joints])
_SAMPLED = np.array([not joint.endswith(("toe", "heel")) for joint in BODY.joints])  # these merge with the floor
_TRUNK = BODY.indices(("pelvis", "spine", "thorax", "left_hip", "right_hip", "left_shoulder", "right_shoulder"))
_ALONG_BONE = np.array([0, 0.25, 0.5, 0.75])[:, None]  # where the spheres are, from each joint towards its parent
_BONE_INCIDENCE = (np.eye(len(BODY)) - np.eye(len(BODY))[BODY.parents])[1:]

# Around each keypoint, a centre and a ring of samples.
_PATCH_RADIUS_M = 0.03
_PATCH = np.array([(0, 0), *((np.cos(angle), np.sin(angle)) for angle in np.arange(8) * np.pi / 4)])
_MAX_REACH_M = 1.0  # a surface that is further from the trunk than this is not part of the body

_SURFACE_SIGMA_M = 0.025  # of a visible joint's range
_HIDDEN_SIGMA_FRACTION = 0.7  # of the thickness of whatever else lies before the joint
_LIFTED_BONE_SIGMA = 0.35  # of a lifted bone's extent along the line of sight, as a fraction of its length
_MAX_RANGE_RATIO = 0.3  # the log ratio to the range from apparent size, beyond which something else was measured
_MIN_JOINTS, _MIN_MEASURED_SHARE = 4, 0.1  # in a frame that counts as measured, and of such frames in a track
_SMOOTHING_RADIUS_S = 0.04
_NOTED_MISSING_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class JointRanges:
    """What depth images say about one person.

    Attributes:
        of_joints: (T, J) metres from the camera's centre to each joint; NaN where it was not measured.
        weights: (T, J) the inverse variances of those.
        of_root: (T,) metres to the pelvis, from all the joints; NaN in frames without depth.
    """

    of_joints: np.ndarray
    weights: np.ndarray
    of_root: np.ndarray


def measure_people(
    people: Sequence[tuple[np.ndarray, CameraSpacePoses]],
    camera: Camera,
    stabilisation: Stabilisation | None,
    sample: DepthSampler,
) -> list[tuple[np.ndarray, JointRanges] | None]:
    """Each person's (T, J, 3) true metres about the pelvis, and their ranges; None if the images hardly show them.

    `people` are (T,) frames and lifted poses of standard size. All poses are in the axes of the stabilised camera.
    """
    placed, requests = [_place_on_rays(track) for _, track in people], []
    for (frames, _), positions in zip(people, placed, strict=True):
        patches = positions[:, :, None] + _PATCH_RADIUS_M * _PATCH @ np.eye(2, 3)
        pixels = (patches[..., :2] / patches[..., 2:]).reshape(len(frames), -1, 2)
        if stabilisation:
            pixels = stabilisation.at(frames).restore(pixels @ camera.matrix[:2, :2].T + camera.matrix[:2, 2], camera)
            pixels = camera.rays(pixels)[..., :2]
        requests.append((frames, pixels.reshape(*patches.shape[:-1], 2).astype(np.float32)))
    to_image = camera.matrix[:2] / np.array(camera.size)[:, None]
    depths = sample([(frames, camera.distort(xy) @ to_image[:, :2].T + to_image[:, 2]) for frames, xy in requests])
    return [
        _measure_person(track, positions, along_axis * np.sqrt(1 + (xy**2).sum(axis=-1)))
        for (_, track), positions, (_, xy), along_axis in zip(people, placed, requests, depths, strict=True)
    ]


def describe_coverage(people: Sequence[JointRanges | None]) -> list[str]:
    """Notes on whom, and what share of the first person's frames, the depth images do not show."""
    notes = []
    if missing := people.count(None):
        who = f"{missing} of the {len(people)} people" if missing < len(people) else "anyone"
        notes.append(f"The depth images do not show {who}, whose size and distance are therefore estimates.")
    if people[0] and (share := np.isnan(people[0].of_root).mean()) > _NOTED_MISSING_SHARE:
        notes.append(f"Person 1 has no depth in {share:.0%} of their frames, where their distance is an estimate.")
    return notes


def _place_on_rays(track: CameraSpacePoses) -> np.ndarray:
    """(T, J, 3) the poses at the distance that their apparent size gives, with each joint moved onto its keypoint."""
    positions = solve_root_per_frame(track)[0][:, None] + track.poses
    on_rays = track.rays * np.linalg.norm(positions, axis=-1, keepdims=True)
    return np.where((track.weights > 0)[..., None], on_rays, positions)


def _measure_person(
    track: CameraSpacePoses, positions: np.ndarray, samples: np.ndarray
) -> tuple[np.ndarray, JointRanges] | None:
    """`positions` are from `_place_on_rays`, and `samples` are the (T, J, N) ranges of the surface around them."""
    surface = np.where(track.visible & _SAMPLED, apply_in_chunks(_near_surface, samples), np.nan)
    lifted, thickness = np.linalg.norm(positions, axis=-1), apply_in_chunks(_thickness_before_joints, positions)
    # Apparent size gives the range of a person of standard size, so the ratio to the measured range is their scale.
    log_ratios = _nan_quantile(np.log(surface / np.maximum(lifted - thickness, 0.1)), 0.5)
    measured = np.count_nonzero(~np.isnan(surface), axis=1) >= _MIN_JOINTS
    if measured.mean() < _MIN_MEASURED_SHARE:
        return None
    log_scale = _nan_quantile(log_ratios[measured], 0.5)
    measured &= np.abs(log_ratios - log_scale) < _MAX_RANGE_RATIO
    scale = float(np.exp(log_scale))

    ranges = np.where(measured[:, None], surface + scale * thickness, np.nan)
    weights = ~np.isnan(ranges) / (_SURFACE_SIGMA_M**2 + (_HIDDEN_SIGMA_FRACTION * (thickness - _RADII_M)) ** 2)
    about_root = scale * (lifted - lifted[:, :1])
    bone_lengths = scale * np.linalg.norm(track.poses[0] - track.poses[0, BODY.parents], axis=-1)[1:]
    shifts = np.full(ranges.shape, np.nan)
    shifts[measured] = apply_in_chunks(
        partial(_solve_shifts, bone_lengths=bone_lengths), (ranges - about_root)[measured], weights[measured]
    )
    root_ranges = shifts[:, 0].copy()
    corrections = moving_average(np.nan_to_num(shifts - shifts[:, :1]), track.times, _SMOOTHING_RADIUS_S)
    root_scale = interpolate_gaps((root_ranges / lifted[:, 0])[:, None, None], track.times)[:, 0]
    corrected = unit_vector(positions) * (root_scale * lifted[:, :1] + about_root + corrections)[..., None]
    return corrected - corrected[:, :1], JointRanges(ranges, weights, root_ranges)


def _near_surface(samples: np.ndarray) -> np.ndarray:
    """(T, J) from (T, J, N) samples. A keypoint is often at the edge of its limb, so the nearer samples are taken."""
    trunk = _nan_quantile(samples[:, _TRUNK].reshape(len(samples), -1), 0.5)
    return _nan_quantile(np.where(np.abs(samples - trunk[:, None, None]) < _MAX_REACH_M, samples, np.nan), 0.3)


def _thickness_before_joints(positions: np.ndarray) -> np.ndarray:
    """(T, J) metres along each joint's ray, from where it first enters the body to the joint."""
    centres = positions[:, None] + _ALONG_BONE[..., None] * (positions[:, BODY.parents] - positions)[:, None]
    radii = _RADII_M + _ALONG_BONE * (_RADII_M[BODY.parents] - _RADII_M)
    centres = centres.reshape(len(positions), -1, 3)
    along = unit_vector(positions) @ centres.swapaxes(1, 2)
    squared_half_chords = radii.ravel() ** 2 - (centres**2).sum(axis=-1)[:, None] + along**2
    entries = np.where(squared_half_chords > 0, along - np.sqrt(squared_half_chords.clip(min=0)), np.inf)
    return np.linalg.norm(positions, axis=-1) - entries.min(axis=-1)


def _solve_shifts(targets: np.ndarray, weights: np.ndarray, bone_lengths: np.ndarray) -> np.ndarray:
    """The (T, J) shifts along the rays that are nearest to these targets, and that change each bone least."""
    stiffness = _BONE_INCIDENCE.T @ (_BONE_INCIDENCE / (_LIFTED_BONE_SIGMA * bone_lengths[:, None]) ** 2)
    targets, robust = np.nan_to_num(targets), weights
    for _ in range(4):
        covariance = np.linalg.inv(stiffness + robust[..., None] * np.eye(len(BODY)))
        shifts = (covariance @ (robust * targets)[..., None])[..., 0]
        # An outlier pulls its own joint along, so it is judged by the leave-one-out residual.
        leverage = robust * np.diagonal(covariance, axis1=1, axis2=2)
        squared_sigmas = robust * (targets - shifts) ** 2 / np.maximum(1 - leverage, 1e-6)
        robust = weights / (1 + (squared_sigmas / 3.0**2) ** 4)
    return shifts


def _nan_quantile(values: np.ndarray, fraction: float) -> np.ndarray:
    """Along the last axis, without interpolation. NumPy's is slow with NaN, and warns when all the values are."""
    rank = (fraction * np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True)).astype(int)
    return np.take_along_axis(np.sort(values, axis=-1), rank, axis=-1)[..., 0]
