"""`lifter="direct"`: adds BlazePose's own 3D landmarks to the tracks of one view."""

from pathlib import Path

from kinetrace.body.monocular.direct import Keypoints3D
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, Quality
from kinetrace.core.skeleton import TORSO_JOINTS
from kinetrace.media.source import FrameSource
from kinetrace.models import store
from kinetrace.pose2d.blazepose.second_pass import estimate_world_landmarks
from kinetrace.pose2d.presets import PRESETS


def add_3d(
    path: Path, source: FrameSource | None, tracks: dict[int, Keypoints], quality: Quality, progress: Progress
) -> tuple[dict[int, Keypoints], dict[str, str]]:
    """Returns the tracks as `Keypoints3D`, and the network's sha256 by name."""
    if source is None:
        raise InputError(f'{path}: `lifter="direct"` reads the images, and this file has none. Leave out `lifter`.')
    if not all(joint in track for track in tracks.values() for joint in TORSO_JOINTS):
        raise InputError('`lifter="direct"` needs the hips and shoulders, which this `model` does not give.')
    asset = PRESETS[quality].blazepose.pose
    (weights,) = store.fetch([asset], progress)
    landmarks = estimate_world_landmarks(weights, source, list(tracks.values()), progress)
    with_3d = map(Keypoints3D.from_track, tracks.values(), landmarks)
    return dict(zip(tracks, with_3d, strict=True)), {asset.filename: asset.sha256}
