"""Accuracy on real labels. Person 1 is scored wherever there is truth, so leaving hard frames out wins nothing."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.peers import environments
from benchmarks.support import reference_metrics
from benchmarks.support.error_model_fit import describe_calibration
from benchmarks.support.lsp_photos import LSP, read_lsp
from kinetrace.core.skeleton import BLAZEPOSE, BODY, COCO_JOINTS, LIMB_JOINTS, SIDES
from kinetrace.evaluate.metrics import errors2d, errors3d
from kinetrace.evaluate.sets3d.parkour import TRUE_FPS, ParkourClip, read_clips
from kinetrace.formats.keypoints.detections import keypoint_triples
from kinetrace.media.source import open_source

_LIMBS, _COCO = BLAZEPOSE.indices(LIMB_JOINTS), BLAZEPOSE.indices(COCO_JOINTS)
_LSP_TEST = range(1001, 1501)
_LAB_JOINTS = ("hip_flexion", "hip_adduction", "knee", "ankle", "pelvis", "trunk")


def lab(data: Path, lifter: str | None = None) -> Iterator[str]:
    """One phone against marker-based angles: the mean absolute error of 13 angles, with nothing subtracted."""
    scores, errors_and_sds = [], {}
    for folder in sorted((data / "mono3d" / "opencap_lab").glob("*/")):
        person = kinetrace.capture(next(folder.glob("video.*")), lifter=lifter).people[0]
        frames, truth = read_angle_table(folder / "truth.csv")
        ours = {name: interpolate_angle(person, name, frames) for name in truth}
        errors = {name: np.abs(ours[name] - truth[name]).mean() for name in truth}
        scores.append(np.mean(list(errors.values())))
        errors_and_sds[folder.name] = errors_with_sd(person, frames, truth)
        by_joint = ", ".join(
            f"{joint} {np.mean([error for name, error in errors.items() if joint in name]):.1f}"
            for joint in _LAB_JOINTS
        )
        peaks, true_peaks = ([side[f"{name}_knee_flexion"].max() for name in SIDES] for side in (ours, truth))
        yield (
            f"{folder.name}: {scores[-1]:.2f} degrees ({by_joint}); peak knee flexion {peaks[0]:.0f}/{peaks[1]:.0f}, "
            f"true {true_peaks[0]:.0f}/{true_peaks[1]:.0f}, so its left/right difference is off by "
            f"{abs(np.diff(peaks) - np.diff(true_peaks))[0]:.1f}"
        )
    yield f"lab score: {np.mean(scores):.2f} degrees"
    for name, values in errors_and_sds.items():
        yield f"{name}: {describe_calibration(*values)}"
    # As in the score, each clip counts equally.
    weights = np.concatenate([np.full(values.shape[1], 1 / values.shape[1]) for values in errors_and_sds.values()])
    yield f"all clips: {describe_calibration(*np.hstack(list(errors_and_sds.values())), weights)}"


def phones_sd(data: Path) -> Iterator[str]:
    """The angles' SDs against OpenCap's angles, which are another markerless result and not truth."""
    for folder in sorted((data / "multiview" / "opencap_phones").glob("*/")):
        videos, reference = sorted(folder.glob("*.mov")), read_angle_table(folder / "opencap.csv")
        one, two = kinetrace.capture(videos[0]), kinetrace.fuse(videos, calibration=folder / "calibration.toml")
        for label, capture in (("one phone", one), ("two phones", two)):
            yield f"{folder.name}, {label}: {describe_calibration(*errors_with_sd(capture.people[0], *reference))}"


def errors_with_sd(person: kinetrace.Person, frames: np.ndarray, truth: dict[str, np.ndarray]) -> np.ndarray:
    """(2, N) degrees: the error and the SD of each true value, or NaN where we give none."""
    columns = [person.angles.names.index(name) for name in truth]
    degrees, sd = (
        np.concatenate([np.interp(frames, person.motion.frames, table[:, column]) for column in columns])
        for table in (person.angles.degrees, person.angles.sd)
    )
    return np.stack([degrees - np.concatenate(list(truth.values())), sd])


def read_angle_table(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The frame numbers of a CSV file, and its columns of degrees by our names."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    return table["frame"], {name[:-4]: table[name] for name in table.dtype.names if name.endswith("_deg")}


def interpolate_angle(person: kinetrace.Person, name: str, frames: np.ndarray) -> np.ndarray:
    """Degrees at these frames. Empty cells are interpolated, so that leaving out a hard frame gains nothing."""
    known = ~np.isnan(person.angles[name])
    return np.interp(frames, person.motion.frames[known], person.angles[name][known])


def parkour(data: Path) -> Iterator[str]:
    """PA-MPJPE of the 12 limb joints, and knee flexion; what is missing is interpolated, on both sides."""
    clips = read_clips(data / "mono3d" / "parkour")
    theirs = [
        (np.array([_or_missing(frame)[_LIMBS] for frame in frames]), np.arange(len(frames)))
        for frames in environments.landmarks("video", [clip.video for clip in clips])
    ]
    reference, line = parkour_errors(clips, theirs)
    yield f"MediaPipe full      {line}"
    for quality in ("fast", "balanced", "best"):
        motions = [kinetrace.capture(c.video, fps=TRUE_FPS, quality=quality).people[0].motion for c in clips]
        error, line = parkour_errors(clips, [(m.positions[:, BODY.indices(LIMB_JOINTS)], m.frames) for m in motions])
        yield f"kinetrace {quality:9} {line}  {error / reference:.2f} of the peer's"


def parkour_long(data: Path) -> Iterator[str]:
    """The vaults alone, and played forwards and backwards for 30 s, in which the refinement budget runs out."""
    vaults = [clip for clip in read_clips(data / "mono3d" / "parkour") if clip.video.stem.startswith(("kv", "sv"))]
    for label, seconds in (("alone", 0), ("looped for 30 s", 30)):
        passes = [(clip, answer) for clip in vaults for answer in forward_passes(clip, seconds)]
        yield f"{label}: {parkour_errors(*map(list, zip(*passes, strict=True)))[1]}"


def forward_passes(clip: ParkourClip, seconds: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the limb joints and the clip's own frame numbers, for each time that a loop plays it forwards."""
    images = [frame.rgb() for frame in open_source(clip.video).frames()]
    cycle, length = images + images[-2:0:-1], max(round(seconds * TRUE_FPS), len(images))
    motion = kinetrace.capture([cycle[n % len(cycle)] for n in range(length)], fps=TRUE_FPS).people[0].motion
    for start in range(0, length - len(images) + 1, len(cycle)):
        yield motion.positions[:, BODY.indices(LIMB_JOINTS)], motion.frames - start


