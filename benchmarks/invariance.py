"""Whether the same footage gives the same answer: each real clip against variants of itself, and slow motion."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.support.cmu_clips import clips_by_name, read_descriptions, to_motion
from benchmarks.support.variant_clips import VARIANTS, Variant, derive_clip, make_variant
from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.tempo import describe_slowed_gait
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.skeleton import LIMB_JOINTS, both_sides, other_side
from kinetrace.core.time_series import true_runs
from kinetrace.media.source import open_source

# Each clip, and the seconds that are used of a long one.
CLIPS: dict[str, tuple[float, float] | None] = {
    "videos/bench_press.mp4": None,
    "videos/cycling.mp4": None,
    "videos/dancer.avi": (30, 40),
    "videos/golf_swing.mp4": None,
    "videos/outdoor_acrobatics.mp4": None,
    "videos/portrait_ball.mp4": None,
    "videos/portrait_two_people.mp4": None,
    "videos/squats.mp4": None,
    "videos/street_crowd.mp4": None,
    "videos/tai_chi.mp4": None,
    "videos/treadmill_slow_motion.mp4": (6, 22),
    "videos/walk_in_one_by_one.mp4": (3, 18),
    "mono3d/opencap_lab/squat/video.mp4": (0, 6),
    "mono3d/opencap_lab/walk/video.mp4": None,
    "mono3d/opencap_lab/walk2/video.avi": None,
}
_COMPARED_PEOPLE = 2
_CMU_FRAMES = 900
_LIMBS = both_sides("knee", "ankle"), both_sides("elbow", "wrist")
# A limb's side is clear where it is this much nearer to one of the original's two limbs, in body extents.
_CLEAR_SIDE_MARGIN = 0.04
_MAX_SAME_PERSON_DISTANCE = 0.25  # body extents


@dataclass(frozen=True)
class Difference:
    """How one person's results in a variant differ from those in the original.

    Attributes:
        knee_deg: the mean absolute difference in knee flexion; NaN if no knee is seen in both.
        exchanged_frames: the longest run of frames in which the legs or the arms have their sides exchanged.
        counts: the original's and the variant's numbers of repetitions, steps and jumps.
        symmetry_points: the difference in the symmetry of step times, in percentage points; NaN without gait.
    """

    knee_deg: float
    exchanged_frames: int
    counts: tuple[tuple[int, int, int], tuple[int, int, int]]
    symmetry_points: float


def variants(data: Path) -> Iterator[str]:
    """Compares the first people of each clip with themselves in every variant."""
    results = {}
    for name, seconds in CLIPS.items():
        start, end = seconds or (None, None)
        original = kinetrace.capture(data / name, start=start, end=end)
        captures = {variant: kinetrace.capture(path) for variant, path in variant_paths(data / name, original).items()}
        results[name] = {variant: compare(original, variant, capture) for variant, capture in captures.items()}
        yield describe_clip(name, results[name])
    yield describe_all(results)


def variant_paths(path: Path, original: CaptureData) -> dict[Variant, Path]:
    rate = open_source(path).rate
    return {variant: make_variant(path, variant, _frame_range(original), rate) for variant in VARIANTS}


def compare(original: CaptureData, variant: Variant, capture: CaptureData) -> list[Difference | None]:
    """A difference for each of the original's first people, or None if the variant does not find them."""
    shown, results = variant.source_frames(_frame_range(original)), []
    for person in original.people[:_COMPARED_PEOPLE]:
        pairs = [_paired_keypoints(person, other, variant, shown, original) for other in capture.people]
        distances = [
            np.linalg.norm(np.nan_to_num((ours - theirs).mean(axis=1), nan=1), axis=1) for ours, theirs in pairs
        ]
        overlaps = [np.count_nonzero(distance < _MAX_SAME_PERSON_DISTANCE) for distance in distances]
        if not any(overlaps):
            results.append(None)
            continue
        best = int(np.argmax(overlaps))
        other = capture.people[best]
        (counts, symmetry), (other_counts, other_symmetry) = _events(person), _events(other)
        knee = _knee_difference(person, other, variant, shown)
        results.append(
            Difference(knee, _longest_exchange(*pairs[best]), (counts, other_counts), abs(symmetry - other_symmetry))
        )
    return results


def describe_clip(name: str, results: dict[Variant, list[Difference | None]]) -> str:
    knees = {variant.name: _mean_knee(differences) for variant, differences in results.items()}
    parts = ["knees " + ", ".join(f"{label} {degrees:.1f}" for label, degrees in knees.items())]
    if first := next((differences[0] for differences in results.values() if differences), None):
        parts.append(f"person 1's repetitions, steps and jumps {first.counts[0]}")
    for variant, differences in results.items():
        for number, difference in enumerate(differences, start=1):
            subject = f"{variant.name}, person {number}"
            if difference is None:
                parts.append(f"{subject}: not found")
                continue
            if difference.exchanged_frames > 5:
                parts.append(f"{subject}: sides exchanged for {difference.exchanged_frames} frames")
            if len(set(difference.counts)) > 1:
                parts.append("{}: repetitions, steps and jumps {} become {}".format(subject, *difference.counts))
    return f"{name}: {'; '.join(parts)}"


