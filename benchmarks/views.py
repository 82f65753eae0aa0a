"""Several calibrated cameras: Shelf, simulated rigs, and triangulation against its peers. Times are CPU time."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.peer import WORK
from kinetrace.body.angles import joint_angles
from kinetrace.body.given import fit_given
from kinetrace.body.shape import measured_offsets, stature_of
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS, both_sides
from kinetrace.evaluate import cmu, metrics3d, simulator
from kinetrace.evaluate import shelf as shelf_set
from kinetrace.formats import imports
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.reconstruction import reconstruct
from kinetrace.rig.sight import Sight
from kinetrace.rig.triangulation import TOLERANCE, triangulate

FAULTS = simulator.Faults(outliers=0.05)
_LONGEST = 300  # frames of a clip
_PEERS = WORK / "triangulators"
_WITH_ITS_NEEDS = ("aniposelib==0.8.0", "anytree", "c3d", "matplotlib", "rtoml")
_ALONE = "pose2sim==0.10.49"  # its triangulation needs neither its 2D models nor OpenSim
_LENS = np.array([-0.1, 0.05, 0.001, 0.001, 0])


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three runs, the first of which may load compiled code."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return min(seconds)


def shelf_sights(folder: Path) -> list[Sight]:
    sights = []
    for name, camera in shelf_set.read_cameras(folder).items():
        recording = imports.read(folder / "kps_opn" / name, shelf_set.RATE)
        sights.append(Sight(name, camera, recording.frames, recording.times, recording.keypoints))
    return sights


def shelf(data: Path) -> Iterator[str]:
    folder = data / "multiview" / "shelf"
    sights, truth = shelf_sights(folder), shelf_set.read_truth(folder)
    found = reconstruct(sights)
    motions = [seen_of(person, sights).motion for person in found.people]
    for name, people in (
        ("fitted", [(motion.frames, shelf_set.as_annotated(BODY, motion.positions)) for motion in motions]),
        ("triangulated", [(one.frames, shelf_set.as_annotated(one.skeleton, one.points)) for one in found.people]),
    ):
        pairs = shelf_set.nearest_people(people, truth)
        errors = np.concatenate([metrics3d.joint_errors(*pair)[:, :12] for pair in pairs.values()])
        scores = shelf_set.pcp(pairs)
        yield (
            f"{name:12}: PCP3D {scores.mean():.2f} (actors {', '.join(f'{score:.1f}' for score in scores)}); "
            f"limb joints off by {1000 * np.nanmean(errors):.0f} mm, {np.isnan(errors).mean():.1%} missing"
        )
    rate = len(sights[0].frames) / cpu_seconds(lambda: reconstruct(sights))
    yield f"associated and triangulated: {rate:.0f} frames/s; {len(found.people)} people, dropped {found.dropped}"


def filmed(people: list[np.ndarray], cameras: int, seed: int, faults: simulator.Faults = FAULTS) -> list[Sight]:
    """Each person is (T, J, 3) metres at 30 frames/s."""
    rng, frames = np.random.default_rng(seed), np.arange(len(people[0]))
    times, statures = frames / 30, [stature_of(measured_offsets(truth)) for truth in people]
    sights = []
    for view, camera in enumerate(simulator.place_rig(np.concatenate(people), cameras, rng)):
        tracks = (simulator.film(p, times, camera, s, rng, faults) for p, s in zip(people, statures, strict=True))
        sights.append(Sight(str(view), camera, frames, times, tuple(tracks)))
    return sights


def clips_of(data: Path, split: str) -> list[np.ndarray]:
    return [clip.positions[:_LONGEST] for clip in cmu.read_clips(data / "mocap", split) if len(clip.positions) >= 45]


def _flexion(motion: Motion, frames: np.ndarray) -> np.ndarray:
    """(T, 4, 1) degrees of both knees and both hips."""
    angles = joint_angles(motion)
    columns = [angles.names.index(name) for name in both_sides("knee_flexion", "hip_flexion")]
    return metrics3d.on_every_frame(angles.degrees[:, columns, None], motion.frames, frames)[0]


def rig_errors(clips: list[np.ndarray], faults: simulator.Faults = FAULTS) -> Iterator[str]:
    """True angles are those of the body fitted to the true joints."""
    positions, angles, covered, miscounted = [], [], [], 0
    for seed, truth in enumerate(clips):
        sights = filmed([truth], 4, seed, faults)
        found, frames = reconstruct(sights), sights[0].frames
        motion = seen_of(found.people[0], sights).motion
        ours, whole = metrics3d.on_every_frame(motion.positions, motion.frames, frames)
        true = Motion.from_joints(dict(zip(BODY.joints, truth.swapaxes(0, 1), strict=True)), frames, frames / 30)
        angles.append(np.abs(_flexion(motion, frames) - _flexion(fit_given(true), frames)))
        positions.append(ours - truth)
        covered.append(whole)
        miscounted += len(found.people) != 1 or bool(found.dropped)
    misses, degrees, limbs = 1000 * np.concatenate(positions), np.concatenate(angles), BODY.indices(LIMB_JOINTS)
    for name, errors in (("in the world", misses), ("about the pelvis", misses - misses[:, :1])):
        lengths = np.linalg.norm(errors, axis=-1)
        yield f"MPJPE {name}: {lengths.mean():.1f} mm ({lengths[:, limbs].mean():.1f} on the 12 limb joints)"
    yield f"flexion off by {degrees[:, :2].mean():.2f} degrees at the knee, {degrees[:, 2:].mean():.2f} at the hip"
    yield (
        f"{len(clips)} clips; every joint known in {np.concatenate(covered).mean():.2%} of frames; "
        f"{miscounted} clips with a second person or a dropped camera"
    )


def simulated_rig(data: Path) -> Iterator[str]:
    clips = clips_of(data, "test")
    yield from rig_errors(clips)
    yield "With exact keypoints, which leaves what the skeleton and the inferred spine cost:"
    yield from rig_errors(clips[::4], simulator.Faults(white=0, drift=0, dropped=0))


def many_cameras(data: Path) -> Iterator[str]:
    clips = [clip for clip in clips_of(data, "test") if len(clip) == _LONGEST]
    for count in (1, 3):
        people = [clip - clip[0, 0] * [1, 1, 0] + [1.5 * n, 0, 0] for n, clip in enumerate(clips[:count])]
        few, many = (filmed(people, cameras, seed=0) for cameras in (4, 16))
        for name, work in (
            ("association and triangulation", reconstruct),
            ("with the fit", lambda sights: [seen_of(one, sights).motion for one in reconstruct(sights).people]),
        ):
            four, sixteen = (cpu_seconds(lambda: work(sights)) for sights in (few, many))  # noqa: B023
            yield f"{count} in view, {name}: 4 cameras {four:.2f} s, 16 {sixteen:.2f} s: {sixteen / four:.1f} times"


def _peers(arrays: dict[str, np.ndarray]) -> dict[str, list[float]]:
    """Each peer's frames a second, and its error in metres."""
    python = _PEERS / "bin" / "python"
    if not (_PEERS / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", _PEERS], check=True)
        for requirements in (_WITH_ITS_NEEDS, ("--no-deps", _ALONE)):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (_PEERS / "installed").touch()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "views.npz", **arrays)
        output = subprocess.check_output([python, Path(__file__).with_name("run_triangulators.py"), path], text=True)
    return json.loads(output.splitlines()[-1])


