"""Footage as people really film it: each case is derived from a real clip, and compared with that clip's own result."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import cv2
import numpy as np

import kinetrace
from benchmarks.support.variant_clips import derive_clip
from kinetrace.analysis.measures.measure import measure
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import BLAZEPOSE, both_sides
from kinetrace.media.source import open_source

_HIPS, _KNEES = (BLAZEPOSE.indices(both_sides(joint)) for joint in ("hip", "knee"))
_SHOT_FRAMES = 67  # not a multiple of a squat's length, so that cuts fall in every phase


@dataclass(frozen=True, eq=False)
class Clip:
    """Images, and the result of capturing them."""

    name: str
    images: Sequence[np.ndarray]
    rate: float
    path: Path
    result: kinetrace.Capture

    @classmethod
    def capture(cls, original: Path, name: str, images: Sequence[np.ndarray], rate: float, **options: object) -> "Clip":
        path = derive_clip(original, f"footage-{name}", lambda _, n: images[n], np.zeros(len(images), int), rate)
        return cls(name, images, rate, original, kinetrace.capture(path, **options))

    def edited(self, name: str, edit: Callable[[np.ndarray], np.ndarray], **options: object) -> "Clip":
        images = [edit(image) for image in self.images]
        return Clip.capture(self.path, f"{self.name} {name}", images, self.rate, **options)

    @property
    def person(self) -> Person:
        return self.result.people[0]

    def row_at(self, thighs_below_hips: float) -> int:
        hips, knees = (np.nanmedian(self.person.keypoints.points[:, joints, 1]) for joints in (_HIPS, _KNEES))
        return round(hips + thighs_below_hips * (knees - hips))

    def describe(self, original: "Clip | None" = None, *more: str) -> str:
        if not self.result.people:
            return f"{self.name:30} nobody"
        measures = measure(self.person)
        parts = [f"{len(self.result.people)} ID", f"{len(measures.repetitions)} repetitions"]
        if gait := measures.gait:
            parts.append(f"{len(gait.steps)} steps at {gait.cadence_per_min:.0f}/min")
        if original:
            _, ours, theirs = np.intersect1d(
                self.person.motion.frames, original.person.motion.frames, return_indices=True
            )
            for name in ("knee_flexion", "ankle_dorsiflexion"):
                difference = np.nanmean(np.abs(self.angles(name)[ours] - original.angles(name)[theirs]))
                parts.append(f"{name.partition('_')[0]} differs by {difference:.1f}°")
        return f"{self.name:30} {', '.join([*parts, *more])}"

    def angles(self, name: str) -> np.ndarray:
        return np.column_stack([self.person.angles[sided] for sided in both_sides(name)])


def _read(path: Path, rows: slice = slice(None), scale: float = 1.0) -> list[np.ndarray]:
    source = open_source(path)
    size = round(source.size[0] * scale), round(source.size[1] * scale)
    return [frame.rgb(size) for frame in itertools.islice(source.frames(), rows.start, rows.stop, rows.step)]


def _original(path: Path, name: str, rate: float, rows: slice = slice(None), scale: float = 1.0) -> Clip:
    return Clip.capture(path, name, _read(path, rows, scale), rate)


def footage(data: Path) -> Iterator[str]:
    """The treadmill run is brought to about its real speed, by taking every eighth frame."""
    run = _original(data / "videos" / "treadmill_slow_motion.mp4", "run", 30, slice(None, None, 8))
    walk = _original(data / "mono3d" / "opencap_lab" / "walk" / "video.mp4", "walk", 60)
    for clip in (run, walk):
        yield clip.describe()
        yield from reoriented(clip)
        yield from cropped(clip)
    yield from interlaced(run)
    yield from lying(data)
    yield from edited(data)
    yield from returning(data)
    yield from bystander(data, run)


def reoriented(clip: Clip) -> Iterator[str]:
    for degrees in (90, 180, 270):
        turned = clip.edited(f"stored at {degrees}", lambda image, turns=degrees // 90: np.rot90(image, turns))
        yield turned.describe(clip, f"rotated by {turned.result.views[0].rotation}°")
    yield clip.edited("with --mirrored", np.fliplr, mirrored=True).describe(clip)


def cropped(clip: Clip) -> Iterator[str]:
    for name, depth in (("hips", 0.0), ("thighs", 0.3)):
        upper = clip.edited(f"above the {name}", itemgetter(slice(clip.row_at(depth))))
        shares = (f"{a} in {np.isfinite(upper.angles(f'{a}_flexion')).mean():.0%}" for a in ("hip", "knee", "elbow"))
        yield f"{upper.name:30} angles of the {', '.join(shares)}"
    for name, depth in (("waist", -0.5), ("hips", 0.0), ("thighs", 0.3)):
        yield clip.edited(f"below the {name}", itemgetter(slice(clip.row_at(depth), None))).describe(clip)


def interlaced(run: Clip) -> Iterator[str]:
    """The odd rows are from half a frame later, and the file has no flag that says so."""
    odd_rows = (np.arange(len(run.images[0])) % 2 == 1)[:, None, None]
    later = _read(run.path, slice(4, None, 8))
    images = [np.where(odd_rows, second, first) for first, second in zip(run.images, later, strict=True)]
    yield Clip.capture(run.path, "run interlaced", images, run.rate).describe(run)


def lying(data: Path) -> Iterator[str]:
    result = kinetrace.capture(data / "videos" / "bench_press.mp4")
    yield f"{'bench press':30} rotated by {result.views[0].rotation}°"


def edited(data: Path) -> Iterator[str]:
    """One set of squats, cut between two phones and a closer crop, with a counter, and at times a drawn skeleton."""
    folder = data / "multiview" / "opencap_phones" / "squats"
    squats = _original(folder / "cam0.mov", "squats", 30, slice(None, None, 2), 0.5)
    other, keypoints = _read(folder / "cam1.mov", slice(None, None, 2), 0.5), squats.person.keypoints
    bones = [BLAZEPOSE.indices(bone) for bone in BLAZEPOSE.bones]
    images = []
    for index, image in enumerate(image.copy() for image in squats.images[: len(other)]):
        shot, (height, width) = index // _SHOT_FRAMES, image.shape[:2]
        if index % 100 >= 40:
            points = np.nan_to_num(keypoints.points[np.searchsorted(keypoints.frames, index)]).astype(np.int32)
            cv2.polylines(image, list(points[bones]), False, (255, 255, 0), 2 + 3 * (index > 200))
        closer = cv2.resize(image[height // 8 : -height // 8, width // 8 : -width // 8], (width, height))
        images.append((image, other[index], closer)[shot % 3])
        cv2.putText(images[-1], str(index // 45), (20, 90), cv2.FONT_HERSHEY_SIMPLEX, 3, (255, 0, 0), 8)
    yield squats.describe()
    yield _describe_cuts(
        Clip.capture(squats.path, "squats edited", images, 30), range(0, len(images), _SHOT_FRAMES)[1:]
    )

    path = data / "multiview" / "opencap_phones" / "walk" / "cam0.mov"
    images = _read(path, slice(None, None, 2), 0.5)
    yield _describe_cuts(Clip.capture(path, "walk with a jump cut", images[:120] + images[145:], 30), [120])


def _describe_cuts(clip: Clip, cuts: Sequence[int]) -> str:
    found = set(clip.result.views[0].cuts)
    return clip.describe(None, f"{len(found & set(cuts))} of {len(cuts)} cuts and {len(found - set(cuts))} false")


def returning(data: Path) -> Iterator[str]:
    """A visit, and after 15 s of the empty room, the same visit backwards and a tenth darker."""
    path = data / "videos" / "walk_in_one_by_one.mp4"
    visit = _read(path, slice(735, 880))
    fade = [cv2.convertScaleAbs(visit[-1], alpha=gain) for gain in np.linspace(1, 0.9, 150)]
    images = [*visit, *fade, *(cv2.convertScaleAbs(image, alpha=0.9) for image in visit[::-1])]
    yield f"{'return after 15 s':30} {len(Clip.capture(path, 'return', images, 10).result.people)} ID"


def bystander(data: Path, run: Clip) -> Iterator[str]:
    """Beside the run, someone who is over one and a half times as tall in the picture stands and waits."""
    waiting = _read(data / "videos" / "dancer.avi", slice(len(run.images)))
    pad = ((0, len(waiting[0]) - len(run.images[0])), (0, 0), (0, 0))
    images = [np.hstack([still, np.pad(image, pad)]) for still, image in zip(waiting, run.images, strict=True)]
    both = Clip.capture(run.path, "run with a bystander", images, run.rate, height=1.8)
    yield both.describe(None, *(note for note in both.result.notes if "height" in note))
