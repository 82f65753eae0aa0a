"""Fuzz samples of videos, photos and their tags, and of the metadata in ONNX files."""

import json
from functools import partial

import numpy as np
import onnx
import pillow_heif
import pytest
from PIL import ExifTags, Image
from support import toy_networks
from support.formats.quicktime import quicktime_with_focal_length
from support.media.videos import numbered, write_video

import kinetrace
from fuzzing.recording_samples import small_capture
from fuzzing.sample import Sample, write_texts
from kinetrace.core.options import NetworkOptions, no_progress
from kinetrace.core.skeleton import COCO_JOINTS, H36M
from kinetrace.formats import exports
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.spec import LifterSpec
from kinetrace.media.metadata.focal_length import focal_length_px
from kinetrace.media.source import open_source
from kinetrace.models.conversion.graph import OnnxGraphBuilder
from kinetrace.pose2d.families.table import open_model


def _decode(path):
    source = open_source(path)
    return focal_length_px(path, source.size), [frame.rgb((16, 16)) for frame in source.frames()]


def _video(name, codec, folder):
    path = write_video(folder / name, numbered(6, (48, 32)), codec=codec)

    def check(decoded):
        _, images = decoded
        np.testing.assert_allclose([image[:4].mean() for image in images], 4 * np.arange(6) + 8, atol=2)

    return Sample([path], partial(_decode, path), check)


def _photo(name, folder):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    tags = {"FocalLengthIn35mmFilm": 26, "ExifImageWidth": 48, "ExifImageHeight": 32}
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[key]: value for key, value in tags.items()})
    Image.fromarray(numbered(1, (48, 32))[0] // 64 * 64).save(path := folder / name, exif=exif.tobytes())

    def check(decoded):
        focal_px, (image,) = decoded
        assert focal_px == pytest.approx(26 * 48 / 36)
        assert (
            image[:, -6:].mean() < 10 < image[:, :4].mean()
        )  # the EXIF orientation rotates the black top to the right

    return Sample([path], partial(_decode, path), check)


def _quicktime(folder):
    (path := folder / "clip.mov").write_bytes(quicktime_with_focal_length(b"26"))

    def check(focal_px):
        assert focal_px == pytest.approx(26 * 600 / 36)

    return Sample([path], partial(focal_length_px, path, (600, 400)), check)


def _model_card(folder):
    """The metadata is a separate file, so that mutations affect it and not the weights."""
    metadata = {
        "joints": COCO_JOINTS,
        "bones": [COCO_JOINTS[:2]],
        "mean": [1, 2, 3],
        "std": [9, 9, 9],
        "decoder": "dark",
    }
    files = write_texts(folder, {"card.json": json.dumps(metadata | {"colour_order": "rgb", "input_size": [48, 64]})})

    def read():
        try:
            card = dict(json.loads(files[0].read_bytes()))
        except (ValueError, TypeError, RecursionError):
            card = {"joints": files[0].read_text("latin-1")}
        texts = {str(key): value if isinstance(value, str) else json.dumps(value) for key, value in card.items()}
        toy_networks.heatmaps(folder / "pose.onnx", ("batch", 3, 64, 48), **texts)
        return open_model(folder / "pose.onnx", NetworkOptions()).skeleton

    def check(skeleton):
        assert skeleton.joints == COCO_JOINTS and skeleton.bones == (COCO_JOINTS[:2],)

    return Sample(files, read, check)


def _lifter_spec(folder):
    """A linear lifter, whose metadata is a separate file as in `_model_card`."""
    midline = (("pelvis", 0.0), ("spine", 0.5), ("thorax", 1.0), ("neck", 1.2), ("head", 1.4))
    spec, path = LifterSpec("picture", H36M, H36M, 50.0, 0, 0, (0.0, 0.0), 0.2, midline), folder / "lifter.onnx"
    ((key, text),) = spec.as_metadata().items()
    files = write_texts(folder, {"spec.json": text})
    weights = np.random.default_rng(0).normal(0, 0.1, (2 * len(H36M), 3 * len(H36M)))

    def read():
        graph = OnnxGraphBuilder({})
        joints = graph.op("Reshape", graph.op("MatMul", "input", weights), [0, 0, -1, 3])
        model = graph.model({"input": ("batch", "frames", len(weights))}, {"joints": joints})
        onnx.helper.set_model_props(model, {key: files[0].read_text("utf-8-sig", "replace")})
        onnx.save(model, path)
        return OnnxLifterBackend(path).spec

    def check(loaded):
        assert (loaded.encoding, loaded.rate, loaded.outputs.joints) == ("picture", 50, H36M.joints)

    def lift(output):
        exports.write(small_capture(), output, ["coco"], no_progress, with_capture=False)
        kinetrace.capture(output / "coco_results.json", lifter=path)

    return Sample(files, read, check, lift)


_CODECS = {"clip.mp4": "libx264", "clip.mkv": "libx264", "clip.ts": "libx264", "clip.avi": "mpeg4"}
SAMPLES = {
    **{name: partial(_video, name, codec) for name, codec in _CODECS.items()},
    **{f"photo.{kind}": partial(_photo, f"photo.{kind}") for kind in ("jpg", "png", "heic", "webp", "tif")},
    "quicktime": _quicktime,
    "model-card": _model_card,
    "lifter-spec": _lifter_spec,
}
