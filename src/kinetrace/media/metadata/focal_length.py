"""Reads the focal length that a camera wrote into a photo or a video."""

import math
import re
import warnings
from pathlib import Path

from kinetrace.media.images import IMAGE_SUFFIXES, list_images
from kinetrace.media.metadata import quicktime

_FILM_DIAGONAL_MM = math.hypot(36, 24)
_PLAUSIBLE_RANGE_MM = (8, 3000)  # EXIF writes 0 for unknown
_APPLE_KEY = "com.apple.quicktime.camera.focal_length.35mm_equivalent"  # such as "26" or "50.00mm"
_ASPECT_TOLERANCE = 0.02
_EXIF_FORMATS = ("JPEG", "HEIF", "AVIF", "PNG", "WEBP", "TIFF")


def focal_length_px(path: Path, size: tuple[int, int]) -> float | None:
    """Returns the focal length in pixels for an upright image of `size`, or None if there is no reliable tag.

    The tag is a 35 mm equivalent: the focal length that gives the same diagonal field of view on 36 x 24 mm film. A
    folder of photos uses the tag of its first photo.
    """
    try:
        path = next(iter(list_images(path)), path) if path.is_dir() else path
        millimetres = _image_focal_mm(path, size) if path.suffix.lower() in IMAGE_SUFFIXES else _video_focal_mm(path)
    except OSError:
        return None
    if millimetres is None or not _PLAUSIBLE_RANGE_MM[0] <= millimetres <= _PLAUSIBLE_RANGE_MM[1]:
        return None
    return millimetres * math.hypot(*size) / _FILM_DIAGONAL_MM


def _video_focal_mm(path: Path) -> float | None:
    match = re.fullmatch(r"\s*([0-9]+(?:\.[0-9]+)?)\s*(?:mm)?\s*", quicktime.read_tag(path, _APPLE_KEY) or "")
    return float(match[1]) if match else None


def _image_focal_mm(path: Path, size: tuple[int, int]) -> float | None:
    import pillow_heif  # imported lazily, so that opening a video stays fast
    from PIL import ExifTags, Image

    pillow_heif.register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_EXIF_FORMATS) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        original_size = [
            float(tags.get(key, 0)) for key in (ExifTags.Base.ExifImageWidth, ExifTags.Base.ExifImageHeight)
        ]
        # An image whose aspect ratio has changed was cropped, so its field of view is no longer the lens's.
        if (
            min(original_size) > 0
            and abs(max(original_size) / min(original_size) * min(size) / max(size) - 1) > _ASPECT_TOLERANCE
        ):
            return None
        return float(tags.get(ExifTags.Base.FocalLengthIn35mmFilm, 0))
    except (ValueError, TypeError, EOFError, SyntaxError, RuntimeError, Image.DecompressionBombError):
        return None
