"""Follows corners of the background from a keyframe, and fits a camera's rotation and zoom to them.

A motion is five numbers: the shift to the right and down, the logarithm of the zoom, the clockwise roll, and the
perspective 1 / f^2 that bends a shift towards the image's edges. Lengths are in long sides, from the image's centre.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.pose2d.config import CameraMotionConfig

NO_MOTION = np.array([0.0, 0, 0, 0, 1])
_CORNERS_ACROSS, _MAX_CORNERS, _CORNER_QUALITY = 20, 160, 0.003  # corners are spread, so that they count by area
_WINDOW_PX, _HIGH_PASS_PX = 11, 21
_MAX_MISMATCH = 0.75  # of a patch's contrast; a patch that is gone differs by at least all of it
_MAX_BAR_RANGE = 8  # grey levels, which compression adds to a plain bar
_INLIER_PX = 1.0
_MISFIT_PERCENTILE = 80
_PERSPECTIVE_SIGMA = 1.0
_TYPICAL_RADIUS = 0.33  # long sides from the image's centre
_MIN_PICTURE_AREA, _MIN_PICTURE_SHARE = 0.12, 0.5  # of the image; of the corners in that area


@dataclass(frozen=True, eq=False)
class BackgroundFit:
    """The result of `Keyframe.fit`.

    Attributes:
        motion: (5,) from the keyframe to the image.
        inliers: the number of corners that agree with it.
        misfit: a high percentile of the corners' distances from it, less their noise, in long sides.
    """

    motion: np.ndarray
    inliers: int
    misfit: float

    @property
    def displacement(self) -> float:
        """About how far the motion takes a point of the image, in long sides."""
        return float(np.linalg.norm(self.motion[:4] * [1, 1, _TYPICAL_RADIUS, _TYPICAL_RADIUS]))


class Keyframe:
    """A grey thumbnail, and the (N, 2) `corners` where its mask is 1, in OpenCV's pixel coordinates.

    Corners that stay put while the picture moves belong to an overlay: a caption, a black bar, or the frame of a screen
    recording. They are left out from then on, also by the keyframe that follows `previous`.
    """

    def __init__(
        self, grey: np.ndarray, mask: np.ndarray, config: CameraMotionConfig, previous: "Keyframe | None" = None
    ) -> None:
        self._config, self._brightness, self.long_side = config, _mean_brightness(grey), max(grey.shape)
        self._detail = _high_pass(grey, 1)
        self._centre = (np.array(grey.shape[::-1]) - 1) / 2
        self._picture = _away_from_bars(grey)
        mask = mask * self._picture * (cv2.cornerMinEigenVal(self._detail, 3) > config.min_corner_response)
        spacing = self.long_side / _CORNERS_ACROSS / (1 if mask.mean() > 0.05 else 2)
        found = cv2.goodFeaturesToTrack(self._detail, _MAX_CORNERS, _CORNER_QUALITY, spacing, mask=mask)
        self.corners = np.zeros((0, 2), np.float32) if found is None else found[:, 0]
        x, y = self.corners.astype(int).T
        self._contrast = cv2.blur(cv2.absdiff(self._detail, np.full_like(grey, 128)), (_WINDOW_PX,) * 2)[y, x]
        self._errors = np.full(len(x), np.nan)
        known = np.zeros((0, 2)) if previous is None else previous.corners[previous._is_overlay]
        self._is_overlay: np.ndarray = (np.abs(self.corners[:, None] - known).max(axis=-1) <= 2).any(axis=1)

    def follow(self, grey: np.ndarray, mask: np.ndarray, expected: np.ndarray = NO_MOTION) -> np.ndarray:
        """(N, 2) the corners in a later thumbnail: NaN if hidden by its mask or its edge, and infinite if not found."""
        homography, size = self._homography(expected), grey.shape[::-1]
        gain = self._brightness / _mean_brightness(grey)
        if expected[:4].any():  # Undoing the expected motion keeps the patches alike.
            grey = self.align(grey, expected)
        predicted = _transform(homography, self.corners)
        x, y = np.clip(predicted, 0, np.subtract(size, 1)).astype(int).T
        inside = (np.abs(predicted - self._centre) < self._centre).all(axis=1)
        rows = np.flatnonzero(inside & self._picture[y, x] & (mask[y, x] > 0))
        result = np.full(self.corners.shape, np.nan)
        if len(rows):
            start = self.corners[rows]
            moved, found, mismatch = cv2.calcOpticalFlowPyrLK(
                self._detail, _high_pass(grey, gain), start, start.copy(), winSize=(_WINDOW_PX,) * 2
            )
            mismatch[found == 0] = np.inf  # OpenCV leaves it uninitialised there.
            matched = mismatch[:, 0] < _MAX_MISMATCH * self._contrast[rows] + 1
            result[rows] = np.where(matched[:, None], _transform(homography, moved), np.inf)
        return result

    def align(self, grey: np.ndarray, motion: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """Undoes the (5,) motion from this keyframe in another thumbnail. `border` fills in what that did not show."""
        homography, flags = self._homography(motion), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(grey, homography, grey.shape[::-1], flags=flags, borderMode=border)

    def fit(self, moved: np.ndarray, mask: np.ndarray, expected: np.ndarray = NO_MOTION) -> BackgroundFit | None:
        """The background's motion, from the result of `follow` with this mask. None if too few corners agree."""
        matched = np.isfinite(moved[:, 0])
        stayed = matched & (np.linalg.norm(moved - self.corners, axis=1) < _INLIER_PX / 2)
        usable = matched & ~(self._is_overlay & stayed)
        inliers = self._find_consensus(moved, usable, expected)
        if stayed[inliers].sum() >= inliers.sum() / 2 and self._config.min_corners <= (usable & ~stayed).sum():
            moving = self._find_consensus(moved, usable & ~stayed, expected)
            inliers = moving if self._is_picture(moving, stayed, mask) else inliers
        if inliers.sum() < self._config.min_corners:
            return None
        motion = expected
        for _ in range(3):
            motion = self._solve(moved[inliers], self.corners[inliers], expected[4], motion[:2])
            predicted = _transform(self._homography(motion), self.corners)
            errors = np.linalg.norm(moved - predicted, axis=1)
            closest = usable & (errors < np.clip(3 * np.median(errors[inliers]), _INLIER_PX / 4, _INLIER_PX))
            inliers = closest if closest.sum() >= self._config.min_corners else inliers
        decided = (stayed | inliers) & (np.linalg.norm(predicted - self.corners, axis=1) > _INLIER_PX)
        self._is_overlay[decided] = stayed[decided]
        # The corners with the most parallax are the first to be lost, so each keeps its last error.
        self._errors[matched] = errors[matched]
        # A corner on an overlay's edge slides along that edge, and stays put across it.
        held = (np.abs(moved - self.corners) < _INLIER_PX / 2) & (np.abs(predicted - self.corners) > 2 * _INLIER_PX)
        self._errors[held.any(axis=1)] = np.nan
        counted = inliers | ~(self._is_overlay | np.isnan(self._errors))
        misfit = np.percentile(self._errors[counted], _MISFIT_PERCENTILE) - _INLIER_PX / 2
        return BackgroundFit(
            motion,
            int(max(inliers.sum(), (usable & (errors < _INLIER_PX)).sum())),
            max(float(misfit), 0) / self.long_side,
        )

    def _find_consensus(self, moved: np.ndarray, usable: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """(N,) the largest set of usable corners that one similarity moves on from where they were expected."""
        inliers = np.zeros(len(usable), bool)
        if usable.sum() >= self._config.min_corners:
            predicted = _transform(self._homography(expected), self.corners[usable])
            _, flags = cv2.estimateAffinePartial2D(
                predicted, moved[usable], ransacReprojThreshold=_INLIER_PX, maxIters=200, refineIters=0
            )
            inliers[usable] = flags[:, 0] > 0
        return inliers

    def _is_picture(self, moving: np.ndarray, stayed: np.ndarray, mask: np.ndarray) -> bool:
        """Whether corners that move together are the scene, with an overlay around or on it, and not an object.

        The scene surrounds the people, who are the zeros of the mask, and few corners within it stay put.
        """
        if moving.sum() < self._config.min_corners:
            return False
        low, high = self.corners[moving].min(axis=0), self.corners[moving].max(axis=0)
        subject = self._centre if mask.all() else np.mean(np.nonzero(mask == 0), axis=1)[::-1]
        inside = ((self.corners > low) & (self.corners < high)).all(axis=1)
        return bool(
            np.prod((high - low) / (2 * self._centre)) > _MIN_PICTURE_AREA
            and ((low < subject) & (subject < high)).all()
            and moving.sum() > _MIN_PICTURE_SHARE * (moving | (inside & stayed)).sum()
        )

    def _solve(self, end: np.ndarray, start: np.ndarray, perspective: float, shift: np.ndarray) -> np.ndarray:
        """The (5,) motion by least squares. Given the `shift` roughly, the flow at each midpoint is linear in it."""
        middle, flow = ((start + end) / 2 - self._centre) / self.long_side, (end - start) / self.long_side
        design = np.empty((len(middle), 2, 5))
        design[..., :2], design[..., 2], design[..., 3] = np.eye(2), middle, middle[:, ::-1] * [-1, 1]
        design[..., 4] = (middle @ shift)[:, None] * middle
        rows = design.reshape(-1, 5)
        prior = np.diag([1e-12] * 4 + [(_INLIER_PX / self.long_side / _PERSPECTIVE_SIGMA) ** 2])
        return np.linalg.solve(rows.T @ rows + prior, rows.T @ flow.ravel() + prior[4] * perspective)

    def _homography(self, motion: np.ndarray) -> np.ndarray:
        """The (3, 3) transform of pixels, as the Cayley transform of the flow that `_solve` fits."""
        x, y, zoom, roll, perspective = motion / [2, 2, 2, 2, 1]
        half = np.array([[zoom, -roll, x], [roll, zoom, y], [-perspective * x, -perspective * y, 0]])
        to_pixels = np.array([[self.long_side, 0, self._centre[0]], [0, self.long_side, self._centre[1]], [0, 0, 1]])
        return to_pixels @ (np.eye(3) + half) @ np.linalg.inv(to_pixels @ (np.eye(3) - half))


def _away_from_bars(grey: np.ndarray) -> np.ndarray:
    """False near rows and columns of one grey level. A bar's edge would hold back the corners beside it."""
    columns, rows = (
        cv2.dilate((np.ptp(grey, axis) < _MAX_BAR_RANGE).astype(np.uint8)[None], np.ones((1, _HIGH_PASS_PX)))[0] == 0
        for axis in (0, 1)
    )
    return np.outer(rows, columns)


def _mean_brightness(grey: np.ndarray) -> float:
    return cv2.mean(grey)[0] + 1


def _high_pass(grey: np.ndarray, gain: float) -> np.ndarray:
    """Removes the slow changes in brightness, which depend on lighting and exposure."""
    return cv2.addWeighted(grey, 1.5 * gain, cv2.blur(grey, (_HIGH_PASS_PX,) * 2), -1.5 * gain, 128)


def _transform(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    projected = points @ homography[:, :2].T + homography[:, 2]
    return projected[:, :2] / projected[:, 2:]
