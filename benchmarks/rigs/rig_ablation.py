"""Switches off each heuristic of synchronisation and association in turn, and reports what that costs.

The 2D tracks are cached, and no body is fitted. `support/rig_cases.py` describes the cases.
"""

import hashlib
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.support import rig_cases, shelf_dataset
from benchmarks.support.reference_metrics import camera_rotation_errors
from benchmarks.support.rig_cases import AssociationCase, SyncCase
from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.lift.lifter import DEFAULT_WEIGHTS, Lifter
from kinetrace.rig.association.config import AssociationConfig
from kinetrace.rig.calibration.self_calibration import self_calibrate
from kinetrace.rig.reconstruction import Reconstruction, reconstruct
from kinetrace.rig.sync.clocks import apply_alignment, synchronise
from kinetrace.rig.sync.config import SyncConfig
from kinetrace.rig.view import CameraView

SYNC_ABLATIONS = {
    "all heuristics": {},
    "swap correction": {"correct_swaps": False},
    "spike removal": {"spike_threshold": np.inf},
    "keypoint smoothing": {"smooth_keypoints": False},
    "several peaks": {"peaks_per_track": 1},
    "minimum correlation": {"min_correlation": 0.0},
    "rejection before refinement": {"max_unrefined_error_ratio": np.inf},
    "rotation check": {"max_rotation_error_deg": 180.0},
    "significance test": {"min_sharpness_score": -1.0},
    "strong correlation suffices": {"strong_correlation": np.inf},
    "time-warp test": {"min_warp_fraction": np.inf},
    "several anchors": {"max_anchors": 1},
    "extra people": {"max_extra_people": 0},
    "retry without calibration": {"retry_uncalibrated": False},
    "static fit": {"max_error_static": 0.0},
    "dropping unmatched views": {"drop_unmatched_views": False},
    "trigger detection": {"trigger_tolerance_frames": 0.0},
    "drift correction": {"drift_segment_s": np.inf},
}
ASSOCIATION_ABLATIONS = {
    "all heuristics": {},
    "minimum confidence": {"min_confidence": 1e-6},
    "grouping from predictions": {"max_prediction_residual": 0.0},
    "prediction bonus": {"prediction_bonus": 1.0},
    "seed bias correction": {"correct_seed_bias": False},
    "size cost": {"size_cost": 0.0},
    "duplicate suppression": {"duplicate_distance": 0.0},
    "coasting cost": {"coast_cost_per_s": 0.0},
    "bone length check": {"max_bone_log_ratio": np.inf},
    "minimum tracklet length": {"min_tracklet_fraction": 0.0},
    "minimum track length": {"min_track_s": 0.0},
    "turning back": {"turn_back_cost": np.inf},
    "stature in linking": {"max_stature_log_ratio": np.inf},
    "2D tracks in linking": {"link_by_track_ids": False},
    "extension along 2D tracks": {"extend_along_2d_tracks": False},
    "2D track jump check": {"max_track_jump": np.inf},
    "ghost test": {"min_ghost_error": np.inf, "ghost_error_ratio_if_missed": np.inf},
    "stricter ghost test if missed": {"ghost_error_ratio_if_missed": 3.2},
    "keeping the main person": {"keep_main_person": False},
    "bad camera by error": {"bad_camera_error": np.inf},
    "bad camera by inlier ratio": {"bad_camera_inlier_ratio": 0.0},
}
_WRONG_OFFSET_S = 0.05
_SAME_PERSON_M = 0.25  # The mean joint error within which a person counts as found.


def _memoise(function: Callable[..., Any]) -> Callable[..., Any]:
    """Caches by the arguments' contents. Most ablations leave the inputs of most stages unchanged."""
    results: dict[bytes, Any] = {}

    def cached(*arguments: Any) -> Any:
        key = hashlib.sha256(pickle.dumps(arguments)).digest()
        if key not in results:
            results[key] = function(*arguments)
        return results[key]

    return cached


@_memoise
def _reprojection_error_px(views: list[CameraView]) -> float | None:
    """Returns the mean over the cameras, or None if `fuse` would refuse the views."""
    reconstruction = reconstruct(views)
    if not reconstruction.is_consistent:
        return None
    return float(np.nanmean(np.delete(reconstruction.errors_px, reconstruction.dropped)))


@dataclass(frozen=True)
class SyncOutcome:
    """The offset error of each view that was kept but the first. The rotation error is NaN with a calibration."""

    offset_errors_s: tuple[float, ...] = ()
    error_px: float = np.nan
    rotation_error_deg: float = np.nan


def run_sync_case(case: SyncCase, lifter: Lifter, config: SyncConfig) -> SyncOutcome:
    """Runs `fuse` from synchronisation to triangulation. A refusal gives an empty outcome."""
    views = [
        replace(v, offset=0.0, camera=v.camera if case.posed else Camera.assume(v.camera.size)) for v in case.views
    ]
    if (alignment := synchronise(views, [None] * len(views), lifter, case.posed, config)) is None:
        return SyncOutcome()
    try:
        alignment = alignment if case.posed else self_calibrate(alignment, [None] * len(views), config)
    except InputError:
        return SyncOutcome()
    synced = apply_alignment(alignment, config).views
    if (error_px := _reprojection_error_px(list(synced.values()))) is None:
        return SyncOutcome()
    lags = []  # At each view's last frame, so that drift counts.
    for n, view in synced.items():
        true = case.views[n]
        rate = case.clock_rate if n == len(views) - 1 else 1.0
        lags.append(view.times[-1] + view.offset - rate * true.times[-1] - true.offset)
    cameras = [view.camera for view in synced.values()], [case.views[n].camera for n in synced]
    rotation_error = np.nan if case.posed else camera_rotation_errors(*cameras).mean()
    return SyncOutcome(tuple(np.abs(np.subtract(lags[1:], lags[0]))), error_px, rotation_error)