def parkour_errors(clips: list[ParkourClip], answers: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, str]:
    errors, knees, stretch, covered, athletes = [], [], [], [], []
    for clip, (positions, frames) in zip(clips, answers, strict=True):
        filled, whole = errors3d.fill_gaps(positions, frames, clip.frames)
        errors += (1000 * errors3d.aligned_joint_errors(filled, clip.positions).mean(axis=1)).tolist()
        ours, true = (errors3d.bend_angles(*np.split(p[:, 6:], 3, axis=1)) for p in (filled, clip.positions))
        knees += np.abs(ours - true).ravel().tolist()
        lengths = np.linalg.norm(
            positions[:, [2, 3, 4, 5, 8, 9, 10, 11]] - positions[:, [0, 1, 2, 3, 6, 7, 8, 9]], axis=-1
        )
        stretch.append(np.mean(np.nanstd(lengths, axis=0) / np.nanmean(lengths, axis=0)))
        covered += whole.tolist()
        athletes += [clip.athlete] * len(clip.frames)
    apart = ", ".join(f"{name} {np.mean(errors, where=np.equal(athletes, name)):.1f}" for name in sorted(set(athletes)))
    line = f"{np.mean(errors):5.1f} mm ({apart}), knee {np.mean(knees):4.1f} degrees"
    return np.mean(errors), f"{line}, bones vary {np.mean(stretch):.2%}, coverage {np.mean(covered):.1%}"


def lsp(data: Path) -> Iterator[str]:
    """PCK@0.2 of the 12 limb joints, against the torso's diameter, on images 1001 to 1500."""
    for quality, model in (("fast", "full"), ("balanced", "full"), ("best", "heavy")):
        yield _side_by_side(model, *their_lsp(data, model), quality, *our_lsp(data, quality))


def lsp_paths(data: Path, numbers: range) -> list[Path]:
    return [photo.path for photo in read_lsp(data / "images2d" / "lsp", numbers)]


def their_lsp(data: Path, model: str, numbers: range = _LSP_TEST) -> tuple[float, float]:
    """PCK, and milliseconds a photo."""
    return _lsp_pck(data, partial(_their_photos, model=model), numbers)


