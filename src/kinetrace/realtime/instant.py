"""The result of a live session for one frame."""

import functools
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.initial_pose import rotations_from_positions
from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.api.values import short_repr
from kinetrace.core.geometry import quaternion_from_rotation
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.formats.scoring.score_files import round_floats
from kinetrace.lift.forecasting import predict_motion
from kinetrace.media.frame import Frame
from kinetrace.realtime.scoring import Tally


@dataclass(frozen=True, eq=False)
class Instant:
    """One frame of a live session.

    Attributes:
        frame: has `index`, `time` and `rgb()`. It holds the image, so do not keep many.
        keypoints: one row, or None if nobody is in view.
        motion: one row, with the pelvis above the origin; None if too little of the body is in view.
        tally: the repetitions and the score, which lag slightly behind the frame.
        latency_s: from the frame's arrival until its 3D pose was ready.
        dropped: how many frames have been dropped so far, because a newer one had arrived.
        recent: the `motion` of the last half second's frames, for `predict`.
    """

    frame: Frame
    keypoints: Keypoints | None
    motion: Motion | None
    tally: Tally
    latency_s: float
    dropped: int
    recent: tuple[Motion, ...] = ()

    def predict(self, seconds: float) -> Motion | None:
        """The pose up to 0.5 s after this frame's, to hide latency. It is None if there is no `motion`."""
        return predict_motion(Motion.join(list(self.recent)), seconds) if self.recent else None

    @functools.cached_property
    def angles(self) -> dict[str, float]:
        """Degrees by name, and NaN where unseen. It is empty if there is no `motion`."""
        if self.motion is None:
            return {}
        rotations = quaternion_from_rotation(rotations_from_positions(self.motion.positions, standard_offsets()))
        angles = joint_angles(replace(self.motion, rotations=rotations), foot_roll=False)
        return dict(zip(angles.names, angles.degrees[0].tolist(), strict=True))

    def as_dict(self) -> dict[str, Any]:
        """The line that `kinetrace live --json` prints. Unseen values are None."""
        keypoints, joints, tally = {}, {}, self.tally
        if (detected := self.keypoints) is not None:
            rows = zip(
                detected.skeleton.joints, detected.points[0].tolist(), detected.confidence[0].tolist(), strict=True
            )
            keypoints = {
                name: None if math.isnan(x) else [round(x, 2), round(y, 2), round(confidence, 3)]
                for name, (x, y), confidence in rows
            }
        if (body := self.motion) is not None:
            rows = zip(body.skeleton.joints, body.positions[0].round(4).tolist(), body.states[0].tolist(), strict=True)
            joints = {name: [*point, State(state).name.lower()] if state else None for name, point, state in rows}
        return {
            "frame": self.frame.index,
            "time_s": round(self.frame.time, 6),
            "latency_ms": round(1000 * self.latency_s, 1),
            "dropped": self.dropped,
            "keypoints_px": keypoints or None,
            "joints_m": joints or None,
            "angles_deg": {
                name: None if math.isnan(degrees) else round(degrees, 2) for name, degrees in self.angles.items()
            }
            or None,
            "repetitions": tally.count,
            "last_repetition": asdict(tally.recent[-1]) if tally.recent else None,
            "score": tally.score and round_floats(asdict(tally.score), 2),
        }

    __repr__ = short_repr
