"""Whether the default rubric grades: the same performance must score high, and a worse one lower."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.body import simulate_capture
from benchmarks.scores.matching import OTHERS, SWINGS, TEAPOTS
from benchmarks.support.cmu_clips import clips_by_name, retime_and_transform, to_motion
from benchmarks.support.pose2sim_samples import pose2sim_demo
from benchmarks.support.variant_clips import VARIANTS, derive_clip, make_variant
from kinetrace.core.capture import Person
from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, both_sides
from kinetrace.evaluate.sets3d import parkour
from kinetrace.media.source import open_source

_EXCERPT_S = 15.0  # Of a longer clip.
_SLOWDOWN = 1.3
_DEPTHS = {"full": 1.0, "half": 0.5, "quarter": 0.25}
_FIRST_SQUAT_FRAMES = 160
# Three dances, a golf swing, a kick, a nursery rhyme, basketball signals and boxing.
_ROUTINES = ("05_02", "60_03", "94_05", "64_01", "10_03", "24_01", "29_02", "13_17")
_MAX_ROUTINE_FRAMES = 360


@functools.cache
def _capture(clip: Path, **options: float) -> kinetrace.Capture:
    return kinetrace.capture(clip, **options)


def _copies(clip: Path) -> Iterator[tuple[str, kinetrace.Capture, kinetrace.Capture]]:
    """Yields each kind of copy, its capture and the original's."""
    source = open_source(clip)
    count = sum(1 for _ in itertools.islice(source.frames(), round(_EXCERPT_S * source.rate)))
    original = _capture(clip, end=_EXCERPT_S)
    repeated = np.arange(0, count, 1 / _SLOWDOWN).astype(int)
    yield "slower", _capture(derive_clip(clip, f"0-{count}-slower", frames=repeated)), original
    for variant in VARIANTS:
        if variant.name in ("mirrored", "re-encoded"):
            yield variant.name, _capture(make_variant(clip, variant, range(count), source.rate)), original


def _has_advice(result: kinetrace.Score) -> bool:
    return bool(result.moments or result.advice)


def _spread(scores: Iterable[float]) -> str:
    return "{1:.0f} ({0:.0f} to {2:.0f})".format(*np.percentile(list(scores), [0, 50, 100]))


def _both_ways(first: kinetrace.Capture, second: kinetrace.Capture, **options: str) -> str:
    return " and ".join(f"{kinetrace.score(*pair, **options).score:.0f}" for pair in ((first, second), (second, first)))


def same_performance(data: Path) -> Iterator[str]:
    """Copies of each real clip must score 95 with no advice, and the same take from another camera 90."""
    results = {
        f"{clip.stem} {kind}": kinetrace.score(copy, original)
        for clip in sorted(path for path in (data / "videos").iterdir() if path.suffix != ".md")
        for kind, copy, original in _copies(clip)
    }
    low = [f"{name} {result.score:.1f}" for name, result in results.items() if result.score < 95]
    advised = [name for name, result in results.items() if _has_advice(result)]
    yield f"{len(results)} copies: {_spread(result.score for result in results.values())}"
    yield f"under 95: {', '.join(low) or 'none'}; with advice: {', '.join(advised) or 'none'}"

    phones = data / "multiview" / "opencap_phones"
    takes = {f"phones, {take}": sorted((phones / take).glob("*.mov")) for take in ("squats", "walk")}
    for name, clips in (takes | {"Pose2Sim's demo": pose2sim_demo()[0]}).items():
        pairs = [kinetrace.score(*pair) for pair in itertools.permutations(map(_capture, clips), 2)]
        scores = ", ".join(f"{result.score:.1f}" for result in pairs)
        yield f"{name}, each camera against each other: {scores}; {sum(map(_has_advice, pairs))} with advice"


def _cut_squats(data: Path, depth: str, count: int | None = None) -> kinetrace.Capture:
    """The laboratory's squats, without the frames in which the markers show more than `depth` of the knee's flexion.

    With `count`, only that many frames of the original are used.
    """
    folder = data / "mono3d" / "opencap_lab" / "squat"
    truth = np.genfromtxt(folder / "truth.csv", delimiter=",", names=True)[:count]
    flexion = (truth["left_knee_flexion_deg"] + truth["right_knee_flexion_deg"]) / 2
    frames = truth["frame"][flexion <= _DEPTHS[depth] * flexion.max()].astype(int)
    return _capture(derive_clip(folder / "video.mp4", f"{depth}-{count}" if count else depth, frames=frames))


