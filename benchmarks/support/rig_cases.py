"""Test cases for the rig's ablation: real multi-camera footage, cut in ways with known answers, and seeded simulations.

The real views are Shelf's OpenPose keypoints, and our own 2D tracks of OpenCap's phone videos and Pose2Sim's demos.
"""

import itertools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.peers.environments import WORK
from benchmarks.rigs.multi_view import read_shelf_views
from benchmarks.support import shelf_dataset
from benchmarks.support.cmu_clips import MAX_CLIP_FRAMES, short_test_clips
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.view_set import track_views
from kinetrace.rig.view import CameraView

_CACHE = WORK / "rig-ablation"  # Delete it after changing the 2D tracker.
_PHONE_OFFSETS_S = {"walk": 5 / 59.98, "squats": 3 / 59.98}  # Published to the nearest frame.
_NOISE = virtual_cameras.KeypointNoise(white=0.005, drift=0.005, outliers=0.05)
_RATE = 30


@dataclass(frozen=True, eq=False)
class SyncCase:
    """Each view's `offset` is its true one. If the views are not `same_trial`, they must be refused."""

    name: str
    views: list[CameraView]
    posed: bool
    same_trial: bool = True
    clock_rate: float = 1.0  # True seconds in each second of the last view's clock.


@dataclass(frozen=True, eq=False)
class AssociationCase:
    """`truth` has each person's (T, 15, 3) Shelf joints at the first view's frame numbers; NaN where unknown."""

    name: str
    views: list[CameraView]
    people: int
    truth: dict[int, np.ndarray]
    bad_cameras: tuple[int, ...] = ()


def load_real_views(data: Path) -> dict[str, list[CameraView]]:
    """Returns the calibrated views of each real trial, with their true offsets."""
    trials = {"shelf": read_shelf_views(data / "multiview" / "shelf")}
    for name, offset in _PHONE_OFFSETS_S.items():
        folder = data / "multiview" / "opencap_phones" / name
        first, second = _track_cached(name, sorted(folder.glob("*.mov")), folder / "calibration.toml")
        trials[name] = [first, replace(second, offset=offset)]
    videos, calibration = pose2sim_demo()
    trials["demo"] = _track_cached("demo", videos, calibration)
    folder = calibration.parents[2] / "Demo_MultiPerson"
    calibration = folder / "calibration" / calibration.name
    trials["demo-multi"] = _track_cached("demo-multi", sorted(folder.glob("videos/*.mp4")), calibration)
    return trials


def _track_cached(name: str, videos: list[Path], calibration: Path) -> list[CameraView]:
    path = _CACHE / f"{name}.pickle"
    if not path.exists():
        views = track_views(videos, CaptureOptions(calibration=calibration), no_progress).views
        _CACHE.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(views))
    return pickle.loads(path.read_bytes())


def _cut(view: CameraView, start: float, stop: float) -> CameraView:
    """Returns the view as if it had been recorded only between these times of its clock."""
    rows = (view.times >= start) & (view.times < stop)
    zero = view.times[rows][0]
    tracks = (track.take((track.times >= start) & (track.times < stop)) for track in view.tracks)
    tracks = tuple(replace(track, times=track.times - zero) for track in tracks if len(track.frames))
    times = view.times[rows] - zero
    return replace(view, frames=view.frames[rows], times=times, tracks=tracks, offset=view.offset + zero)


def _rotate(view: CameraView, degrees: float) -> CameraView:
    """Returns the view with a calibration whose pitch is wrong by so much."""
    turn, camera = rotation_from_vector(np.radians([degrees, 0, 0])), view.camera
    return replace(view, camera=replace(camera, rotation=turn @ camera.rotation, translation=turn @ camera.translation))


