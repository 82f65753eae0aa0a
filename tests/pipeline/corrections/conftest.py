"""Captures of two simulated people, from one camera and from three."""

import pytest
from support.app_scenes import write_pair
from support.rigs import STATURE, cameras_around

import kinetrace
from kinetrace.formats.calibration import write_calibration


@pytest.fixture(scope="package")
def pair(tmp_path_factory):
    path = write_pair(tmp_path_factory.mktemp("pair") / "pair.csv", cameras_around(2)[0])
    return kinetrace.capture(path, height=STATURE)


@pytest.fixture(scope="package")
def fused(tmp_path_factory):
    folder, cameras = tmp_path_factory.mktemp("rig"), dict(zip("abc", cameras_around(3), strict=True))
    write_calibration(folder / "rig.toml", cameras, [0.0] * 3)
    views = [write_pair(folder / f"{name}.csv", camera, 3) for name, camera in cameras.items()]
    return kinetrace.fuse(views, calibration=folder / "rig.toml")
