"""The 2D model's own heatmaps of someone whom it has already found."""

import numpy as np

from kinetrace.core.keypoints import JointHeatmaps, Keypoints
from kinetrace.media.frame import Frame
from kinetrace.pose2d.loader import NamedModelBackend, PoseBackend


def maps_of(networks: PoseBackend, frame: Frame, keypoints: Keypoints, row: int) -> JointHeatmaps | None:
    """One more pass of the network, aimed by this row. None if the model has no maps, or too little is in view."""
    points, reader = (
        keypoints.points[row],
        networks.reader if isinstance(networks, NamedModelBackend) else networks.pose_model,
    )
    if reader is None or np.isfinite(points).all(axis=1).sum() < 2:
        return None
    return reader.maps_at(frame, points, keypoints.skeleton)
