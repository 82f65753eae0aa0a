"""Switches each of the tracker's heuristics off in turn, at the default quality, on the data that is for tuning.

Any change moves later crops, and so moves the figures a little. The controls nudge a threshold by a few per cent, and
show how large a difference means nothing. Heuristics can stand in for each other, so before deleting several, switch
them off together: the rotated retries and the rotation momentum each seem idle, yet without both a somersault is lost.
Check the other qualities too: spending spare budget seems idle here, but at `fast` a vault is lost without it.
"""

import csv
import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import kinetrace
from benchmarks.support.lsp_photos import LSP, read_lsp
from benchmarks.tracking.identity import CROWD, labelled_clips
from kinetrace.body.people import select_tracks
from kinetrace.core.capture import Person, Recording
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS
from kinetrace.evaluate.metrics import errors2d, errors3d
from kinetrace.evaluate.metrics.tracking import tracking_metrics
from kinetrace.evaluate.sets3d.parkour import TRUE_FPS, read_clips
from kinetrace.media.frame import Frame
from kinetrace.media.source import open_source
from kinetrace.pipeline.inputs import camera_of_source
from kinetrace.pipeline.networks import load_lifter
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import people_from_keypoints
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.networks import RoiProposal, allows_narrow_crop
from kinetrace.pose2d.estimation import estimate_keypoints
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi

Override = dict[str, dict[str, Any]]

VARIANTS: dict[str, Override] = {
    "everything on": {},
    "control 1": {"follower": {"position_momentum": 0.81}, "image": {"early_stop_score": 0.727}},
    "control 2": {"follower": {"size_update": 0.7}},
    "control 3": {"search": {"tile_scales": (1, 0.505, 1 / 3.53)}},
    "ghost suppression": {"duplicates": {"suppress_ghosts": False}},
    "rotated tiles": {"search": {"rotated_tiles_rad": ()}},
    "padded tile": {"search": {"padded_tile_scales": ()}},
    "centre ROIs": {"search": {"centre_rois_rad": ()}},
    "fine tiles": {"search": {"fine_tile_scale": 0}},
    "crowd grid": {"search": {"min_crowd_size": math.inf}},
    "abandoning known people": {"search": {"known_similarity": math.inf}},
    "skipping explained proposals": {"search": {"explaining_score": math.inf}},
    "trying one ROI of a face at a time": {"search": {"parallel_face_distance": 0}},
    "test-time augmentation": {"image": {"augmentations": ((1, 0, False),)}},
    "early stop of augmentation": {"image": {"early_stop_score": math.inf, "early_stop_agreement": math.inf}},
    "recentring in augmentation": {"image": {"recentre_score_ratio": math.inf}},
    "sweep": {"scheduler": {"sweep_tiles_per_frame": 0}},
    "search where something moves": {"scheduler": {"min_person_size": math.inf}},
    "sweep and search by motion": {"scheduler": {"sweep_tiles_per_frame": 0, "min_person_size": math.inf}},
    "search where a track was lost": {"scheduler": {"lost_attempts": 0}},
    "surcharge on small regions": {"scheduler": {"small_motion_cost": 2}},
    "limit on attempts at one place": {"scheduler": {"attempt_memory_s": 0}},
    "refinement and retries": {"follower": {"max_budget": 0}},
    "spending spare budget": {"follower": {"doubtful_score": 0}},
    "retry in the previous ROI": {"follower": {"retry_previous_roi": False}},
    "rotated retries": {"follower": {"retry_rois": ()}},
    "upright retry": {"follower": {"retry_upright_scales": ()}},
    "rejecting other people in retries": {"follower": {"other_person_distance": math.inf}},
    "position momentum": {"follower": {"position_momentum": 0}},
    "rotation momentum": {"follower": {"rotation_momentum": 0}},
    "size smoothing": {"follower": {"size_update": 1}},
    "rotated retries and momentum": {"follower": {"retry_rois": (), "rotation_momentum": 0}},
    "skipping every other frame": {"follower": {"min_striding_fps": math.inf}},
    "flips at long strides": {"follower": {"clear_score": 0}},
    "optical flow": {"follower": {"use_flow": False}},
    "alternating flips": {"follower": {"min_alternating_flip_fps": math.inf}},
    "ROI snapping": {"follower": {"snap_rois": False}},
    "narrow crops": {"follower": {"narrow_crops": False}},
    "tracking backwards": {"roi_tracker": {"track_backwards": False}},
    "collisions": {"roi_tracker": {"collision_similarity": math.inf}},
    "budget decay": {"roi_tracker": {"budget_decay": 0}},
    "linking": {"linking": {"max_gap_s": 0}},
    "trimming low-scoring ends": {"linking": {"trim_score": 0}},
    "splitting by appearance": {"linking": {"split_appearance": math.inf}},
    "wide gate for immediate links": {"linking": {"immediate_gate_appearance": 14.0}},
    "dropping unconvincing people": {"linking": {"min_convincing_fraction": 0}},
    "dropping brief people": {"linking": {"min_duration_s": 0}},
    "jitter removal": {"linking": {"max_jitter": 0}},
}
_PHOTO_SECTIONS = {"duplicates", "search", "image"}
_LSP_PHOTOS = range(1, 301)


