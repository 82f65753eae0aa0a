"""Reading still images and image sequences."""

import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from support.media.videos import number_of, numbered, patch_colours, patches

from kinetrace import InputError
from kinetrace.core import limits
from kinetrace.media.images import read_image
from kinetrace.media.source import open_source

# How a camera stores an upright scene under each EXIF orientation.
STORED = {1: np.copy, 2: np.fliplr, 3: lambda a: np.rot90(a, 2), 6: np.rot90, 8: lambda a: np.rot90(a, -1)}
STORED |= {4: np.flipud, 5: lambda a: a.swapaxes(0, 1), 7: lambda a: np.rot90(a, 2).swapaxes(0, 1)}


@pytest.mark.parametrize("suffix", ["jpg", "JPEG", "png", "webp", "heic", "tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_applied(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.ascontiguousarray(STORED[orientation](patches()))).save(path, exif=exif.tobytes(), quality=98)
    (frame,) = open_source(path).frames()
    assert frame.size == (96, 64)
    np.testing.assert_allclose(patch_colours(frame.rgb()), patch_colours(patches()), atol=6)


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    Image.fromarray(np.full((8, 8), 0x8000, np.uint16)).save(tmp_path / "a.png")
    assert np.all(read_image(tmp_path / "a.png") == 128)


@pytest.mark.parametrize(
    "entry", [(282, 2, 3, b"72"), (305, 3, 1, b"\1"), (296, 9, 1, b"\xff" * 4), (531, 7, 4, b"\1")]
)
def test_orientation_is_applied_even_if_another_tag_has_the_wrong_type(tmp_path, entry):
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in ((274, 3, 1, b"\6"), entry))
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    Image.fromarray(np.rot90(patches())).save(tmp_path / "a.jpg", exif=exif, quality=98)
    np.testing.assert_allclose(patch_colours(read_image(tmp_path / "a.jpg")), patch_colours(patches()), atol=6)


def test_a_photo_with_corrupt_tags_is_read_as_stored(tmp_path):
    Image.fromarray(patches()).save(tmp_path / "a.png", exif=b"Exif\0\0no tags at all")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), patches())


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("u1", 1), ("u2", 4), ("u2", 16), (">u2", 64), ("u2", 256), ("i4", 1), ("i4", 2**20), ("f4", 1 / 255), ("f4", 9)],
)
def test_a_rotated_grey_tiff_gives_the_same_image_at_any_bit_depth(tmp_path, dtype, scale):
    grey, exif = np.random.default_rng(0).integers(256, size=(40, 60)), Image.Exif()
    exif[274] = 6
    Image.fromarray((np.rot90(grey) * scale).astype(dtype)).save(tmp_path / "a.tif", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif")[..., 0], grey)


def test_a_sequence_is_read_in_natural_order(tmp_path):
    for number, image in enumerate(numbered(12)):
        Image.fromarray(image).save(tmp_path / f"frame{number}.png")
    frames = list(open_source(tmp_path, fps=10, start=0.2).frames())
    assert [(f.index, number_of(f), f.time) for f in frames] == [(n, n, n / 10) for n in range(2, 12)]
    Image.fromarray(patches()).save(tmp_path / "frame12.png")
    with pytest.raises(InputError, match=r"frame12\.png: it is 96 x 64"):
        list(open_source(tmp_path, fps=10).frames())


def test_an_image_over_the_size_limit_is_rejected(tmp_path):
    Image.new("1", (limits.SIDE.maximum + 1, 4)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="the limit is"):
        read_image(tmp_path / "a.png")
