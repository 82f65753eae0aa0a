import numpy as np
import pillow_heif
import pytest
from footage import number_of, numbered, patch_colours, patches
from PIL import Image

from kinetrace import InputError
from kinetrace.media import frame
from kinetrace.media.photos import read_photo
from kinetrace.media.source import open_source

# How a camera stores an upright scene under each EXIF orientation.
STORED = {1: np.copy, 2: np.fliplr, 3: lambda a: np.rot90(a, 2), 6: np.rot90, 8: lambda a: np.rot90(a, -1)}


@pytest.mark.parametrize("suffix", ["jpg", "JPEG", "png", "webp", "heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_photos_come_upright(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.ascontiguousarray(STORED[orientation](patches()))).save(path, exif=exif.tobytes(), quality=98)
    (only,) = open_source(path).frames()
    assert only.size == (96, 64)
    np.testing.assert_allclose(patch_colours(only.rgb()), patch_colours(patches()), atol=6)


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    Image.fromarray(np.full((8, 8), 0x8000, np.uint16)).save(tmp_path / "a.png")
    assert np.all(read_photo(tmp_path / "a.png") == 128)


def test_a_sequence_is_in_the_order_of_its_numbers(tmp_path):
    for number, picture in enumerate(numbered(12)):
        Image.fromarray(picture).save(tmp_path / f"frame{number}.png")
    frames = list(open_source(tmp_path, fps=10, start=0.2).frames())
    assert [(f.index, number_of(f), f.time) for f in frames] == [(n, n, n / 10) for n in range(2, 12)]
    Image.fromarray(patches()).save(tmp_path / "frame12.png")
    with pytest.raises(InputError, match=r"frame12\.png: it is 96 x 64"):
        list(open_source(tmp_path, fps=10).frames())


def test_a_picture_past_the_limit_is_refused(tmp_path):
    Image.new("1", (frame.MAX_SIDE + 1, 4)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="the limit is"):
        read_photo(tmp_path / "a.png")
