"""Puts real captures on characters of other proportions, and measures their limbs and feet in the exported files."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.animation.characters import CHARACTERS, SIDES, CharacterDesign
from benchmarks.animation.errors import limb_errors_deg, planted_drifts_m
from benchmarks.animation.posed_glb import PosedGlb
from kinetrace.core.options import AnimationOptions, no_progress
from kinetrace.formats.animation import glb

_VIDEOS = {
    "videos/tai_chi.mp4": {},
    "videos/outdoor_acrobatics.mp4": {},
    "videos/golf_swing.mp4": {},
    "videos/squats.mp4": {},
    "videos/dancer.avi": {"start": 10, "end": 30},
    "mono3d/opencap_lab/walk/video.mp4": {},
}
_HELD_OUT = {
    "videos/portrait_ball.mp4": {},
    "videos/portrait_two_people.mp4": {},
    "videos/walk_in_one_by_one.mp4": {"end": 12},
    "videos/street_crowd.mp4": {"end": 12},
    "mono3d/opencap_lab/squat/video.mp4": {},
    **{
        f"mono3d/parkour/videos/{name}.mp4": {"fps": 25}
        for name in ("kv01_PKLP", "mu03_PKLP", "sv03_PKMT", "sv07_PKMT")
    },
}


def measure_character(
    capture: kinetrace.Capture, design: CharacterDesign, plant: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The limbs' errors in degrees and the planted spans' drifts in metres, for the first person."""
    person = capture.people[0]
    motion, rows = person.motion, person.motion.frames - person.motion.frames[0]
    exported = person if plant else replace(person, motion=replace(motion, contacts=None))
    with tempfile.TemporaryDirectory() as folder:
        (character := Path(folder, "character.glb")).write_bytes(design.build().to_bytes())
        glb.write(replace(capture, people=(exported,)), Path(folder), no_progress, AnimationOptions(character))
        file = PosedGlb(Path(folder, f"person{person.id}.glb"))
    soles = [file.path(design.node_name(f"{side}Foot"), point)[rows] for side in SIDES for point in design.sole(side)]
    errors = limb_errors_deg(lambda bone: file.path(design.node_name(bone))[rows], motion)
    return errors[np.isfinite(errors)], planted_drifts_m(soles, motion)


def real_captures(data: Path, held_out: bool) -> list[kinetrace.Capture]:
    """Seven captures on which foot planting was developed, or ten others. The last is from two cameras."""
    videos, trial = (_HELD_OUT, "squats") if held_out else (_VIDEOS, "walk")
    folder = data / "multiview" / "opencap_phones" / trial
    return [
        *(kinetrace.capture(data / name, **options) for name, options in videos.items()),
        kinetrace.fuse(sorted(folder.glob("cam*")), calibration=folder / "calibration.toml"),
    ]


def characters(data: Path) -> Iterator[str]:
    for held_out in (False, True):
        captures = real_captures(data, held_out)
        yield f"{len(captures)} captures, {'held out' if held_out else 'seen in development'}:"
        for name, design in CHARACTERS.items():
            results = [measure_character(take, design) for take in captures]
            errors, drifts = map(np.hstack, zip(*results, strict=True))
            unplanted = np.hstack([measure_character(take, design, plant=False)[1] for take in captures])
            yield (
                f"{name}: limbs within {errors.max():.1f} degrees (mean {errors.mean():.2f}); "
                f"drift in {len(drifts)} spans: mean {100 * drifts.mean():.1f} cm, worst {100 * drifts.max():.1f} cm, "
                f"{np.sum(drifts >= 0.02)} over 2 cm; "
                f"worst without planting {100 * unplanted.max():.1f} cm"
            )
