"""Whole captures and scores for the pages, computed from formulas."""

import numpy as np

from kinetrace.analysis.scoring.results import (
    FrameDeviations,
    PartScore,
    ScoredRepetition,
    ScoreMetrics,
    TimingScore,
    WorstMoment,
)
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.fit import fit_motion
from kinetrace.core.capture import Person, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.pipeline.result import Capture

HOSTILE_NAMES = (
    "<script>window.hacked=1",
    "=1+1",
    "\"><img src=x onerror='window.hacked=1'>",
    "50% #1? 舞蹈 {{ 7*7 }}",
)
_NO_KEYPOINTS = Keypoints(
    BLAZEPOSE, np.zeros(0, int), np.zeros(0), np.zeros((0, 33, 2)), np.zeros((0, 33)), np.zeros(0)
)


def capture_from_motions(*motions, name="take.bvh"):
    """As if read from a motion file."""
    fitted = [fit_motion(motion) for motion in motions]
    people = [
        Person(n, (_NO_KEYPOINTS,), motion, angles=joint_angles(motion)) for n, motion in enumerate(fitted, start=1)
    ]
    return Capture((View(f"/takes/{name}", "motion", "", motions[0].frames, motions[0].times, None),), tuple(people))


def make_score(times, reference_times, note="0:01, left knee 40° more bent"):
    """The left shin is 40 degrees off in the second half, and the right forearm is never seen."""
    deviations = np.zeros((len(times), 2))
    deviations[len(times) // 2 :, 0], deviations[:, 1] = 40, np.nan
    start, middle, worst, end = (float(times[(len(times) - 1) * quarters // 4]) for quarters in (0, 2, 3, 4))
    joints = (("left_knee", "left_ankle"), ("right_elbow", "right_wrist"))
    warped = reference_times is not None
    return ScoreMetrics(
        rubric="dance",
        score=80.0,
        deviation_deg=20.0,
        matches=True,
        similarity=0.9 if warped else None,
        mirrored=False,
        seen=0.5,
        covered=1.0,
        timing=TimingScore(91.0, 0.8, 0.12) if warped else None,
        parts=(PartScore("left_leg", 80.0, 20.0), PartScore("right_arm", None, None)) if warped else (),
        bones=(PartScore("left_shin", 80.0, 20.0), PartScore("right_forearm", None, None)),
        repetitions=(
            ScoredRepetition(1, start, middle, 100.0, 0.0, False, None),
            ScoredRepetition(2, middle, end, 60.0, 40.0, True, note),
        ),
        moments=(WorstMoment(worst, None, middle, end, 40.0, note, ("left_knee",)),),
        notes=(note,),
        frames=FrameDeviations(
            times, deviations, np.ones(len(times)), joints, reference_times, np.zeros(len(times)) if warped else None
        ),
    )