def summarise_sync(cases: Sequence[SyncCase], outcomes: Sequence[SyncOutcome]) -> str:
    same = [outcome for case, outcome in zip(cases, outcomes, strict=True) if case.same_trial]
    different = [outcome for case, outcome in zip(cases, outcomes, strict=True) if not case.same_trial]
    errors = np.concatenate([outcome.offset_errors_s for outcome in same])
    right, total = errors < _WRONG_OFFSET_S, sum(len(case.views) - 1 for case in cases if case.same_trial)
    good = [outcome for outcome in same if max(outcome.offset_errors_s, default=np.inf) < _WRONG_OFFSET_S]
    return (
        f"{right.sum()}/{total} offsets right (off by {1000 * errors[right].mean():.1f} ms), {(~right).sum()} wrong; "
        f"{sum(bool(outcome.offset_errors_s) for outcome in different)}/{len(different)} false joins; "
        f"{np.mean([outcome.error_px for outcome in good]):.2f} px, "
        f"{np.nanmedian([outcome.rotation_error_deg for outcome in good]):.2f} degrees"
    )


@dataclass(frozen=True)
class AssociationOutcome:
    """`ghosts` counts people beyond the true number, and `wrong_cameras` bad ones kept and good ones dropped."""

    pcp: float
    id_switches: int
    ghosts: int
    wrong_cameras: int


def run_association_case(case: AssociationCase, config: AssociationConfig) -> AssociationOutcome:
    reconstruction = reconstruct(case.views, config)
    people = [(p.frames, shelf_dataset.to_shelf_joints(p.skeleton, p.points)) for p in reconstruction.people]
    pairs = shelf_dataset.match_actors(people, case.truth)
    scored = [pair for actor, pair in pairs.items() if actor in shelf_dataset.SCORED_ACTORS]
    pcp = np.mean([100 * shelf_dataset.correct_parts(*pair, shelf_dataset.PARTS).mean() for pair in scored])
    switches = sum(_count_id_switches(people, joints) for joints in case.truth.values())
    wrong_cameras = len(set(reconstruction.dropped) ^ set(case.bad_cameras))
    return AssociationOutcome(pcp, switches, max(len(people) - case.people, 0), wrong_cameras)


def _count_id_switches(people: Sequence[tuple[np.ndarray, np.ndarray]], truth: np.ndarray) -> int:
    """Counts the changes of the estimated person who is nearest to one actor's (T, 15, 3) joints."""
    errors = np.full((len(people) + 1, len(truth)), np.inf)
    for row, (frames, joints) in zip(errors, people, strict=False):
        row[frames] = np.fmin(np.linalg.norm(joints - truth[frames], axis=-1), 2 * _SAME_PERSON_M).mean(axis=-1)
    return np.count_nonzero(np.diff(errors.argmin(axis=0)[errors.min(axis=0) < _SAME_PERSON_M]))


def summarise_association(outcomes: Sequence[AssociationOutcome]) -> str:
    switches, ghosts, cameras = np.sum([(o.id_switches, o.ghosts, o.wrong_cameras) for o in outcomes], axis=0)
    pcp = np.mean([outcome.pcp for outcome in outcomes])
    return f"PCP3D {pcp:.2f}, {switches} ID switches, {ghosts} extra people, {cameras} cameras misjudged"


def summarise_unlabelled(reconstructions: Iterable[Reconstruction]) -> str:
    """For footage with no 3D truth: the people found, their triangulated limb joints and the reprojection error."""
    counts, joints, errors = [], 0, []
    for reconstruction in reconstructions:
        counts.append(str(len(reconstruction.people)))
        joints += sum(np.isfinite(p.points[:, : len(LIMB_JOINTS), 0]).sum() for p in reconstruction.people)
        errors.append(np.nanmean(reconstruction.errors_px))
    return f"{'+'.join(counts)} people, {joints} joints, {np.mean(errors):.2f} px"


def ablate(data: Path) -> Iterator[str]:
    """Each row is the result without one heuristic."""
    trials, lifter = rig_cases.load_real_views(data), Lifter(DEFAULT_WEIGHTS)
    lifter.lift = _memoise(lifter.lift)
    sync_cases = {"real": [*rig_cases.real_sync_cases(trials)], "simulated": [*rig_cases.simulated_sync_cases(data)]}
    for name, changes in SYNC_ABLATIONS.items():
        yield f"synchronisation: {name}"
        for group, cases in sync_cases.items():
            outcomes = [run_sync_case(case, lifter, SyncConfig(**changes)) for case in cases]
            yield f"  {group:14}: {summarise_sync(cases, outcomes)}"

    shelf, truth = trials.pop("shelf"), shelf_dataset.read_truth(data / "multiview" / "shelf")
    association_cases = {
        "Shelf": [AssociationCase("all cameras", shelf, 4, truth)],
        "degraded Shelf": [*rig_cases.shelf_cases(shelf, truth)],
        "simulated": [*rig_cases.simulated_association_cases(data)],
    }
    for name, changes in ASSOCIATION_ABLATIONS.items():
        yield f"association: {name}"
        config = AssociationConfig(**changes)
        for group, cases in association_cases.items():
            yield f"  {group:14}: {summarise_association([run_association_case(case, config) for case in cases])}"
        yield f"  {', '.join(trials)}: {summarise_unlabelled(reconstruct(views, config) for views in trials.values())}"