def real_faults(data: Path) -> Iterator[str]:
    """Worse performances that are cut from real clips, and different people. Pairs are scored both ways round."""
    squats = _capture(data / "mono3d" / "opencap_lab" / "squat" / "video.mp4")
    for title, count in (("five squats", None), ("the first squat", _FIRST_SQUAT_FRAMES)):
        scores = (f"{depth} {_both_ways(_cut_squats(data, depth, count), squats)}" for depth in _DEPTHS)
        yield f"{title} against the laboratory's: {'; '.join(scores)}"
    singles = {depth: _cut_squats(data, depth, _FIRST_SQUAT_FRAMES) for depth in _DEPTHS}
    results = {depth: kinetrace.score(single, singles["full"]) for depth, single in singles.items()}
    scores = (f"{depth} {r.score:.0f}, its right leg {r.parts[-1].score:.0f}" for depth, r in results.items())
    yield f"the first squat against only itself: {'; '.join(scores)}"

    videos = data / "videos"
    others = {"squats.mp4": _capture(videos / "squats.mp4", end=_EXCERPT_S)}
    others["phones, with the arms down"] = _capture(data / "multiview" / "opencap_phones" / "squats" / "cam0.mov")
    for name, other in others.items():
        whole, legs = _both_ways(other, squats), _both_ways(other, squats, parts="legs,trunk")
        yield f"another squatter ({name}): {whole}; legs and trunk only: {legs}"

    clips = {clip.video.stem[:4]: clip for clip in parkour.read_clips(data / "mono3d" / "parkour")}
    pull_up, cut = _capture(clips["pu03"].video, fps=parkour.TRUE_FPS), clips["pu02"]
    rise = cut.positions[:, LIMB_JOINTS.index("left_shoulder"), 2]
    scores = []
    for name, fraction in (("whole", 1.0), ("half", 0.5), ("hanging", 0.1)):
        frames = cut.frames[rise - rise.min() <= fraction * np.ptp(rise)]
        clip = derive_clip(cut.video, name, frames=frames, rate=parkour.TRUE_FPS)
        scores.append(f"{name} {_both_ways(_capture(clip), pull_up)}")
    yield f"a pull-up against another take: {'; '.join(scores)}"

    for name, seconds in (("tai_chi.mp4", 5.0), ("dancer.avi", 7.5)):
        whole, half = (_capture(videos / name, end=end) for end in (_EXCERPT_S, seconds))
        yield f"the first half of {name} against the whole: {kinetrace.score(half, whole).score:.0f}"


def _move_less(positions: np.ndarray, fraction: float, joints: Sequence[str] = BODY.joints[1:]) -> np.ndarray:
    """Scales the movement of the bones that end at these joints, about their mean directions."""
    bones = positions - positions[:, BODY.parents]
    columns, directions, means = BODY.indices(joints), unit_vector(bones), unit_vector(bones.mean(axis=0))
    angles = np.arccos((directions * means).sum(axis=-1, keepdims=True).clip(-1, 1))
    rotations = rotation_from_vector(unit_vector(np.cross(directions, means)) * angles * (1 - fraction))
    bones[:, columns] = (rotations @ bones[..., None])[..., 0][:, columns]
    moved = positions.copy()
    for parent, child in map(BODY.indices, BODY.bones):
        moved[:, child] = moved[:, parent] + bones[:, child]
    return moved


def _lean(positions: np.ndarray, degrees: float) -> np.ndarray:
    """Leans the body above the hips forward."""
    left, right = (positions[:, BODY.index(hip)] for hip in both_sides("hip"))
    rotations, centres = (
        rotation_from_vector(unit_vector(left - right) * np.radians(degrees)),
        (left + right)[:, None] / 2,
    )
    upper = BODY.indices(("spine", "thorax", "neck", "head", *both_sides("shoulder", "elbow", "wrist", "hand")))
    moved = positions.copy()
    moved[:, upper] = centres + (positions[:, upper] - centres) @ rotations.swapaxes(1, 2)
    return moved


_FAULTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "no fault": lambda positions: positions,
    "three quarters of the range": lambda positions: _move_less(positions, 0.75),
    "half the range": lambda positions: _move_less(positions, 0.5),
    "a quarter of the range": lambda positions: _move_less(positions, 0.25),
    "one arm still": lambda positions: _move_less(positions, 0, ("left_elbow", "left_wrist")),
    "the trunk 30 degrees forward": lambda positions: _lean(positions, 30),
    "the first half only": lambda positions: positions[: len(positions) // 2],
    "the middle third left out": lambda positions: np.concatenate(np.array_split(positions, 3)[::2]),
}


def known_faults(data: Path) -> Iterator[str]:
    """CMU routines against slower, smaller and turned copies that have a known fault, and against other takes."""
    clips = {name: positions[:_MAX_ROUTINE_FRAMES].astype(float) for name, positions in clips_by_name(data).items()}
    sources: dict[str, Callable[[np.ndarray, int], Person]] = {
        "motion files": lambda positions, _: Person(1, (), to_motion(positions)),
        "two simulated cameras": lambda positions, seed: simulate_capture(positions, seed, intrinsics_known=False),
    }
    for source, record in sources.items():
        references, rng = {name: record(clips[name], 0) for name in _ROUTINES}, np.random.default_rng(0)
        for fault, alter in _FAULTS.items():
            results = [
                kinetrace.score(record(retime_and_transform(alter(clips[name]), rng), 1), reference)
                for name, reference in references.items()
            ]
            advised = sum(map(_has_advice, results))
            yield f"{source}, {fault}: {_spread(r.score for r in results)}; advice in {advised} of {len(results)}"

    groups = {
        "golf swings by one person": SWINGS[:6],
        "a routine by different people": TEAPOTS[:6],
        "unrelated": OTHERS,
    }
    for title, names in groups.items():
        people = [sources["motion files"](clips[name], 0) for name in names]
        pairs = itertools.combinations(people, 2)
        scores = np.array([[kinetrace.score(a, b).score, kinetrace.score(b, a).score] for a, b in pairs])
        yield f"{title}: {_spread(scores.ravel())}; exchanging the two changes it by {_spread(np.ptp(scores, axis=1))}"
