"""Videos, photos and the tags in them; and what a network's file says of itself."""

import json
from functools import partial

import pillow_heif
from PIL import ExifTags, Image
from support import toy_networks
from support.formats.quicktime import quicktime_with_focal_length
from support.videos import numbered, write_video

from fuzzing.sample import Sample, written
from kinetrace.core.options import NetworkOptions
from kinetrace.core.skeleton import COCO_JOINTS
from kinetrace.media.metadata.focal_length import focal_length_px
from kinetrace.media.source import open_source
from kinetrace.pose2d.families.table import open_model


def _decoded(path):
    source = open_source(path)
    return focal_length_px(path, source.size), [frame.rgb((16, 16)) for frame in source.frames()]


def _video(name, codec, folder):
    path = write_video(folder / name, numbered(6, (48, 32)), codec=codec)
    return Sample([path], partial(_decoded, path))


def _photo(name, folder):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    tags = {"FocalLengthIn35mmFilm": 26, "ExifImageWidth": 48, "ExifImageHeight": 32}
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[key]: value for key, value in tags.items()})
    Image.fromarray(numbered(1, (48, 32))[0] // 64 * 64).save(path := folder / name, exif=exif.tobytes())
    return Sample([path], partial(_decoded, path))


def _boxes(folder):
    (path := folder / "clip.mov").write_bytes(quicktime_with_focal_length(b"26"))
    return Sample([path], partial(focal_length_px, path, (1920, 1080)))


def _model_card(folder):
    """The metadata is kept as a file of its own, so that the damage falls on it and not on the weights."""
    said = {"joints": COCO_JOINTS, "bones": [COCO_JOINTS[:2]], "mean": [1, 2, 3], "std": [9, 9, 9], "decoder": "dark"}
    files = written(folder, {"card.json": json.dumps(said | {"colour_order": "rgb", "input_size": [48, 64]})})

    def read():
        try:
            card = dict(json.loads(files[0].read_bytes()))
        except (ValueError, TypeError, RecursionError):
            card = {"joints": files[0].read_text("latin-1")}
        texts = {str(key): value if isinstance(value, str) else json.dumps(value) for key, value in card.items()}
        toy_networks.heatmaps(folder / "pose.onnx", ("batch", 3, 64, 48), **texts)
        return open_model(folder / "pose.onnx", NetworkOptions()).skeleton

    return Sample(files, read)


_CODECS = {"clip.mp4": "libx264", "clip.mkv": "libx264", "clip.ts": "libx264", "clip.avi": "mpeg4"}
SAMPLES = {
    **{name: partial(_video, name, codec) for name, codec in _CODECS.items()},
    **{f"photo.{kind}": partial(_photo, f"photo.{kind}") for kind in ("jpg", "png", "heic", "webp", "tif")},
    "quicktime": _boxes,
    "model-card": _model_card,
}
