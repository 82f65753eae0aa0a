"""Reads what a page shows from screenshots, and controls its playback."""

import cv2
import numpy as np
from support.media.disc_video import find_disc, frame_index_at, mask_centroid

_HIDE_CONTROLS = ".tag, .tools, .legend, .pane-error { visibility: hidden } .stage { border-radius: 0 }"


def pixels(locator):
    """An (H, W, 3) RGB screenshot, without the labels and buttons that cover the panes."""
    return cv2.imdecode(np.frombuffer(locator.screenshot(style=_HIDE_CONTROLS), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


def video_area(rgb):
    """The part of a pane that a video of discs fills."""
    blue = rgb[..., 2].astype(int) - rgb[..., 0] > 60
    left, top, width, height = cv2.boundingRect(blue.astype(np.uint8))
    return rgb[top : top + height, left : left + width]


def disc_and_dot(image):
    """The positions of the video's disc and of the overlay's white dot."""
    return find_disc(image), mask_centroid(image.min(axis=-1) > 200)


def number_shown(rgb):
    image = video_area(rgb)
    return frame_index_at(find_disc(image), image.shape[1::-1])


def count_pixels(rgb, channel):
    """Counts the pixels in which this channel clearly dominates."""
    others = np.delete(rgb, channel, axis=-1).max(axis=-1)
    return int((rgb[..., channel].astype(int) - others > 55).sum())


def current_row(page):
    return int(page.locator(".scrubber").input_value())


def seek_to_row(page, row):
    page.locator(".scrubber").fill(str(row))


def wait_for_frame(page, frame, pane=".footage"):
    page.locator(f'{pane}[data-frame="{frame}"]').wait_for()
