"""Helpers for scenes that are composed from the `cutout` fixture."""

from kinetrace.core.skeleton import BLAZEPOSE


def hip_centres(person):
    """Returns the (T, 2) pixels midway between the hips."""
    return person.keypoints.points[:, BLAZEPOSE.indices(("left_hip", "right_hip"))].mean(axis=1)


def recolour_walker(cutout):
    """Returns the walker mirrored and in a blue top, to serve as a second person."""
    blue = cutout[:, ::-1].copy()
    blue[45:115, :, :3] = blue[45:115, :, :3] * [0.3, 0.5, 0.5] + [0, 30, 120]
    return blue