def lsp_pck_of_captures(data: Path, numbers: range, captures: list[kinetrace.Capture]) -> float:
    return _lsp_pck(data, lambda _: (list(map(_photo_people, captures)), 0.0), numbers)[0]


def our_lsp(data: Path, quality: str, **networks: str | Path) -> tuple[float, float]:
    """PCK, and milliseconds a photo."""
    return _lsp_pck(data, lambda paths: _our_photos(paths, quality, **networks))


def _lsp_pck(
    data: Path, run: Callable[[list[Path]], tuple[list, float]], numbers: range = _LSP_TEST
) -> tuple[float, float]:
    photos = read_lsp(data / "images2d" / "lsp", numbers)
    paths, labels = [photo.path for photo in photos], np.stack([photo.points for photo in photos])
    truth, sizes = labels[:, LSP.indices(LIMB_JOINTS)], errors2d.torso_diameters(labels, LSP)
    side, milliseconds = run(paths)
    found = np.stack([_or_missing(people[0][0] if people else None)[_LIMBS, :2] for people in side])
    return 100 * errors2d.pck(found, truth, sizes), milliseconds


def coco(data: Path) -> Iterator[str]:
    """Keypoint AP, of everyone in each image."""
    theirs, their_ms = _coco_ap(data, lambda paths: _their_photos(paths, "full"))
    yield _side_by_side("full", theirs, their_ms, "balanced", *our_coco(data, "balanced"))


def our_coco(data: Path, quality: str, **networks: str | Path) -> tuple[float, float]:
    """AP, and milliseconds a photo."""
    return _coco_ap(data, lambda paths: _our_photos(paths, quality, **networks))


def _coco_ap(data: Path, run: Callable[[list[Path]], tuple[list, float]]) -> tuple[float, float]:
    folder = data / "images2d" / "coco"
    annotations = folder / "annotations" / "person_keypoints_val2017.json"
    images = json.loads(annotations.read_bytes())["images"]
    side, milliseconds = run([folder / "val2017" / image["file_name"] for image in images])
    found = [(i["id"], points[_COCO], score) for i, all_ in zip(images, side, strict=True) for points, score in all_]
    return 100 * reference_metrics.keypoint_ap(annotations, found), milliseconds


def behaviour(data: Path) -> Iterator[str]:
    """What the real clips are there to show."""
    videos = data / "videos"
    upright, turned = (kinetrace.capture(videos / f"portrait_ball{name}.mp4").people[0] for name in ("", "_rotated"))
    apart = np.linalg.norm(upright.keypoints.points - turned.keypoints.points, axis=-1)
    yield f"rotated copy against its original: median {np.nanmedian(apart):.2f} px, mean {np.nanmean(apart):.2f} px"
    for name in ("outdoor_acrobatics.mp4", "walk_in_one_by_one.mp4"):
        spans = sorted(person.keypoints.frames[[0, -1]].tolist() for person in kinetrace.capture(videos / name).people)
        yield f"{name}: first and last frame of each ID {spans}"


def _or_missing(joints: list | np.ndarray | None) -> np.ndarray:
    return np.full((len(BLAZEPOSE), 3), np.nan) if joints is None else np.array(joints)


def _their_photos(paths: list[Path], model: str) -> tuple[list, float]:
    """For each photo its people, as (33, 2) pixels and a score; and milliseconds a photo."""
    start = time.perf_counter()
    answers = [np.array(joints or []) for joints in environments.landmarks("photo", paths, heavy=model == "heavy")]
    people = [[(joints[:, :2], joints[_COCO, 2].mean())] if len(joints) else [] for joints in answers]
    return people, 1000 * (time.perf_counter() - start) / len(paths)


def _our_photos(paths: list[Path], quality: str, **networks: str | Path) -> tuple[list, float]:
    start = time.perf_counter()
    people = [_photo_people(kinetrace.capture(path, quality=quality, **networks)) for path in paths]
    return people, 1000 * (time.perf_counter() - start) / len(paths)


def _photo_people(capture: kinetrace.Capture) -> list[tuple[np.ndarray, float]]:
    return [(keypoint_triples(p.keypoints, BLAZEPOSE.joints)[0, :, :2], p.keypoints.scores[0]) for p in capture.people]


def _side_by_side(model: str, theirs: float, their_ms: float, quality: str, ours: float, our_ms: float) -> str:
    return (
        f"MediaPipe {model:5} {theirs:4.1f} ({their_ms:.0f} ms a photo)  "
        f"kinetrace {quality:8} {ours:4.1f} ({our_ms:.0f} ms)  {ours / theirs:.2f}x"
    )
