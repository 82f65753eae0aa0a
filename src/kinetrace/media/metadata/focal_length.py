"""The focal length that a camera wrote into a photo or a video."""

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
    """Pixels of an upright picture of `size`, from a stated 35 mm equivalent; None if there is none to trust.

    The equivalent is the lens that sees as much along the diagonal of 36 x 24 mm film. A folder of photos has
    that of its first.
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
    stated = re.fullmatch(r"\s*([0-9]+(?:\.[0-9]+)?)\s*(?:mm)?\s*", quicktime.read_tag(path, _APPLE_KEY) or "")
    return float(stated[1]) if stated else None


def _image_focal_mm(path: Path, size: tuple[int, int]) -> float | None:
    import pillow_heif  # here, to keep them off the path to a video's first frame
    from PIL import ExifTags, Image

    pillow_heif.register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_EXIF_FORMATS) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        taken = [float(tags.get(key, 0)) for key in (ExifTags.Base.ExifImageWidth, ExifTags.Base.ExifImageHeight)]
        # A picture that has lost the shape it was taken in has been cropped, and shows less than the lens did.
        if min(taken) > 0 and abs(max(taken) / min(taken) * min(size) / max(size) - 1) > _ASPECT_TOLERANCE:
            return None
        return float(tags.get(ExifTags.Base.FocalLengthIn35mmFilm, 0))
    except (ValueError, TypeError, EOFError, SyntaxError, RuntimeError, Image.DecompressionBombError):
        return None
