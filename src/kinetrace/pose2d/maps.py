"""The 2D model's own heatmaps of someone whom it has already found."""

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.maps import Maps
from kinetrace.media.frame import Frame
from kinetrace.pose2d.brought import AnyNetworks, Brought


def maps_of(networks: AnyNetworks, frame: Frame, keypoints: Keypoints, row: int) -> Maps | None:
    """One more pass of the network, aimed by this row. None if the model has no maps, or too little is in view."""
    points, reader = keypoints.points[row], networks.reader if isinstance(networks, Brought) else networks.following
    if reader is None or np.isfinite(points).all(axis=1).sum() < 2:
        return None
    return reader.maps_at(frame, points, keypoints.skeleton)
