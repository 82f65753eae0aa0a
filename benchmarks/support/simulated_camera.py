"""Films a fixed camera's clip again, through a virtual camera that shakes, pans and zooms."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.support.variant_clips import derive_clip
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.media.source import open_source

_SHAKE_HZ = np.array([0.3, 0.7, 1.3, 2.9, 5.3])  # the amplitude falls with the frequency, as a hand's does
_WIDEST_ZOOM = 0.85  # leaves room to pan and zoom without losing the people
_FRAME_FRACTION = 0.2  # of the image, on each side of the picture in a screen recording


@dataclass(frozen=True)
class CameraMove:
    """What the virtual camera does in the course of a clip.

    Attributes:
        shake_deg: the root mean square of each of its three angles.
        pan_deg: from side to side and back to the middle; it tilts by a quarter of that.
        zoom: the largest magnification, in the middle of the clip.
        screen_recording: puts the picture into a still frame full of text, and a caption on it.
        seed: of the shake.
    """

    name: str
    shake_deg: float = 0.0
    pan_deg: float = 0.0
    zoom: float = 1.0
    screen_recording: bool = False
    seed: int = 0

    def homographies(self, camera: Camera, times: np.ndarray) -> np.ndarray:
        """(T, 3, 3) from the fixed camera's pixels to the virtual camera's."""
        phases = np.random.default_rng(self.seed).uniform(0, 2 * np.pi, (3, len(_SHAKE_HZ)))
        shake = np.sin(2 * np.pi * _SHAKE_HZ * times[:, None, None] + phases) @ (1 / _SHAKE_HZ)
        progress = np.pi * (times - times[0]) / np.ptp(times)
        degrees = self.shake_deg * shake / np.sqrt(np.sum(_SHAKE_HZ**-2) / 2)
        degrees += self.pan_deg / 2 * np.outer(np.sin(2 * progress), [0.25, 1, 0])
        zoom = (_WIDEST_ZOOM * self.zoom ** np.sin(progress[:, None]) ** 2) ** [1, 1, 0]
        return camera.matrix * zoom[:, None] @ rotation_from_vector(np.radians(degrees)) @ np.linalg.inv(camera.matrix)


def refilm(original: Path, move: CameraMove, scale: float, focal: float, rate: float | None = None) -> Path:
    """The clip as the virtual camera sees it, at `scale` times the size. `focal` is in long sides of the image.

    What the fixed camera did not see repeats the image's edge.
    """
    source = open_source(original)
    size = round(source.size[0] * scale), round(source.size[1] * scale)
    times = np.arange(sum(1 for _ in source.frames())) / (rate or source.rate)
    homographies = move.homographies(Camera.assume(size, focal * max(size)), times)

    def edit(image: np.ndarray, number: int) -> np.ndarray:
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        image = cv2.warpPerspective(image, homographies[number], size, borderMode=cv2.BORDER_REPLICATE)
        return add_screen_frame(image) if move.screen_recording else image

    return derive_clip(original, f"camera-{move.name}", edit, rate=rate)


def add_screen_frame(picture: np.ndarray) -> np.ndarray:
    """Surrounds an image with lines of text, along its shorter side only, and writes a caption on it."""
    height, width = picture.shape[:2]
    left, top = (0, round(_FRAME_FRACTION * width)) if width > height else (round(_FRAME_FRACTION * height), 0)
    screen, scale = np.full((height + 2 * top, width + 2 * left, 3), 235, np.uint8), max(width, height) / 900
    for line, y in enumerate(range(0, len(screen), round(34 * scale))):
        text = "Share  Save  1,204 views  Up next  Comments (87)  Subscribe  "[line * 7 % 23 :] * 3
        cv2.putText(screen, text, (0, y), cv2.FONT_HERSHEY_SIMPLEX, scale, (20, 20, 20), 2)
    screen[top : top + height, left : left + width] = picture
    corner = left + width // 10, top + height // 12
    cv2.putText(screen, "Week 3, day 2: keep it smooth", corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 0), 2)
    return screen
