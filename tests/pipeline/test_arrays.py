"""Images and frames in memory give the results of the same pixels in files."""

import re

import av
import numpy as np
import pytest
from PIL import Image

import kinetrace
from kinetrace import InputError
from kinetrace.media import arrays


@pytest.fixture(scope="module")
def from_list(walking):
    return kinetrace.capture(walking, fps=30)


def assert_same(first, second, atol=0):
    np.testing.assert_allclose(first.people[0].angles.degrees, second.people[0].angles.degrees, atol=atol, rtol=0)


def through_one_buffer(images):
    buffer = np.empty_like(images[0])
    for image in images:
        buffer[:] = image
        yield buffer


def test_a_list_an_array_and_a_generator_match_a_folder_of_the_same_frames(walking, from_list, tmp_path):
    for index, image in enumerate(walking):
        Image.fromarray(image).save(tmp_path / f"{index}.png", compress_level=0)
    for source in (tmp_path, np.stack(walking), through_one_buffer(walking)):
        assert_same(kinetrace.capture(source, fps=30), from_list)


def test_one_image_matches_its_file(walking, tmp_path):
    (image := Image.fromarray(walking[10])).save(tmp_path / "photo.png")
    expected = kinetrace.capture(tmp_path / "photo.png")
    for source in (walking[10], image, np.asarray(image.convert("RGBA"))):
        assert_same(kinetrace.capture(source), expected)
    assert "data:image/jpeg" in kinetrace.capture(image).with_images(image)._repr_html_()


def test_a_long_iterator_is_compressed_with_little_loss(walking, monkeypatch):
    monkeypatch.setattr(arrays, "_MAX_RAW_BYTES", 2 * walking[0].nbytes)
    errors = [
        np.abs(a.astype(int) - b).mean() for a, b in zip(arrays.FrameSpool(walking, 30, ""), walking, strict=True)
    ]
    assert errors[:2] == [0, 0] and 0 < min(errors[2:]) <= max(errors) < 2


def test_an_endless_iterator_stops_at_the_end_and_sideways_frames_are_rotated(walking):
    endless = (np.rot90(walking[index % 30]) for index in range(10**9))
    capture = kinetrace.capture(endless, fps=30, start=0.2, end=0.8, rotate=90)
    assert capture.views[0].frames.tolist() == list(range(6, 24)) and capture.views[0].camera.size == (360, 240)
    assert len(capture.people) == 1


def test_exports_that_show_the_frames_need_them_attached(walking, from_list, tmp_path):
    from_list.export(tmp_path)
    with pytest.raises(InputError, match="with_images"):
        from_list.export(tmp_path, ["overlay"])
    with pytest.raises(InputError, match="`images` are not those"):
        from_list.with_images(walking[::-1])
    kinetrace.load(tmp_path).with_images(iter(walking)).export(tmp_path, ["overlay", "report"])
    with av.open(tmp_path / "overlay.mp4") as overlay:
        assert overlay.streams.video[0].frames == 30


def test_drawing_marks_the_keypoints_on_a_copy(walking, from_list, sample_capture, sample_images):
    before, drawn = walking[12].copy(), from_list.draw(walking[12], 12)
    x, y = from_list.people[0].keypoints["left_knee"][12].astype(int)
    assert (walking[12] == before).all() and drawn[y, x].min() > 180 and (drawn != before).any(axis=2).mean() < 0.1
    decoded, resized = sample_capture.draw(frame=130), sample_capture.draw(sample_images[130], 130)
    assert np.abs(np.asarray(Image.fromarray(decoded).resize((884, 496)), int) - resized).mean() < 3


def test_nobody_in_view_gives_empty_tables():
    capture = kinetrace.capture(np.zeros((64, 64), np.uint8))
    assert capture.to_dataframe().empty and capture.to_xarray().position.shape == (1, 3, 23, 0)
    assert "0 people" in capture._repr_html_()


BLANK = np.zeros((48, 64, 3), np.uint8)


@pytest.mark.parametrize(
    ("source", "fps", "message"),
    [
        (BLANK / 255, None, "`source` must be an (H, W, 3) uint8 RGB array; got shape (48, 64, 3) of float64"),
        (BLANK.transpose(2, 0, 1), None, "Put the channels last."),
        ([BLANK, BLANK], None, "`fps` is needed"),
        ([], 30, "`source` has no frames"),
        ([BLANK, BLANK[:40]], 30, "Frame 1 of `source` is 64 x 40 pixels, but the first frame was 64 x 48."),
        (iter([BLANK, None]), 30, "Frame 1 of `source` must be"),
        (["a.mp4", "b.mp4"], None, "`source` must be"),
    ],
)
def test_unusable_frames_are_explained(source, fps, message):
    with pytest.raises(InputError, match=re.escape(message)):
        kinetrace.capture(source, fps=fps)
