"""Movement scores with known answers: on altered copies of CMU motion, and on one scene from four cameras."""

import functools
import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.speed import time_command
from benchmarks.support.cmu_clips import clips_by_name, fit_person, retime_and_transform
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace.core.capture import CaptureData, View
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.skeleton import BODY
from kinetrace.formats.capture import capture_npz

_DANCES = ("05_02", "05_07", "05_12", "49_09", "60_03", "94_05")
TEAPOTS = ("24_01", "25_01", "26_03", "27_03", "28_02", "29_03", "30_02", "31_02", "32_04")
SWINGS = tuple(f"64_{n:02}" for n in range(1, 11))
# Basketball signals, a kick, boxing, a dance, a cartwheel, a walk, a run, washing windows, sweeping, a chicken dance.
OTHERS = ("29_02", "10_03", "13_17", "05_02", "49_06", "35_01", "09_01", "13_20", "13_23", "18_15")
_EXERCISES = ("13_29", "13_30", "14_06", "14_14")
_score = functools.partial(kinetrace.score, rubric="dance")


def _rotate_bone(positions: np.ndarray, chain: list[str], degrees: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Rotates the chain's first bone by (T,) degrees. The rest of the chain moves with it."""
    near, *rest = BODY.indices(chain)
    perpendicular = unit_vector(np.cross(positions[:, rest[0]] - positions[:, near], axis))
    rotations = rotation_from_vector(perpendicular * np.radians(degrees)[:, None])
    moved = positions.copy()
    moved[:, rest] = positions[:, [near]] + (positions[:, rest] - positions[:, [near]]) @ rotations.swapaxes(1, 2)
    return moved


def copies(data: Path) -> Iterator[str]:
    clips, rng = clips_by_name(data), np.random.default_rng(0)
    slower, bent, named = [], [], 0
    for name in _DANCES:
        positions, reference = clips[name], fit_person(clips[name])
        slower.append(_score(fit_person(retime_and_transform(positions, rng)), reference).score)
        for side, axis in (("left", [0, 0, 1]), ("right", [1, 0, 0])):
            chain = [f"{side}_{part}" for part in ("elbow", "wrist", "hand")]
            altered = _rotate_bone(positions, chain, np.full(len(positions), 32.0), np.array(axis))
            result = _score(fit_person(altered), reference)
            bent.append(result.deviation_deg)
            named += f"{side} forearm" in result.notes[0]
    yield f"{len(slower)} dances, slower, smaller and turned: scores from {min(slower):.1f} to {max(slower):.1f}"
    yield f"forearm 32 degrees off: deviation {min(bent):.2f} to {max(bent):.2f}, named in {named} of {len(bent)}"

    correct, cases = 0, list(_spoiled_sets(clips, rng))
    for attempt, reference, spoiled in cases:
        result = _score(fit_person(attempt), fit_person(reference))
        correct += (
            len(result.repetitions) == 10
            and [repetition.number for repetition in result.repetitions if repetition.spoiled] == spoiled
        )
    yield f"ten repetitions, three spoiled, against one, four or ten: exactly those named in {correct} of {len(cases)}"


def _spoiled_sets(clips: dict[str, np.ndarray], rng: np.random.Generator) -> Iterator[tuple]:
    """Yields sets of ten looped copies of a real repetition at uneven tempo, with a leg deviating in three."""
    for name in _EXERCISES:
        found = kinetrace.measure(fit_person(clips[name])).repetitions
        for repetition in {repetition.set: repetition for repetition in found}.values():
            cycle = clips[name][round(30 * repetition.start_s) : round(30 * repetition.end_s) + 1]
            cycle = (cycle - np.linspace(0, 1, len(cycle))[:, None, None] * (cycle[-1] - cycle[0]))[:-1]
            spoiled = sorted(rng.choice(np.arange(1, 11), 3, replace=False).tolist())
            deviations = np.concatenate(
                [25 * np.sin(np.linspace(0, np.pi, len(cycle))) * (n in spoiled) for n in range(1, 11)]
            )
            chain = [f"left_{part}" for part in ("knee", "ankle", "toe", "heel")]
            attempt = retime_and_transform(
                _rotate_bone(np.tile(cycle, (10, 1, 1)), chain, deviations, np.array([1, 1, 0])), rng
            )
            yield from ((attempt, np.tile(cycle, (count, 1, 1)), spoiled) for count in (1, 4, 10))


def recognition(data: Path) -> Iterator[str]:
    """Matches each performance to each other one of its kind in turn, among ten unrelated routines."""
    clips = clips_by_name(data)
    performers = {name: fit_person(clips[name]) for name in (*TEAPOTS, *SWINGS, *OTHERS)}
    outcomes, rejected = {TEAPOTS: [], SWINGS: []}, []
    for name in (*TEAPOTS, *SWINGS):
        kind = TEAPOTS if name in TEAPOTS else SWINGS
        references = {other: performers[other] for other in (*kind, *OTHERS) if other != name}
        ranked = kinetrace.recognise(performers[name], references).candidates
        others = tuple(candidate for candidate in ranked if candidate.name in OTHERS)
        rejected.append(kinetrace.Recognition(others).name is None)
        for same_kind in set(ranked) - set(others):
            among = kinetrace.Recognition(tuple(candidate for candidate in ranked if candidate in (same_kind, *others)))
            outcomes[kind].append(among.name == same_kind.name)
    teapots, swings = (np.mean(outcomes[kind]) for kind in outcomes)
    overall = (teapots * len(TEAPOTS) + swings * len(SWINGS)) / len(rejected)
    yield f"right in {overall:.0%} (teapots {teapots:.0%}, swings {swings:.0%})"
    yield f"with no reference of its kind, said to be none: {sum(rejected)} of {len(rejected)}"


def cameras(data: Path) -> Iterator[str]:
    views = [kinetrace.capture(video).people[0] for video in pose2sim_demo()[0]]
    each = [_score(first, second).deviation_deg for first, second in itertools.combinations(views, 2)]
    yield f"one camera against another: deviation {np.mean(each):.1f} degrees ({', '.join(f'{d:.1f}' for d in each)})"


def long_takes(data: Path) -> Iterator[str]:
    """Times the complete `score` command, including its report."""
    clips = clips_by_name(data)
    dance = np.concatenate([positions for name, positions in clips.items() if name.startswith("94_")])[:9000]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.npz") for name in ("attempt", "reference")]
        for path, positions in zip(
            paths, (retime_and_transform(dance, np.random.default_rng(0))[:9000], dance), strict=True
        ):
            person = fit_person(positions)
            view = View(str(path), "motion", "", person.motion.frames, person.motion.times, None)
            capture_npz.write(CaptureData((view,), (person,)), path)
        command = [Path(sys.executable).with_name("kinetrace"), "score", *paths, "-o", folder]
        seconds, peak, printed = sorted(time_command(command) for _ in range(3))[1]
    yield f"two takes of {len(dance) / 1800:.1f} minutes: {seconds:.2f} s, {peak:.0f} MB ({printed.splitlines()[0]})"
