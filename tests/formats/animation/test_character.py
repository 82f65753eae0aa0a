"""Reading a user's character, and the commands and functions that take one."""

import numpy as np
import pytest
from support.bodies import random_motion
from support.formats.animation import make_motion_capture
from support.formats.characters import DESIGNS, write_character
from typer.testing import CliRunner

import kinetrace
from benchmarks.animation.characters import FINGERS, SIDES
from benchmarks.animation.errors import limb_errors_deg
from benchmarks.animation.posed_glb import PosedGlb
from kinetrace.cli.main import app
from kinetrace.formats.animation.character import read_character
from kinetrace.formats.animation.gltf_document import local_transform

MOTION = random_motion(1)
CAPTURE = kinetrace.Capture(**vars(make_motion_capture(MOTION)))


def node(document, bone):
    return next(item for item in document["nodes"] if item["name"].endswith(bone))


@pytest.mark.parametrize("convention", DESIGNS)
def test_bones_fingers_and_soles_are_found(convention, tmp_path):
    design, path = DESIGNS[convention], write_character(tmp_path, convention)
    humanoid, names = read_character(path).humanoid, PosedGlb(path).names
    parts = ["Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot", "ToeBase"]
    parts += [f"Hand{finger}{number}" for finger in FINGERS for number in (1, 2, 3)]
    for bone in ("Hips", "Spine", "Neck", "Head", *(side + part for side in SIDES for part in parts)):
        assert names[humanoid.bones[bone]] == design.node_name(bone)
    np.testing.assert_allclose(humanoid.soles, [design.sole(side) for side in SIDES], atol=1e-5)


def use_matrices(document):
    for item in document["nodes"]:
        item["matrix"] = local_transform(item).T.ravel().tolist()
        for part in ("translation", "rotation", "scale"):
            item.pop(part, None)


def number_the_names(document):
    for index, item in enumerate(document["nodes"]):
        item["name"] += f"_0{index}"


def use_rotation(*quaternion):
    return lambda document: node(document, "Armature").update(rotation=quaternion)


VARIANTS = {
    "matrices": use_matrices,
    "numbered names": number_the_names,
    "lying down": use_rotation(0, 0, 0, 1),
    "facing sideways": use_rotation(0.5, 0.5, -0.5, 0.5),
    "no mesh": lambda document: document.top_nodes.pop(),
    "no scene": lambda document: document.root.pop("scenes"),
    "compressed": lambda document: document.root.update(extensionsUsed=["KHR_draco_mesh_compression"]),
    "already animated": lambda document: document.add("animations", {"name": "idle"}),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_exporters_write_them_give_the_same_pose(variant, tmp_path):
    CAPTURE.export(tmp_path, "glb,fbx", character=write_character(tmp_path, edit=VARIANTS[variant]), root_bone=True)
    file, bones = PosedGlb(tmp_path / "person1.glb"), list(DESIGNS["mixamo"].joints())
    assert limb_errors_deg(lambda bone: file.path(bones.index(bone)), MOTION).max() < 0.05
    assert file.path(bones.index("Hips"))[0, 1] == pytest.approx(1, abs=0.1)
    assert [animation["name"] for animation in file.json["animations"]] == ["person1"]


def test_what_is_not_animated_is_kept_exactly(tmp_path):
    material = {"extensions": {"KHR_materials_unlit": {}}, "extras": {"note": None, "list": []}}
    path = write_character(tmp_path, "vrm1", lambda document: document.add("materials", material))
    CAPTURE.export(tmp_path, [], character=path)  # a character alone asks for GLB
    before, after = PosedGlb(path), PosedGlb(tmp_path / "person1.glb")
    for part in ("nodes", "meshes", "skins", "materials", "extensions"):
        assert after.json[part] == before.json[part]
    np.testing.assert_array_equal(after.array(1), before.array(1))


FAULTS = {
    "no bone was found for the left forearm": lambda document: node(document, "LeftForeArm").update(name="Bone.004"),
    "is not attached to the end": lambda document: node(document, "LeftLeg").pop("children"),
    "mirrored or unevenly scaled": lambda document: node(document, "Armature").update(scale=[1, 2, 1]),
    "refers to other files": lambda document: document.add("images", {"uri": "skin.png"}),
    "damaged.*cycle": lambda document: node(document, ":Head").update(children=document.top_nodes[:1]),
    "damaged": lambda document: document["accessors"][1].update(count=10**12),
    "no skeleton": lambda document: document["nodes"].clear(),
}


@pytest.mark.parametrize("message", FAULTS)
def test_an_unusable_character_is_refused_before_anything_is_written(message, tmp_path):
    def edit(document):
        if "attached" in message:
            document.top_nodes.extend(node(document, "LeftLeg")["children"])
        FAULTS[message](document)

    with pytest.raises(kinetrace.InputError, match=rf"hero\.glb: .*{message}"):
        CAPTURE.export(tmp_path / "out", "glb", character=write_character(tmp_path, edit=edit))
    assert not (tmp_path / "out").exists()


def test_a_missing_truncated_or_foreign_file_is_named(tmp_path):
    path = write_character(tmp_path)
    for content, message in ((path.read_bytes()[:-9], "truncated"), (b"Kaydara FBX Binary", "not a GLB or VRM")):
        path.write_bytes(content)
        with pytest.raises(kinetrace.InputError, match=message):
            read_character(path)
    with pytest.raises(kinetrace.InputError, match=r"cannot be opened.*`character`"):
        kinetrace.run(tmp_path / "clip.mp4", tmp_path, character=tmp_path / "absent.vrm")


def test_a_character_is_never_overwritten_by_its_own_export(tmp_path):
    CAPTURE.export(tmp_path, "glb")
    before = (tmp_path / "person1.glb").read_bytes()
    with pytest.raises(kinetrace.InputError, match="overwrite its own source"):
        CAPTURE.export(tmp_path, "glb", character=tmp_path / "person1.glb")
    assert (tmp_path / "person1.glb").read_bytes() == before


def test_run_and_export_take_the_options(tmp_path):
    CAPTURE.export(tmp_path, "bvh")
    character, out = write_character(tmp_path, "unreal"), tmp_path / "out"
    for line in (["run", tmp_path / "person1.bvh", "--export", "bvh"], ["export", out, "--to", "bvh", "--rate", 24]):
        arguments = [*line, "-o", out, "--character", character, "--root-bone", "--in-place"]
        assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
        pelvis = PosedGlb(out / "person1.glb").path("pelvis")
        assert len(pelvis) == (40 if line[0] == "run" else 32) and np.abs(pelvis[:, [0, 2]]).max() < 0.1
        assert np.abs(np.loadtxt((out / "person1.bvh").read_text().splitlines()[-9:])[:, [0, 2]]).max() < 0.1
