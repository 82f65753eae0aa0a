"""What a page shows, read from its pixels."""

import cv2
import numpy as np
from support.disc_video import find_disc, frame_index_at, mask_centroid

_BARE = ".tag, .tools, .legend, .trouble { visibility: hidden } .stage { border-radius: 0 }"


def pixels(locator):
    """(H, W, 3) RGB, less the labels and buttons that lie over the panes."""
    return cv2.imdecode(np.frombuffer(locator.screenshot(style=_BARE), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


def video_area(rgb):
    """The part of a pane that a video of discs fills."""
    blue = rgb[..., 2].astype(int) - rgb[..., 0] > 60
    left, top, width, height = cv2.boundingRect(blue.astype(np.uint8))
    return rgb[top : top + height, left : left + width]


def disc_and_dot(picture):
    """Where the video's disc and the overlay's white dot are."""
    return find_disc(picture), mask_centroid(picture.min(axis=-1) > 200)


def number_shown(rgb):
    picture = video_area(rgb)
    return frame_index_at(find_disc(picture), picture.shape[1::-1])


def count_pixels(rgb, channel):
    """Pixels in which this channel clearly leads."""
    others = np.delete(rgb, channel, axis=-1).max(axis=-1)
    return int((rgb[..., channel].astype(int) - others > 55).sum())


def current_row(page):
    return int(page.locator(".scrubber").input_value())


def seek_to_row(page, row):
    page.locator(".scrubber").fill(str(row))


def wait_for_frame(page, frame, pane=".footage"):
    page.locator(f'{pane}[data-frame="{frame}"]').wait_for()
