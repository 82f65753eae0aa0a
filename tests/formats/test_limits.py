"""Small files that declare or imply a huge size are rejected before the memory is allocated."""

import io
import json
import pickle
import struct
import tracemalloc
import zipfile
import zlib
from dataclasses import replace

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from support.bodies import random_motion
from support.formats.animation import make_motion_capture

import kinetrace
from kinetrace import InputError
from kinetrace.core import limits
from kinetrace.evaluate.files.matlab import read_hdf5, read_mat
from kinetrace.evaluate.sets2d import mot
from kinetrace.formats import readers
from kinetrace.formats.calibration import read_cameras
from kinetrace.formats.imu import read_sensors
from kinetrace.formats.pickles import read_npz, read_pickle
from kinetrace.formats.scoring import targets_toml

HIPS = "frame,time_s,person," + ",".join(f"{side}_hip_{axis}_m" for side in ("left", "right") for axis in "xyz") + "\n"
POSE = {"keypoints": [100, 200, 1] * 17}
TRC = "Frame#\tTime\tLHip\t\t\tRHip\n1\t0\t1\t1\t1\t2\t2\t2\n"
LEAF = "JOINT a\n{\nOFFSET 0 1 0\n}\n"
CAMERA = "[a]\nsize = [{0}, {0}]\nmatrix = [[900, 0, 500], [0, 900, 500], [0, 0, 1]]\ndistortions = [0, 0, 0, 0]\n"


def hips(*rows):
    return HIPS + "".join(f"{row},0,0.1,1,0,-0.1,1\n" for row in rows)


def bvh(joints, frames, frame_time=0.01):
    skeleton = f"HIERARCHY\nROOT hips\n{{\nOFFSET 0 0 0\nCHANNELS 1 Xposition\n{joints}}}\n"
    return skeleton + f"MOTION\nFrame Time: {frame_time}\n" + "0\n" * frames


