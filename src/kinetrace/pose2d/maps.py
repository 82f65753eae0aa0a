"""The 2D model's own heatmaps of someone whom it has already found."""

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.maps import Maps
from kinetrace.media.frame import Frame
from kinetrace.pose2d.networks import Networks
from kinetrace.pose2d.region import Region


def maps_of(networks: Networks, frame: Frame, keypoints: Keypoints, row: int) -> Maps | None:
    """One more pass of the network, aimed by this row. None if the model has no maps, or too little is in view."""
    points = keypoints.points[row]
    if np.isfinite(points).all(axis=1).sum() < 2:
        return None
    return networks.following.maps(frame, Region.framing(points, keypoints.skeleton))