def describe_all(results: dict[str, dict[Variant, list[Difference | None]]]) -> str:
    knees = np.array([[_mean_knee(differences) for differences in clip.values()] for clip in results.values()])
    by_clip = knees[~np.isnan(knees).all(axis=1)]
    found = [d for clip in results.values() for differences in clip.values() for d in differences if d]
    return (
        f"knee difference: mean {np.nanmean(by_clip):.2f} degrees, worst clip {np.nanmean(by_clip, axis=1).max():.1f}, "
        f"worst variant {np.nanmax(by_clip):.1f}; of {len(found)} comparisons, "
        f"{sum(d.exchanged_frames > 5 for d in found)} have sides exchanged for over 5 frames, and "
        f"{sum(len(set(d.counts)) > 1 for d in found)} a changed count; "
        f"step symmetry differs by at most {np.nanmax([0, *(d.symmetry_points for d in found)]):.1f} points"
    )


def _frame_range(capture: CaptureData) -> range:
    frames = capture.views[0].frames
    return range(frames[0], frames[-1] + 1)


def _paired_keypoints(
    person: Person, other: Person, variant: Variant, shown: np.ndarray, original: CaptureData
) -> tuple[np.ndarray, np.ndarray]:
    """Both people's (T, 12, 2) limb keypoints in their common frames, in the original's image, in body extents."""
    ours, theirs = person.keypoints, other.keypoints
    _, rows, other_rows = np.intersect1d(ours.frames, shown[theirs.frames], return_indices=True)
    joints = ours.skeleton.indices(LIMB_JOINTS)
    other_joints = np.take(ours.skeleton.mirror, joints) if variant.mirrored else joints
    points = variant.to_original(theirs.points[other_rows][:, other_joints], original.views[0].camera.size)
    extents = np.maximum(ours.extents[rows, None, None], 1)
    return ours.points[rows][:, joints] / extents, points / extents


def _longest_exchange(ours: np.ndarray, theirs: np.ndarray) -> int:
    """Frames in which the two limbs overlap neither add to a run nor end it."""
    longest = 0
    for names in _LIMBS:
        joints = [LIMB_JOINTS.index(name) for name in names]
        opposite = [LIMB_JOINTS.index(other_side(name)) for name in names]
        same, crossed = (
            np.linalg.norm(ours[:, joints] - theirs[:, j], axis=-1).mean(axis=1) for j in (joints, opposite)
        )
        exchanged = (crossed < same)[np.abs(same - crossed) > _CLEAR_SIDE_MARGIN]
        longest = max([longest, *(run.stop - run.start for run in true_runs(exchanged))])
    return int(longest)


def _knee_difference(person: Person, other: Person, variant: Variant, shown: np.ndarray) -> float:
    _, rows, other_rows = np.intersect1d(person.motion.frames, shown[other.motion.frames], return_indices=True)
    names = both_sides("knee_flexion")
    other_names = names[::-1] if variant.mirrored else names
    differences = [
        person.angles[a][rows] - other.angles[b][other_rows] for a, b in zip(names, other_names, strict=True)
    ]
    return _nanmean(np.abs(differences))


def _events(person: Person) -> tuple[tuple[int, int, int], float]:
    found = measure(person)
    counts = len(found.repetitions), found.gait.step_count if found.gait else 0, len(found.jumps)
    return counts, (found.gait and found.gait.time_symmetry_pct) or np.nan


def _mean_knee(differences: list[Difference | None]) -> float:
    return _nanmean(np.array([difference.knee_deg for difference in differences if difference]))


def _nanmean(values: np.ndarray) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan


def slow_motion(data: Path) -> Iterator[str]:
    """Steps and the stated factor in slow motion, and how often ordinary movement is taken for it."""
    treadmill, walk = data / "videos" / "treadmill_slow_motion.mp4", data / "mono3d/opencap_lab/walk/video.mp4"
    ramp = np.concatenate([np.arange(0, 280, 8), np.arange(280, 700), np.arange(700, 949, 8)])
    videos = {
        "treadmill, slowed about 8 times": treadmill,
        "treadmill, every eighth frame": derive_clip(treadmill, "eighth", frames=np.arange(0, 949, 8)),
        "treadmill, slow from 1.2 to 15.2 s": derive_clip(treadmill, "ramp", frames=ramp),
        "laboratory walk, slowed 4 times": derive_clip(walk, "quarter-speed", rate=15),
    }
    for label, path in videos.items():
        capture = kinetrace.capture(path)
        notes = [note for note in capture.notes if "too slowly" in note] or ["No note."]
        yield f"{label}: repetitions, steps and jumps {_events(capture.people[0])[0]}. {notes[0]}"

    clips, descriptions = clips_by_name(data), read_descriptions(data)
    noted = sum(bool(describe_slowed_gait(to_motion(clip[:_CMU_FRAMES].astype(float)))) for clip in clips.values())
    yield f"CMU at its true speed: a note in {noted} of {len(clips)} clips"
    for gait in ("walk", "run"):
        plain = [to_motion(clips[name].astype(float)) for name in clips if descriptions[name].strip().lower() == gait]
        for factor in (2, 4, 8):
            notes = [describe_slowed_gait(replace(motion, times=factor * motion.times)) for motion in plain]
            stated = [float(re.findall(r"about ([\d.]+) times", note)[0]) for note in notes if note]
            spread = "{:.1f} (from {:.1f} to {:.1f})".format(*np.percentile(stated or [np.nan], [50, 5, 95]))
            yield f"CMU {gait}s slowed {factor} times: a note in {len(stated)} of {len(plain)}; factor {spread}"
