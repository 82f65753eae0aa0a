"""A rigid board at several instants, as the bundle adjustment moves it."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import cross_matrix, rotation_from_vector
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.calibration.bundle_adjustment import PriorTerms


@dataclass(frozen=True, eq=False)
class BoardPoses:
    """X_world = rotations @ X_board + centres, for (N, 3, 3) rotations and (N, 3) metres."""

    grid: CornerGrid
    rotations: np.ndarray
    centres: np.ndarray

    @classmethod
    def seen_by(cls, camera: Camera, grid: CornerGrid, corners: np.ndarray) -> Self:
        """From one camera's (N, J, 2) pixels; NaN where they give no pose."""
        turns, centres = np.full((2, len(corners), 3), np.nan)
        points = grid.points
        for row, flat in enumerate(camera.rays(camera.undistort(corners))[..., :2]):
            seen = ~np.isnan(flat[:, 0])
            if seen.sum() >= 4:
                found, turn, centre = cv2.solvePnP(points[seen], flat[seen], np.eye(3), None, flags=cv2.SOLVEPNP_IPPE)
                if found:
                    turns[row], centres[row] = turn.ravel(), centre.ravel()
        return cls(grid, camera.rotation.T @ rotation_from_vector(turns), camera.camera_to_world(centres))

    @property
    def known(self) -> np.ndarray:
        """(N,)."""
        return np.isfinite(self.points).all(axis=(1, 2))

    @property
    def points(self) -> np.ndarray:
        return self.grid.points @ self.rotations.swapaxes(1, 2) + self.centres[:, None]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rotations=self.rotations[rows], centres=self.centres[rows])

    def basis(self) -> np.ndarray:
        by_turn = -cross_matrix(self.points - self.centres[:, None])
        return np.concatenate([by_turn, np.broadcast_to(np.eye(3), by_turn.shape)], axis=-1)

    def terms(self) -> PriorTerms:
        count = len(self.centres)
        return PriorTerms(np.zeros((count, 0)), np.zeros((count, 0, 6)), np.zeros((count, 0, 0)))

    def stepped(self, own: np.ndarray, shared: np.ndarray) -> Self:
        rotations = rotation_from_vector(own[:, :3]) @ self.rotations
        return replace(self, rotations=rotations, centres=self.centres + own[:, 3:])
