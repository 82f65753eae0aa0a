"""Sends a live session's bone rotations to a VMC receiver: the Virtual Motion Capture protocol, in OSC over UDP.

Each bone's transform is relative to its parent, in Unity's left-handed axes and under Unity's name for the bone.
"""

import socket
from collections.abc import Iterator
from urllib.parse import urlsplit

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from kinetrace.body.ik.initial_pose import rotations_from_positions
from kinetrace.body.model.shape import SOLE_HEIGHT_M, standard_offsets
from kinetrace.body.retargeting.node_motion import NodeMotion
from kinetrace.body.retargeting.retarget import armature_humanoid, armature_motion, retarget
from kinetrace.body.skinning.armature import TPose, bone_rotations
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import quaternion_from_rotation
from kinetrace.core.motion import Motion
from kinetrace.formats.animation.character import UNITY_NAMES, Character

DEFAULT_PORT = 39539  # the protocol's usual one for a receiver that draws the avatar
_MESSAGES_PER_PACKET = 14  # which fit into one Ethernet frame
_LOADED, _CALIBRATED, _NORMAL_MODE = 1, 3, 0
# In a live session the camera looks along +Y. This makes someone who faces it face +X, as the body does at rest.
_FACE_THE_CAMERA = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
# The axis that is reversed when Unity loads an avatar.
_MIRROR, _VRM0_MIRROR = np.array([-1.0, 1, 1]), np.array([1.0, 1, -1])

_Message = tuple[str, list[str | int | float]]


class VmcSender:
    """Sends poses to `HOST` or `HOST:PORT`.

    Receivers apply the bones' positions as well as their rotations. With a `character`, both are that avatar's own.
    Without one, they are those of a person of this `height` in metres.

    Attributes:
        error: why the last pose could not be sent, if it could not.
    """

    def __init__(self, address: str, height: float, character: Character | None = None) -> None:
        self._offsets, self._address, self.error = standard_offsets(height), address, ""
        self._source = armature_humanoid(TPose.from_offsets(self._offsets))
        self._avatar = character.humanoid if character else self._source
        self._mirror = _VRM0_MIRROR if character and character.is_vrm0 else _MIRROR
        family, self._destination = _resolve(address)
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)  # a slow network drops a pose, and does not delay the next

    def close(self) -> None:
        self._socket.close()

    def send(self, motion: Motion | None, time: float) -> None:
        """Takes one row of live motion. With nobody in view it reports that, and the avatar keeps its last pose."""
        messages: list[_Message] = [
            ("/VMC/Ext/OK", [_LOADED, _CALIBRATED, _NORMAL_MODE, int(motion is not None)]),
            ("/VMC/Ext/T", [float(time)]),
        ]
        if motion is not None:
            messages += [("/VMC/Ext/Root/Pos", ["root", 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]), *self._bones(motion)]
        try:
            for first in range(0, len(messages), _MESSAGES_PER_PACKET):
                bundle = OscBundleBuilder(IMMEDIATELY)
                for address, values in messages[first : first + _MESSAGES_PER_PACKET]:
                    bundle.add_content(build_msg(address, values))
                self._socket.sendto(bundle.build().dgram, self._destination)
        except OSError as error:
            self.error = f"Poses could not be sent to {self._address} ({error.strerror}). Tracking goes on."
        else:
            self.error = ""

    def _bones(self, motion: Motion) -> Iterator[_Message]:
        segments = rotations_from_positions(motion.positions @ _FACE_THE_CAMERA.T, self._offsets)
        turns = armature_motion(self._source, np.zeros((1, 3)), bone_rotations(segments))
        # The lowest sole is put on the floor, also when the legs are out of view and take a resting pose.
        turns.positions[0][:, 1] = SOLE_HEIGHT_M - self._source.locate_soles(turns)[..., 1].min()
        avatar, posed = self._avatar, retarget(self._avatar, self._source, turns, motion.times, None)
        # Back to the way that the avatar faces in its own file.
        posed = NodeMotion(
            {node: avatar.axes @ rotations for node, rotations in posed.rotations.items()},
            {node: positions @ avatar.axes.T for node, positions in posed.positions.items()},
        )
        nodes = {
            UNITY_NAMES[bone]: n for bone, n in avatar.bones.items() if bone in UNITY_NAMES and n in posed.rotations
        }
        rotations = np.concatenate([posed.local_rotations(avatar.tree, node) for node in nodes.values()])
        quaternions = np.roll(quaternion_from_rotation(rotations * np.outer(self._mirror, self._mirror)), -1, axis=1)
        for (name, node), quaternion in zip(nodes.items(), quaternions.tolist(), strict=True):
            position = posed.local_translations(avatar.tree, node)[0] * self._mirror
            yield "/VMC/Ext/Bone/Pos", [name, *position.tolist(), *quaternion]


def _resolve(address: str) -> tuple[socket.AddressFamily, tuple]:
    """IPv4 is preferred, because most receivers listen only there and `localhost` has both kinds of address."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, DEFAULT_PORT if parts.port is None else parts.port
        if not (host and port) or parts.netloc != address or "@" in address or host.isdecimal():
            raise ValueError(address)
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    except ValueError as error:
        raise InputError(f"`vmc` is HOST or HOST:PORT, such as 127.0.0.1:{DEFAULT_PORT}; got {address!r}.") from error
    except OSError as error:
        raise InputError(f"`vmc`: the host {host} was not found ({error.strerror}). Check its name.") from error
    family, *_, destination = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, destination
