"""Poses sent to a receiver on the loopback interface, which poses an avatar as Unity would."""

import socket
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from pythonosc.osc_packet import OscPacket
from scipy.spatial.transform import Rotation
from support.bodies import random_motion
from support.formats.characters import DESIGNS, write_character

import kinetrace
from benchmarks.animation.errors import limb_errors_deg
from benchmarks.animation.posed_glb import PosedGlb
from kinetrace.formats.animation.character import UNITY_NAMES, read_character
from kinetrace.realtime.vmc import VmcSender

CHAINS = ["Hips Spine Chest UpperChest *Shoulder *UpperArm *LowerArm *Hand", "Hips *UpperLeg *LowerLeg *Foot *Toes"]
POSE = random_motion(3, spread=1).take(slice(9, 10))
FACING_THE_CAMERA = replace(POSE, positions=POSE.positions[..., [1, 0, 2]] * [1, -1, 1])


@pytest.fixture
def receiver():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(5)
        yield listener


def address_of(receiver):
    return "{}:{}".format(*receiver.getsockname())


def receive(receiver):
    """One frame's status, and its bones' transforms by name."""
    receiver.sendto(b"end", receiver.getsockname())
    packets = list(iter(lambda: receiver.recv(65536), b"end"))
    assert max(map(len, packets)) <= 1452
    messages = [timed.message for packet in packets for timed in OscPacket(packet).messages]
    (status,) = (message.params for message in messages if message.address == "/VMC/Ext/OK")
    return status, {m.params[0]: m.params[1:] for m in messages if m.address == "/VMC/Ext/Bone/Pos"}


def pose_avatar(bones):
    """(1, 3) positions by Mixamo's names, converted from Unity's axes to glTF's."""
    positions = {}
    for chain in (chain.replace("*", side).split() for chain in CHAINS for side in ("Left", "Right")):
        position, rotation = np.zeros(3), Rotation.identity()
        for name in chain:
            position, rotation = (
                position + rotation.apply(bones[name][:3]),
                rotation * Rotation.from_quat(bones[name][3:]),
            )
            positions[name] = position[None] * [-1, 1, 1]
    return {bone: positions[name] for bone, name in UNITY_NAMES.items() if name in positions}


def test_the_avatar_takes_the_pose_and_faces_forwards(receiver):
    with closing(VmcSender(address_of(receiver), 1.8)) as sender:
        sender.send(FACING_THE_CAMERA, 0.3)
        status, bones = receive(receiver)
        assert status == [1, 3, 0, 1] and limb_errors_deg(pose_avatar(bones).get, POSE).max() < 0.05
        sender.send(None, 0.4)
        assert receive(receiver) == ([1, 3, 0, 0], {})


def test_with_the_legs_out_of_view_the_avatar_still_stands_on_the_floor(receiver):
    legs = [joint.endswith(("knee", "ankle", "heel", "toe")) for joint in POSE.skeleton.joints]
    with closing(VmcSender(address_of(receiver), 1.8)) as sender:
        sender.send(replace(POSE, positions=np.where(np.array(legs)[:, None], np.nan, POSE.positions)), 0)
    joints = pose_avatar(receive(receiver)[1])
    assert min(joints["LeftFoot"][0, 1], joints["RightFoot"][0, 1]) == pytest.approx(0.1, abs=0.06)


@pytest.mark.parametrize(("convention", "mirror"), [("vrm0", [1, 1, -1]), ("vrm1", [-1, 1, 1]), ("mixamo", [-1, 1, 1])])
def test_a_character_keeps_its_own_bone_lengths_and_axes(receiver, convention, mirror, tmp_path):
    path, design = write_character(tmp_path, convention), DESIGNS[convention]
    with closing(VmcSender(address_of(receiver), 1.8, read_character(path))) as sender:
        sender.send(FACING_THE_CAMERA, 0)
    file, bones, tracks = PosedGlb(path), receive(receiver)[1], {}
    for bone in (bone for bone, name in UNITY_NAMES.items() if name in bones):
        node, values = file.names.index(design.node_name(bone)), np.array([bones[UNITY_NAMES[bone]]])
        tracks[node, "translation"], tracks[node, "rotation"] = values[:, :3] * mirror, values[:, 3:] * [*mirror, -1]
        if bone != "Hips":
            np.testing.assert_allclose(
                tracks[node, "translation"][0], file.json["nodes"][node]["translation"], atol=1e-4
            )
    file.posed = file.pose(tracks)
    to_unity_and_back = np.multiply(mirror, [-1, 1, 1])
    assert limb_errors_deg(lambda bone: file.path(design.node_name(bone)) * to_unity_and_back, POSE).max() < 0.05


@pytest.mark.parametrize("address", ["", "39539", "127.0.0.1:0", "127.0.0.1:70000", "127.0.0.1:x", "udp://127.0.0.1"])
def test_a_malformed_address_is_refused_before_it_is_looked_up(address, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("it was looked up"))
    with pytest.raises(kinetrace.InputError, match="`vmc` is HOST or HOST:PORT"):
        VmcSender(address, 1.8)


def test_a_failure_to_send_is_reported_and_not_raised(receiver):
    sender = VmcSender(address_of(receiver), 1.8)
    sender.close()
    sender.send(POSE, 0)
    assert sender.error.startswith("Poses could not be sent to 127.0.0.1:")


def test_a_live_session_sends_each_frame(receiver, walking_clip):
    with kinetrace.live(walking_clip, every_frame=True, end=0.3, vmc=address_of(receiver)) as session:
        frames = [(instant.motion, receive(receiver)[1]) for instant in session]
    motion, bones = frames[-1]
    turned = replace(motion, positions=motion.positions[..., [1, 0, 2]] * [-1, 1, 1])
    assert len(frames) > 5 and np.nanmax(limb_errors_deg(pose_avatar(bones).get, turned)) < 0.05
