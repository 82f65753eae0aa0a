"""Computes the normal gait band from CMU's plain walks: `python -m benchmarks.clinical.normal_gait DATA`."""

import json
import re
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.support.cmu_clips import clips_by_name, fit_person
from kinetrace.analysis.clinical import normal_gait
from kinetrace.analysis.clinical.gait_analysis import pool_gait
from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.measures.measure import measure
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import SIDES
from kinetrace.evaluate import cmu

_PLAIN_WALK = re.compile(r"(normal |casual |straight |slow )?walk( forward)?", re.IGNORECASE)
_MIN_SOURCE_FPS = 12  # Clips that are interpolated from fewer frames round off the knee's peak.
# A clip outside these ranges is no ordinary walk, or CMU's frame rate for it is wrong.
_CADENCE_PER_MIN, _SPEED_M_S = (85, 135), (0.9, 1.8)
_MAX_LEAN_DEG = 10
_FOOT_FLAT_PERCENT = np.arange(15, 26)
# CMU's pelvis does not drop towards the swinging leg as a real one does, so the frontal plane gets no band.
_ANGLES = ("hip_flexion", "knee_flexion", "ankle_dorsiflexion", "trunk_forward_lean")


def plain_walks(data: Path) -> list[list[Person]]:
    """The walks of each subject who walks upright, and has a complete cycle on both sides."""
    walks = defaultdict(list)
    for row in cmu.read_index(data / "mocap"):
        if _PLAIN_WALK.fullmatch(row["description"].strip()) and float(row["source_fps"]) >= _MIN_SOURCE_FPS:
            person = fit_person(clips_by_name(data)[row["clip"]].astype(float))
            gait, lean = measure(person).gait, derive_kinematics(person).segments["trunk_forward_lean_deg"].mean()
            ranges = ((gait.cadence_per_min, _CADENCE_PER_MIN), (gait.speed_m_s, _SPEED_M_S)) if gait else ()
            if gait and lean < _MAX_LEAN_DEG and all(low <= value <= high for value, (low, high) in ranges):
                walks[row["subject"]].append(person)
    return [people for people in walks.values() if all(pool_gait(people).cycle_counts.values())]


def zeroed_curves(walks: list[Person], side: str) -> dict[str, np.ndarray]:
    """(101,) one leg's mean angles, without the offsets of CMU's skeleton.

    That skeleton stands with the knees flexed and the toes raised, by up to 30 degrees, and most subjects have no
    standing trial. So the knee is zeroed where it is straightest, and the ankle while the foot is flat on the floor.
    """
    curves = {angle: pool_gait(walks).curves[f"{side}_{angle}"].mean for angle in _ANGLES}
    shank_inclinations = [
        np.interp(
            cycle.start_s + _FOOT_FLAT_PERCENT / 100 * (cycle.end_s - cycle.start_s),
            person.motion.times,
            derive_kinematics(person).segments[f"{side}_shank_inclination_deg"],
        )
        for person in walks
        for cycle in measure(person).gait.cycles
        if cycle.side == side and cycle.complete
    ]
    knee_offset = curves["knee_flexion"].min()
    shank_lean = -np.mean(shank_inclinations) - knee_offset / 2  # Half of the knee's offset is the shank's.
    ankle_offset = curves["ankle_dorsiflexion"][_FOOT_FLAT_PERCENT].mean() - shank_lean
    offsets = {"knee_flexion": knee_offset, "ankle_dorsiflexion": ankle_offset}
    return {angle: curve - offsets.get(angle, 0) for angle, curve in curves.items()}


def compute_band(subjects: list[list[Person]]) -> dict[str, object]:
    """Each subject counts equally, however many walks they have."""

    def mean_and_sd(values: object, decimals: int) -> list:
        return np.round([np.mean(values, axis=0), np.std(values, axis=0, ddof=1)], decimals).tolist()

    analyses, parameters = [pool_gait(walks) for walks in subjects], defaultdict(list)
    for name, estimate in (item for analysis in analyses for item in analysis.parameters.items()):
        if not name.endswith("_deg"):
            parameters[re.sub("^(left|right)_", "side_", name)].append(estimate.value)
    legs = [zeroed_curves(walks, side) for walks in subjects for side in SIDES]
    for angle, extreme in product(_ANGLES[:3], (max, min)):
        if (angle, extreme) != ("knee_flexion", min):  # That is 0 by construction.
            parameters[f"side_{angle}_{extreme.__name__}_deg"] = [extreme(leg[angle]) for leg in legs]
    return {
        "credit": cmu.CREDIT,
        "subjects": len(subjects),
        "cycles": sum(sum(analysis.cycle_counts.values()) for analysis in analyses),
        "parameters": {name: mean_and_sd(values, 3) for name, values in parameters.items()},
        "curves": {angle: mean_and_sd([leg[angle] for leg in legs], 1) for angle in _ANGLES},
    }


if __name__ == "__main__":
    band = compute_band(plain_walks(Path(sys.argv[1])))
    Path(normal_gait.__file__).with_name(normal_gait.FILENAME).write_text(json.dumps(band) + "\n", encoding="utf-8")