def real_sync_cases(trials: dict[str, list[CameraView]]) -> Iterator[SyncCase]:
    """Yields whole trials, views that are cut to start at different times, and views of different moments."""

    def cases(name: str, cuts: Sequence[tuple[int, float, float]], same_trial: bool = True) -> Iterator[SyncCase]:
        views = [_cut(trials[name][n], start, start + seconds) for n, start, seconds in cuts]
        label = " ".join(f"{n}@{start:g}" for n, start, _ in cuts)
        return (SyncCase(f"{name} {label}", views, posed, same_trial) for posed in (True, False))

    for name in ("walk", "squats", "demo", "demo-multi"):
        yield from cases(name, [(n, 0, 99) for n in range(len(trials[name]))])
    for name, start in (("walk", 0.5), ("walk", 2.5), ("squats", 0.5), ("squats", 4), ("squats", 8)):
        yield from cases(name, [(0, start, 3), (1, start + 0.7, 2.8)])
    for name, (first, second) in itertools.product(("demo", "demo-multi"), ((0, 1), (1, 3), (2, 0))):
        yield from cases(name, [(first, 0, 1.5), (second, 0.25, 1.4)])
    for start, cameras in ((0, (0, 1, 2)), (2.5, (3, 4)), (5, (2, 4, 0)), (7, (1, 3))):
        yield from cases("shelf", [(n, start + 0.44 * i, 4 - 0.2 * i) for i, n in enumerate(cameras)])
    for name, first, second, seconds in (
        *(("squats", *starts, 3) for starts in ((1, 4.5), (2, 8), (7, 3.5))),  # Other repetitions of one squat.
        ("walk", 0, 3, 2.9),
        ("walk", 3, 1, 1.9),
        ("shelf", 0, 6, 4),
        ("shelf", 8, 2, 4),
    ):
        yield from cases(name, [(0, first, seconds), (1, second, seconds - 0.1)], same_trial=False)


def _film(people: Sequence[np.ndarray], cameras: int, seed: int) -> list[CameraView]:
    """Returns simulated views of people who are each (T, J, 3) metres."""
    rng, frames = np.random.default_rng(seed), np.arange(len(people[0]))
    views, times = [], frames / _RATE
    for n, camera in enumerate(virtual_cameras.place_rig(np.concatenate(people), cameras, rng)):
        tracks = tuple(virtual_cameras.simulate_keypoints(p, times, camera, 1.7, rng, _NOISE) for p in people)
        views.append(CameraView(str(n), camera, frames, times, tracks))
    return views


def _long_clips(data: Path) -> list[np.ndarray]:
    clips = [clip for clip in short_test_clips(data) if len(clip) == MAX_CLIP_FRAMES]
    return [clip - clip[:, 0].mean(axis=0) * [1, 1, 0] for clip in clips]


def _retime(view: CameraView, times: np.ndarray) -> CameraView:
    """Returns the view with each frame showing the scene at one of these times."""
    tracks = tuple(replace(track, points=interpolate(times, track.times, track.points)) for track in view.tracks)
    return replace(view, tracks=tracks)


def simulated_sync_cases(data: Path) -> Iterator[SyncCase]:
    """Yields the hard cases of the tests, on CMU clips."""
    clips = sorted(_long_clips(data), key=lambda clip: -np.median(np.abs(np.diff(clip - clip[:, :1], axis=0))))
    for seed, clip in enumerate(clips[:3]):  # The liveliest.
        views = _film([clip], 3, seed)
        first, second, third = (_cut(view, 0.3 * n, 4 + 0.1 * n) for n, view in enumerate(views))
        yield SyncCase("started by hand", [first, second], posed=False)
        yield SyncCase("moved camera", [_rotate(first, 6), second, third], posed=True)
        warped = _retime(views[1], views[1].times + 0.07 * np.sin(2 * views[1].times))
        yield SyncCase("another trial", [first, _cut(warped, 0.3, 4.1)], posed=bool(seed % 2), same_trial=False)
        yield SyncCase("another time", [first, _cut(views[1], 5, 9.1)], posed=not seed % 2, same_trial=False)
    yield SyncCase("one view too late", [first, second, _cut(views[2], 5, 9.2)], posed=True)
    yield SyncCase("still", [_cut(view, 0, 3) for view in _film([clips[0][[0] * 90]], 2, 0)], posed=True)
    first, second = _film([np.concatenate([clips[0], clips[1], clips[2][:90]])], 2, 0)
    yield SyncCase("drift", [first, _retime(second, 1.004 * second.times)], posed=True, clock_rate=1.004)


