"""The installed command, with a space, an accent and CJK in the paths of its code, its caches and its results."""

import json
import re
import shutil
from importlib.metadata import Distribution

import av
import numpy as np
import pytest
from installing import PROJECT
from support.rigs import cameras_around, wandering, write_view

import kinetrace
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.formats.calibration import write_calibration
from kinetrace.models.catalog import BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL, BLAZEPOSE_HEAVY, SAMPLE_VIDEO
from kinetrace.models.resolver import fetch_models

IMPORT_EVERY_MODULE = """
import importlib, pathlib, kinetrace
root = pathlib.Path(kinetrace.__file__).parent
for path in root.rglob("*.py"):
    parts = path.relative_to(root.parent).with_suffix("").parts
    if not {"train", "web", "conversion", "__main__"} & set(parts):  # these need extras
        importlib.import_module(".".join(parts).removesuffix(".__init__"))
print(pathlib.Path("/proc/self/maps").read_text(encoding="ascii", errors="ignore"))
"""


def knee_flexion(capture, person=0):
    return capture.people[person].angles["left_knee_flexion"]


def test_the_whole_environment_is_under_a_gigabyte(installed):
    print(f"\n{installed.size / 1e6:.0f} MB with", installed.run("--version", program="python").stdout)
    assert installed.size < 1e9


def test_the_demo_runs_where_only_a_mirror_of_pypi_answers(installed, demo):
    assert {path.name for path in installed.cache.glob("*.*")} == {
        item.filename for item in (BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL, SAMPLE_VIDEO)
    }
    assert BLAZEPOSE_HEAVY.filename in demo.process.stdout + demo.process.stderr
    expected = {"capture.npz", "keypoints2d.csv", "joints3d.csv", "angles.csv", "report.html", "overlay.mp4"}
    assert expected | {f"person1.{kind}" for kind in ("trc", "mot", "bvh", "glb")} <= {
        path.name for path in demo.folder.iterdir()
    }
    capture = kinetrace.load(demo.folder)
    with av.open(demo.folder / "overlay.mp4") as overlay:
        assert overlay.streams.video[0].frames == len(capture.views[0].times) > 200
    # One person walks and another turns a somersault.
    walker, acrobat = sorted(np.nanmax(knee_flexion(capture, person)) for person in (0, 1))
    assert 40 < walker < 90 < acrobat < 165


def test_no_module_needs_a_display_library(installed):
    maps = installed.run("-c", IMPORT_EVERY_MODULE, program="python").stdout
    system_libraries = {line.rpartition("/")[2] for line in maps.splitlines() if "/site-packages/" not in line}
    assert "libc.so.6" in system_libraries
    assert not [name for name in system_libraries if re.match("lib(E?GL|X|xcb|glib|gtk|Qt|av)", name)]
    packages = Distribution.discover(path=[str(path) for path in installed.home.glob("venv/lib/*/site-packages")])
    assert [item.name for item in packages if "opencv" in item.name] == ["opencv-python-headless"]


def test_scores_and_exports_find_the_packages_data_files(installed, demo):
    folder = installed.home / "résultats 結果"
    installed.run("export", demo.folder, "--to", "c3d,coco,openpose", "-o", folder)
    assert len(kinetrace.load(folder / "person1.c3d").people[0].motion.times) > 50
    process = installed.run("score", demo.folder / "person1.bvh", demo.folder / "person1.trc", "--json", "-o", folder)
    assert json.loads(process.stdout)["score"] > 90
    assert "<script" in (folder / "score.html").read_text(encoding="utf-8")
    assert json.loads(installed.run("score", demo.folder / "person1.bvh", "upright", "--json").stdout)


def test_fusing_compiles_its_loops_with_no_compiler_on_the_path(installed):
    cameras = dict(zip(("gauche", "côté", "右"), cameras_around(3), strict=True))
    views = [write_view(installed.home / f"{name}.csv", camera) for name, camera in cameras.items()]
    write_calibration(installed.home / "rig.toml", cameras, [0.0] * 3)
    assert not any(installed.home.rglob("*.nbi"))
    installed.run("fuse", *views, "--calibration", "rig.toml", "-o", "fused")
    motion, limbs = kinetrace.load(installed.home / "fused").people[0].motion, BODY.indices(LIMB_JOINTS)
    assert np.linalg.norm(motion.positions - wandering(motion.times), axis=-1)[:, limbs].mean() < 0.02
    assert any(installed.home.rglob("*.nbi"))


def test_an_offline_node_needs_one_folder_and_gives_the_same_angles_as_the_checkout(installed, network):
    node, weights = installed.home / "nœud", installed.home / "poids 模型"
    clip = next(path for path in fetch_models(folder=weights) if path.name == SAMPLE_VIDEO.filename)
    offline = {"HOME": node, "PIP_FIND_LINKS": node}
    arguments = ["run", clip, "--end", 1.5, "-o", node / "out"]
    error = installed.run(*arguments, code=2, **offline).stderr
    assert all(
        words in error
        for words in (BLAZEPOSE_DETECTOR.filename, BLAZEPOSE_FULL.filename, ".cache/kinetrace", "KINETRACE_MODELS")
    )
    network.requests.clear()
    installed.run(*arguments, KINETRACE_MODELS=weights, **offline)
    assert not network.requests
    np.testing.assert_allclose(
        knee_flexion(kinetrace.load(node / "out")), knee_flexion(kinetrace.capture(clip, end=1.5)), atol=0.5
    )
    shutil.rmtree(weights)


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("app", "app"),
        ("cluster", "run out/demo/person1.bvh --cluster local"),
        ("gpu", "run out/demo/overlay.mp4 --device cuda --model rtmo-s"),
        ("hdf5", "run out/demo/poses.h5"),
        ("hub", "models fetch detr"),
        ("mesh", "export out/demo --to mesh"),
        ("train", "train lifter out/demo"),
        ("train", "train pose2d out/demo"),
    ],
)
def test_a_missing_extra_is_one_line_with_the_command_that_installs_it(installed, demo, extra, command):
    (demo.folder / "poses.h5").write_bytes(b"HDF")
    (line,) = [line for line in installed.run(*command.split(), code=2).stderr.splitlines() if "extra" in line]
    assert line.startswith("error: ") and f"the extra `{extra}`" in line and "/venv/bin/python" in line
    packages = [re.match(r"[\w-]+", item)[0] for item in PROJECT["optional-dependencies"][extra]]
    assert re.findall(r' "([\w-]+)', line.partition(" -m pip install")[2]) == packages
