"""Samples single frames of simulated keypoints, for a lifter of Human3.6M's 17 joints that runs on real footage."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.skeleton import BODY, H36M
from kinetrace.lift.features import LIFTER_FPS, interleave_xy
from kinetrace.lift.h36m_adapter import to_training_distribution
from kinetrace.lift.spec import LifterSpec
from kinetrace.train.lifters.keypoint_simulator import BLAZEPOSE_PROBABILITY, KeypointSimulator
from kinetrace.train.lifters.motion_sampler import MotionSampler

# A 2D model has no midline joints, so they are placed at these fractions of the way from mid-hip to mid-shoulder.
_MIDLINE_FRACTIONS = (("pelvis", 0.0), ("spine", 0.67), ("thorax", 0.91), ("neck", 1.09), ("head", 1.26))
SINGLE_FRAME_SPEC = LifterSpec(
    "picture", H36M, H36M, LIFTER_FPS, 0, 0, size=0.2, rises=_MIDLINE_FRACTIONS, adapted=True
)
_SIZE_LOG_STD = 0.15  # in a video, a person is scaled by their mean size over seconds, and not by that of each frame
_FRAME_SPACING_S = 60.0  # keeps the adapter from averaging over unrelated frames


@dataclass(frozen=True)
class SingleFrameSampler:
    """Prepares the keypoints exactly as `Lifter` does. See `LifterNetwork.losses` for the keys of a batch."""

    motions: MotionSampler
    simulator: KeypointSimulator
    batch: int

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        joints, trajectory = self.motions.sample(rng, self.batch, 1)
        points = self.simulator.simulate(rng, joints, trajectory, BLAZEPOSE_PROBABILITY)[0][:, 0]
        pixels, times = np.stack([points.real, points.imag], axis=-1), _FRAME_SPACING_S * np.arange(self.batch)
        inputs = to_training_distribution(SINGLE_FRAME_SPEC, pixels, np.ones(points.shape), times)
        inputs *= np.exp(rng.normal(0, _SIZE_LOG_STD, (self.batch, 1)))
        return {
            "features": interleave_xy(inputs)[:, None],
            "truth": joints[:, :, BODY.indices(H36M.joints)],
            "weights": np.ones((self.batch, 1), np.float32),
        }