def assert_rejected(read, path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{path.name}.*{cause}"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 5e7
    finally:
        tracemalloc.stop()


TEXTS = {
    "frame.csv": (readers.read, hips("0,0,1", "999999999999,1,1"), "frames, and the limit is 25,000,000"),
    "year.csv": (readers.read, hips("0,0,1", "1,31536000,1"), "31,536,000 seconds"),
    "fast.csv": (readers.read, hips("0,0,1", "1,0.00001,1"), "100,000 frames a second"),
    "people.csv": (readers.read, hips(*(f"0,0,{n}" for n in range(10_001))), "10,001 people"),
    "frame.json": (readers.read, json.dumps([POSE | {"image_id": n} for n in (0, 10**11)]), "frames"),
    "slow.csv": (readers.read, hips("0,0,1", "1,7200,1"), "7,198 seconds with no frame"),
    "far.csv": (readers.read, hips("0,0,1").replace(",-0.1,", ",1e30,"), "line 2: a joint is over 10,000 km"),
    "apart.json": (readers.read, json.dumps([POSE | {"image_id": n, "idx": 1} for n in (0, 10**6)]), "frames missing"),
    "crowd.json": (readers.read, json.dumps([POSE | {"image_id": 0}] * 501), "501 people in one frame"),
    "deep.json": (readers.read, "[" * 10**5, "not valid JSON"),
    "year.trc": (readers.read, TRC + "2\t31536000\t1\t1\t1\t2\t2\t2\n", "seconds"),
    "wide.trc": (readers.read, "Frame#\tTime" + "\tM\t\t" * 3000 + "\n1\t0" * 3000, "times its own size"),
    "slow.bvh": (readers.read, bvh("", 2, frame_time=1e9), "seconds"),
    "idle.bvh": (readers.read, bvh(LEAF * 1000, 10_000), "times its own size"),
    "joints.bvh": (readers.read, bvh("JOINT a {}\n" * 10_000, 1), "10,001 joints"),
    "deep.bvh": (readers.read, bvh("JOINT a\n{\n" * 5000, 1), "nesting"),
    "key.toml": (targets_toml.read, "a." * 50_000 + "a = 1", "50,000 levels of nesting"),
    "quoted key.toml": (read_cameras, "x = {" + '"a" . ' * 500 + "a = 1}", "nesting"),
    "deep.toml": (targets_toml.read, "a = " + "[" * 10**4, "not TOML"),
    "size.toml": (read_cameras, CAMERA.format(20_000), "pixels in an image"),
    "side.toml": (read_cameras, CAMERA.format(10**8), "pixels along a side"),
    "entities.qca.txt": (read_cameras, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
    "deep.qca.txt": (read_cameras, "<a>" * 10**4 + "</a>" * 10**4, "no camera"),
    "many.csv": (read_sensors, "t,sensor,qw,qx,qy,qz\n" + "".join(f"0,s{n},1,0,0,0\n" for n in range(65)), "65 sens"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_file_over_a_limit_is_rejected(tmp_path, name):
    read, text, cause = TEXTS[name]
    (tmp_path / name).write_text(text)
    assert_rejected(read, tmp_path / name, cause)


def test_files_that_are_too_large_are_not_opened(tmp_path):
    for name, read, limit in (
        ("a.bvh", readers.read, limits.TEXT_BYTES),
        ("a.toml", read_cameras, limits.SETTINGS_BYTES),
    ):
        with (tmp_path / name).open("wb") as file:
            file.truncate(limit.maximum + 1)
        assert_rejected(read, tmp_path / name, f"the limit is {limit.maximum:,}")


def test_a_tracking_sequence_that_declares_millions_of_frames_is_rejected(tmp_path):
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt" / "gt.txt").write_text("9000000,1,0,0,10,10\n")
    assert_rejected(lambda _: mot.read(tmp_path, "train"), tmp_path / "gt.txt", "times its own size")


@pytest.mark.parametrize("read", [kinetrace.load, read_npz])
def test_an_archive_that_declares_a_huge_member_or_array_is_rejected(tmp_path, read):
    header, path = io.BytesIO(), tmp_path / "a.npz"
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**10,)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("format_version.npy", header.getvalue())
    assert_rejected(read, path, "truncated")
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 4 * 10**9)
    path.write_bytes(content)
    assert_rejected(read, path, "times its own size")


def test_matlab_files_that_declare_or_unpack_to_a_huge_size_are_rejected(tmp_path, monkeypatch):
    savemat(path := tmp_path / "a.mat", {"cells": np.array([1.0], object)})
    original = path.read_bytes()
    path.write_bytes(original[:160] + struct.pack("<ii", 40_000, 40_000) + original[168:])
    assert_rejected(read_mat, path, "does not fill its shape")
    path.write_bytes(original[:-16] + struct.pack("<I", 200) + original[-12:])  # a type with which SciPy would crash
    assert_rejected(read_mat, path, "unknown parts")
    monkeypatch.setattr(limits, "_EXPANSION_EXEMPT_BYTES", 10**6)
    packed = zlib.compress(bytes(2 * 10**7))
    path.write_bytes(original[:128] + struct.pack("<II", 15, len(packed)) + packed)
    assert_rejected(read_mat, path, "times its own size")
    with h5py.File(path, "w") as file:
        file.create_dataset("empty", (10**6, 10**6), "f8", chunks=True)
    assert_rejected(lambda path: read_hdf5(path, "empty"), path, "bytes once unpacked")


@pytest.mark.parametrize(
    "claim", [pickle.LONG_BINPUT + b"\xff\xff\xff\x7f", pickle.BINBYTES8 + struct.pack("<Q", 2**35)]
)
def test_a_pickle_that_declares_a_huge_size_is_rejected(tmp_path, claim):
    (tmp_path / "a.pkl").write_bytes(pickle.NONE + claim + pickle.STOP)
    assert_rejected(read_pickle, tmp_path / "a.pkl", "rejected")


def test_a_very_long_gap_is_not_resampled(tmp_path):
    frames = np.array([0, 4_000_000])
    capture = make_motion_capture(random_motion(0, 2))
    person = replace(capture.people[0], motion=replace(random_motion(0, 2), frames=frames, times=frames / 30))
    sparse = kinetrace.Capture(capture.views, (person,))
    for name in ("trc", "bvh"):
        with pytest.raises(InputError, match=r"take\.mp4, person 1: it has 3,999,999 frames missing"):
            sparse.export(tmp_path, name)


def test_the_largest_realistic_inputs_are_within_the_limits():
    for size in ((8192, 4320), (16_320, 12_240)):  # 8K video, and a 200-megapixel phone
        limits.require_image_size(size, "a.jpg")
    limits.require_length(24 * 3600 * 240, 24 * 3600, "a.mp4")
    with pytest.raises(InputError, match=r"a\.mp4: it has 172,801 seconds .* the limit is 172,800\. Check"):
        limits.require_length(2, 48 * 3600 + 1, "a.mp4")