class _Inference:
    """Counts network calls, and remembers their results, since most variants ask for mostly the same crops."""

    def __init__(self) -> None:
        self.source, self.calls = Path(), Counter[str]()
        self._results: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def call(self, kind: str, key: Hashable, run: Callable[[], Any]) -> Any:
        with self._lock:
            self.calls[kind] += 1
        if (key := (self.source, kind, key)) not in self._results:
            self._results[key] = run()
        return self._results[key]


class _CountedNetwork:
    """Stands in for one of BlazePose's networks."""

    def __init__(self, model: Any, kind: str, inference: _Inference) -> None:
        self._model, self._kind, self._inference = model, kind, inference

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def propose(self, frame: Frame, tile: Roi, min_score: float) -> list[RoiProposal]:
        key = frame.index, tile, min_score
        return self._inference.call(self._kind, key, lambda: self._model.propose(frame, tile, min_score))

    def estimate(self, frame: Frame, roi: Roi, flipped: bool = False, like: Sequence[Pose] = ()) -> Pose:
        kind = f"{self._kind}, narrow" if allows_narrow_crop(like) else self._kind
        key = frame.index, roi, flipped
        return self._inference.call(kind, key, lambda: self._model.estimate(frame, roi, flipped, like))


class Ablation:
    """Measures variants of the default configuration."""

    def __init__(self, data: Path) -> None:
        self._data, self._inference, default = data, _Inference(), kinetrace.load_pose_networks()
        models = {"detector": default.face_detector, "full": default.pose_model, "heavy": default.refinement_model}
        detector, full, heavy = (_CountedNetwork(model, kind, self._inference) for kind, model in models.items())
        self._default = self._backend = BlazePoseBackend(default.config, detector, full, full, heavy)
        self._chunks: dict[Hashable, tuple[dict, Counter[str]]] = {}
        self._bodies: dict[Hashable, Person] = {}

    def measure(self, override: Override) -> Iterator[str]:
        """Yields a line for the videos and a line for the photos, where the override can affect them."""
        in_photos = {"photo_search": override.get("search", {})}
        self._backend = self._default.with_config(self._default.config.override(**override, **in_photos))
        if set(override) != {"image"}:
            self._inference.calls.clear()
            yield f"{self._identity()}; {self._parkour()}; {self._laboratory()}; {self._calls()}"
        if not override or set(override) & _PHOTO_SECTIONS:
            self._inference.calls.clear()
            yield f"{self._photos()}; {self._calls()}"

    def _track(self, path: Path, fps: float | None = None) -> Recording:
        """Variants that differ only in linking share their tracklets."""
        self._inference.source, before = path, self._inference.calls.copy()
        config = self._backend.config.override(linking=vars(self._default.config.linking))
        cache, calls = self._chunks.get((path, config), ({}, None))
        recording = estimate_keypoints(open_source(path, fps), self._backend, cache=cache)
        if calls is not None:
            self._inference.calls += calls
        elif cache and config == self._default.config:
            self._chunks[path, config] = cache, self._inference.calls - before
        return recording

    def _first_person(self, path: Path, fps: float | None = None) -> Person:
        recording, options = self._track(path, fps), CaptureOptions(people=1)
        (keypoints,) = select_tracks(recording, 1).values()
        if (key := (path, keypoints.points.tobytes(), keypoints.confidence.tobytes())) not in self._bodies:
            camera, focal_length_known, _ = camera_of_source(path, open_source(path), options)
            people, _ = people_from_keypoints(recording, camera, focal_length_known, load_lifter(None), options)
            self._bodies[key] = people[0]
        return self._bodies[key]

    def _identity(self) -> str:
        counts, id_count = {}, 0
        for clip in labelled_clips(self._data):
            recording = self._track(clip.video)
            counts[clip.name] = clip.score(recording.keypoints, len(recording.frames), recording.size)
            id_count += len(recording.keypoints) * (clip.name != CROWD)
        crowd, total = tracking_metrics(counts.pop(CROWD)), sum(counts.values(), Counter())
        metrics = tracking_metrics(total)
        return (
            f"IDF1 {metrics['idf1']:.1f}, recall {total['matches'] / total['labels']:.1%}, {id_count} IDs, "
            f"{metrics['false_positives']} false positives, crowd IDF1 {crowd['idf1']:.1f}"
        )

    def _parkour(self) -> str:
        """PA-MPJPE of the limb joints of the athlete PKLP. Missing frames are interpolated."""
        errors, covered = [], []
        for clip in read_clips(self._data / "mono3d" / "parkour"):
            if clip.athlete == "PKLP":
                person = self._first_person(clip.video, TRUE_FPS)
                limbs = person.motion.positions[:, BODY.indices(LIMB_JOINTS)]
                filled, _ = errors3d.fill_gaps(limbs, person.motion.frames, clip.frames)
                errors += errors3d.aligned_joint_errors(filled, clip.positions).mean(axis=1).tolist()
                covered += np.isin(clip.frames, person.keypoints.frames).tolist()
        return f"parkour {1000 * np.mean(errors):.1f} mm, coverage {np.mean(covered):.1%}"

    def _laboratory(self) -> str:
        """The mean absolute error of 13 joint angles against markers, over the three OpenCap trials."""
        errors = []
        for video in sorted((self._data / "mono3d" / "opencap_lab").glob("*/video.*")):
            person = self._first_person(video)
            with video.with_name("truth.csv").open() as file:
                rows = list(csv.DictReader(file))
            columns = [column for column in rows[0] if column.endswith("_deg")]
            truth = np.array([[float(row[column]) for column in columns] for row in rows])
            angles = np.column_stack([person.angles[column.removesuffix("_deg")] for column in columns])
            frames = np.array([int(row["frame"]) for row in rows])
            filled, _ = errors3d.fill_gaps(angles[..., None], person.motion.frames, frames)
            errors.append(np.abs(filled[..., 0] - truth).mean())
        return f"laboratory {np.mean(errors):.2f} degrees"

    def _photos(self) -> str:
        """PCK@0.2 of person 1's limb joints, on the first of LSP's training photos."""
        photos, points, people = read_lsp(self._data / "images2d" / "lsp", _LSP_PHOTOS), [], 0
        for photo in photos:
            recording = self._track(photo.path)
            first = next(iter(select_tracks(recording, 1).values()), None)
            points.append(first.points[0] if first else np.full((len(BLAZEPOSE), 2), np.nan))
            people += len(recording.keypoints)
        labels, predicted = np.stack([photo.points for photo in photos]), np.stack(points)
        limbs, true_limbs = predicted[:, BLAZEPOSE.indices(LIMB_JOINTS)], labels[:, LSP.indices(LIMB_JOINTS)]
        return (
            f"LSP {100 * errors2d.pck(limbs, true_limbs, errors2d.torso_diameters(labels, LSP)):.1f}, {people} people"
        )

    def _calls(self) -> str:
        calls = self._inference.calls
        full, heavy = (calls[kind] + calls[f"{kind}, narrow"] for kind in ("full", "heavy"))
        narrow = calls["full, narrow"] + calls["heavy, narrow"]
        return f"calls: {calls['detector']} detector, {full} full, {heavy} heavy, of which {narrow} narrow"


def heuristics(data: Path) -> Iterator[str]:
    """Each line names what is switched off. Network calls stand in for time, since they are the same on every run."""
    ablation = Ablation(data)
    for name, override in VARIANTS.items():
        for line in ablation.measure(override):
            yield f"{name:34} {line}"
