"""Generates test videos with known content."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np


def write_video(
    path, images, rate=30, times=None, codec="libx264", pix_fmt="yuv420p", container=None, **codec_settings
):
    """`images` are RGB arrays or PyAV frames. `times` are seconds, for a variable frame rate."""
    frames = [
        image if isinstance(image, av.VideoFrame) else av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
        for image in images
    ]
    options = {
        "libx264": {"crf": "12", "preset": "veryfast", "g": "12"},
        # With fewer frames than its delay for B-frames, x265 leaves their decoding times uninitialised.
        "libx265": {"x265-params": "crf=10:log-level=0" + ":bframes=0" * (len(frames) < 3)},
    }
    metadata = codec_settings.pop("metadata", {})
    with av.open(f"file:{path}", "w", container_options=container or {}) as file:
        file.metadata.update(metadata)
        stream = file.add_stream(codec, rate, options.get(codec, {}))
        stream.width, stream.height, stream.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        tick = Fraction(1, 1000) if times is not None else 1 / Fraction(rate)
        stream.codec_context.time_base = tick
        for name, value in codec_settings.items():
            setattr(stream.codec_context, name, value)
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = index if times is None else round(times[index] / tick), tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def tag_display_matrix(path, a, b, c, d):
    """Writes an MP4 track header's matrix (ISO/IEC 14496-12), which shows stored (x, y) at (ax + cy, bx + dy)."""
    content = bytearray(path.read_bytes())
    at = content.rindex(b"tkhd") + 44
    content[at : at + 20] = struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)
    return path


def numbered(count, size=(64, 48)):
    """Returns images whose top part has a grey level that encodes their index. Noise below stops them compressing."""
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(count, size[1], size[0], 1), dtype=np.uint8).repeat(3, axis=3)
    images[:, : size[1] * 2 // 3] = (4 * np.arange(count) + 8)[:, None, None, None]
    return list(images)


def number_of(frame):
    """Reads the index back from a frame of `numbered` images."""
    return round((frame.rgb()[:12].mean() - 8) / 4)


def patches(size=(96, 64)):
    """Returns an image of four by six patches, each of a different flat colour."""
    colours = np.random.default_rng(1).integers(30, 220, (4, 6, 3), dtype=np.uint8)
    return cv2.resize(colours, size, interpolation=cv2.INTER_NEAREST)


def patch_colours(rgb):
    height, width = rgb.shape[:2]
    return rgb[height // 8 :: height // 4, width // 12 :: width // 6].astype(float)


def stage(actors, frames, size=(640, 360)):
    """Composites cut-out people on a plain background. Each actor maps a frame index to (RGBA, x, y) or None."""
    images = []
    for index in range(frames):
        image = np.full((size[1], size[0], 3), (196, 204, 190), np.float32)
        for actor in actors:
            if placed := actor(index):
                cutout, x, y = placed
                shift = np.float32([[1, 0, x - cutout.shape[1] / 2], [0, 1, y - cutout.shape[0] / 2]])
                layer = cv2.warpAffine(cutout, shift, size)
                image += (layer[..., :3] - image) * (layer[..., 3:] / np.float32(255))
        images.append(image.astype(np.uint8))
    return images


def as_hdr(rgb, transfer):
    """Encodes an SDR image in BT.2100, with its white at 203 nits."""
    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (rgb / 255) ** 2.4 @ to_2020.T
    if transfer == "pq":
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = (nits / 1000) ** (1 / 1.2)
        curve = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), curve)
    luma = signal @ [0.2627, 0.678, 0.0593]
    chroma = [cv2.resize((signal[..., c] - luma) / k, None, fx=0.5, fy=0.5) for c, k in ((2, 1.8814), (0, 1.4746))]
    frame = av.VideoFrame(rgb.shape[1], rgb.shape[0], "yuv420p10le")
    for plane, values in zip(frame.planes, [64 + 876 * luma, *(512 + 896 * c for c in chroma)], strict=True):
        np.frombuffer(plane, np.uint16).reshape(plane.height, -1)[:, : plane.width] = values.round()
    return frame