def triangulation(data: Path) -> Iterator[str]:
    """33 points of a moving body, through 4 distorting lenses, with 3 px of noise and 5 % outliers."""
    rng, body = np.random.default_rng(0), np.concatenate([clip - clip[:, :1] for clip in clips_of(data, "test")])[:3000]
    nearest = {"pinky": "hand", "index": "hand", "thumb": "hand"}
    names = ["_".join(nearest.get(word, word) for word in name.split("_")) for name in BLAZEPOSE.joints]
    truth = body[:, BODY.indices(name if name in BODY.joints else "head" for name in names)] + [0, 0, 1]
    cameras = [replace(camera, distortion=_LENS) for camera in simulator.place_rig(truth, 4, rng)]
    pixels = np.stack([camera.project(truth) for camera in cameras], axis=2)
    wrong = rng.random((*pixels.shape[:3], 1)) < FAULTS.outliers
    pixels += rng.normal(size=pixels.shape) * np.where(wrong, 120, 3)

    def ours() -> np.ndarray:
        return triangulate(cameras, pixels, np.ones(pixels.shape[:3]), TOLERANCE * 1.7, BLAZEPOSE).points

    rate, error = len(truth) / cpu_seconds(ours), np.nanmean(metrics3d.joint_errors(ours(), truth))
    yield f"kinetrace : {rate:6.0f} frames/s, off by {1000 * error:.1f} mm"
    fields = {"K": "matrix", "D": "distortion", "R": "rotation", "T": "translation"}
    lenses = {key: np.array([getattr(camera, field) for camera in cameras]) for key, field in fields.items()}
    for name, (their_rate, error) in _peers({"pixels": pixels, "truth": truth, **lenses}).items():
        yield f"{name:10}: {their_rate:6.0f} frames/s, off by {1000 * error:.1f} mm; ours {rate / their_rate:.1f}x"