def _hide(view: CameraView, start: float, stop: float) -> CameraView:
    """Returns the view with nobody in it between two times, and with new 2D tracks afterwards."""
    parts = (track.take(rows) for track in view.tracks for rows in (track.times < start, track.times >= stop))
    return replace(view, tracks=tuple(part for part in parts if len(part.frames)))


def _alternate_frames(view: CameraView, parity: int) -> CameraView:
    rows = view.frames % 2 == parity
    tracks = tuple(track.take(track.frames % 2 == parity) for track in view.tracks)
    return replace(view, frames=view.frames[rows], times=view.times[rows], tracks=tracks)


def shelf_cases(views: list[CameraView], truth: dict[int, np.ndarray]) -> Iterator[AssociationCase]:
    """Yields Shelf with fewer cameras, with a gap, with interleaved frames, and with a bad camera."""
    for cameras in ((0, 2, 4), (1, 2, 3), (0, 1, 3), (0, 1), (2, 4), (1, 3), (0, 3), (1, 2)):
        yield AssociationCase(f"cameras {cameras}", [views[n] for n in cameras], 4, truth)
    hidden = {actor: joints.copy() for actor, joints in truth.items()}
    for joints in hidden.values():
        joints[125:175] = np.nan
    yield AssociationCase("2 s gap", [_hide(view, 5, 7) for view in views[:4]], 4, hidden)
    even = {actor: np.where(np.arange(len(j))[:, None, None] % 2, np.nan, j) for actor, j in truth.items()}
    yield AssociationCase("interleaved", [_alternate_frames(views[n], bool(n)) for n in (0, 2, 3)], 4, even)
    yield AssociationCase("bad camera", [views[0], _rotate(views[2], 4), *views[3:]], 4, truth, bad_cameras=(1,))


def simulated_association_cases(data: Path) -> Iterator[AssociationCase]:
    """Yields the hard cases of the tests, on CMU clips: crowds with 2D identity switches, bystanders, bad cameras."""
    clips, times = [clip[:90] for clip in _long_clips(data)], np.arange(90) / _RATE
    for seed, cameras in enumerate((2, 2, 3, 4)):
        rng = np.random.default_rng(seed)
        people = []
        for n, index in enumerate(rng.choice(len(clips), 4, replace=False)):
            heading = n * np.pi / 2 + rng.normal(0, 0.2)
            forward, left = np.array([[np.cos(heading), np.sin(heading), 0], [-np.sin(heading), np.cos(heading), 0]])
            path = np.outer(times - 1.5 + 0.2 * n, forward) + 0.3 * left  # They pass close to one another.
            people.append(clips[index] - clips[index][:, :1] * [1, 1, 0] + path[:, None])
        truth = {n: shelf_dataset.to_shelf_joints(BODY, person) for n, person in enumerate(people)}
        views = _film(people, cameras, seed)
        yield AssociationCase("crossing", [_switch_ids(view, rng.integers(20, 70)) for view in views], 4, truth)
        alone = [replace(view, tracks=(view.tracks[0], *view.tracks[n + 1 : n + 2])) for n, view in enumerate(views)]
        yield AssociationCase("bystanders", alone, 1, {0: truth[0]})
        if cameras > 2:
            single = [replace(view, tracks=view.tracks[:1]) for view in views]
            for bad in (_rotate(single[1], 3), _rotate(single[1], 15), replace(single[1], offset=0.25)):
                yield AssociationCase("bad camera", [single[0], bad, *single[2:]], 1, {0: truth[0]}, bad_cameras=(1,))


def _switch_ids(view: CameraView, frame: int) -> CameraView:
    """Returns the view with its first two 2D tracks exchanging people at a frame."""
    (a, b, *others), early, late = view.tracks, slice(frame), slice(frame, None)
    switched = Keypoints.join([a.take(early), b.take(late)]), Keypoints.join([b.take(early), a.take(late)])
    return replace(view, tracks=(*switched, *others))
