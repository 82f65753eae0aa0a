"""The objects of an FBX file and the connections between them. Lengths are in centimetres, with Y up."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kinetrace.core.geometry import unwrapped_zxy_angles
from kinetrace.core.version import VERSION
from kinetrace.formats.animation.fbx_binary import (
    CREATION_TIME,
    FBX_VERSION,
    FILE_ID,
    FbxRecord,
    FbxValue,
    encode_records,
    records,
)

SCENE_ROOT = np.int64(0)
_TICKS_PER_SECOND = 46_186_158_000
_TIME_MODES = {
    120: 1,
    100: 2,
    60: 3,
    50: 4,
    48: 5,
    30: 6,
    30 / 1.001: 9,
    25: 10,
    24: 11,
    24 / 1.001: 13,
    60 / 1.001: 17,
}
_CUSTOM_TIME_MODE = 14
_LINEAR_KEY_FLAGS = 0x6104
_DEFAULT_TANGENTS = np.array([0, 0, 0x0D050D05, 0], np.int32).view(np.float32)  # two weights of a third, packed
# The axes in the order in which they are applied, with FBX's number for it. There is one for each middle axis.
ROTATION_ORDERS = {"xyz": 0, "xzy": 1, "yxz": 3}
_GIMBAL_LOCK_SINE = 0.8  # of the middle angle, below which the default order is kept
# The class in an object's name, where that is not its record's name.
_CLASSES = {"AnimationStack": "AnimStack", "AnimationLayer": "AnimLayer", "AnimationCurve": "AnimCurve"}
_CLASSES |= {"AnimationCurveNode": "AnimCurveNode"}
_LABELS = {"int": "Integer", "double": "Number", "KTime": "Time"}


def setting(name: str, kind: str, *values: FbxValue) -> FbxRecord:
    """An entry of `properties` that cannot be animated."""
    return FbxRecord("P", [name, kind, _LABELS.get(kind, ""), "", *values])


def animatable(name: str, kind: str, values: Sequence[float] | np.ndarray) -> FbxRecord:
    return FbxRecord("P", [name, kind, "", "A", *map(float, values)])


def properties(*entries: FbxRecord) -> FbxRecord:
    return FbxRecord("Properties70", (), list(entries))


def choose_rotation_order(rotations: np.ndarray) -> str:
    """The order that keeps (T, 3, 3) rotations away from gimbal lock, near which poses between keys would be wrong."""
    peaks = np.abs(rotations).max(axis=0)
    sines = {order: peaks["xyz".index(order[2]), "xyz".index(order[0])] for order in ROTATION_ORDERS}
    return min(sines, key=lambda order: max(sines[order], _GIMBAL_LOCK_SINE))


def euler_degrees(rotations: np.ndarray, order: str) -> np.ndarray:
    """(T, 3) continuous angles about X, Y and Z, which give (T, 3, 3) rotations when they are applied in this order."""
    first, middle, last = map("xyz".index, order)
    relabel, angles = np.eye(3)[[middle, first, last]], np.empty((len(rotations), 3))
    angles[:, [last, middle, first]] = unwrapped_zxy_angles(relabel @ rotations @ relabel.T) * np.linalg.det(relabel)
    return np.degrees(angles)


class FbxScene:
    """A file under construction, with one take of this name at `rate` frames per second."""

    def __init__(self, take: str, rate: float) -> None:
        self._objects: list[FbxRecord] = []
        self._connections: list[FbxRecord] = []
        self._take, self._rate, self._spans = take, rate, list[tuple[np.int64, np.int64]]()
        self._take_properties = properties()
        stack = self.add("AnimationStack", take, "", [self._take_properties])
        self._layer = self.add("AnimationLayer", "BaseLayer", "", [properties()], stack)

    def add(
        self, kind: str, name: str, subtype: str, children: list[FbxRecord], parent: np.int64 | None = None
    ) -> np.int64:
        """Adds an object, connects it to any `parent`, and returns its ID."""
        identifier = np.int64(1_000_000 + len(self._objects))
        object_class = "SubDeformer" if subtype == "Cluster" else _CLASSES.get(kind, kind)
        label = f"{name.replace(chr(0), '')}\0\x01{object_class}"
        self._objects.append(FbxRecord(kind, [identifier, label, subtype], children))
        if parent is not None:
            self.connect(identifier, parent)
        return identifier

    def connect(self, source: np.int64, target: np.int64, to_property: str | None = None) -> None:
        values: list[FbxValue] = ["OP", source, target, to_property] if to_property else ["OO", source, target]
        self._connections.append(FbxRecord("C", values))

    def animate(self, target: np.int64, name: str, times: np.ndarray, values: np.ndarray) -> None:
        """Keys a property with (T, 3) or (T, 1) values at (T,) seconds."""
        frames = times * self._rate  # times were stored with 32 bits, and keys should lie exactly on frames
        frames = np.where(np.isclose(frames, frames.round(), rtol=2e-7, atol=1e-3), frames.round(), frames)
        ticks = np.rint(frames / self._rate * _TICKS_PER_SECOND).astype(np.int64)
        self._spans.append((ticks[0], ticks[-1]))
        channels = [f"d|{axis}" for axis in ("XYZ" if values.shape[1] == 3 else [name])]
        defaults = (animatable(channel, "Number", [value]) for channel, value in zip(channels, values[0], strict=True))
        label = {"Lcl Translation": "T", "Lcl Rotation": "R"}.get(name, name)
        node = self.add("AnimationCurveNode", label, "", [properties(*defaults)], self._layer)
        self.connect(node, target, name)
        for channel, column in zip(channels, values.T, strict=True):
            keys = records(
                Default=float(column[0]),
                KeyVer=4008,
                KeyTime=ticks,
                KeyValueFloat=column.astype(np.float32),
                KeyAttrFlags=np.array([_LINEAR_KEY_FLAGS], np.int32),
                KeyAttrDataFloat=_DEFAULT_TANGENTS,
                KeyAttrRefCount=np.array([len(ticks)], np.int32),
            )
            self.connect(self.add("AnimationCurve", "", "", keys), node, channel)

    def to_bytes(self) -> bytes:
        span = min(first for first, _ in self._spans), max(last for _, last in self._spans)
        self._take_properties.children = [
            setting(clock + end, "KTime", ticks)
            for clock in ("Local", "Reference")
            for end, ticks in zip(("Start", "Stop"), span, strict=True)
        ]
        creator = f"kinetrace {VERSION}"
        stamp = records(Version=1000, Year=1970, Month=1, Day=1, Hour=10, Minute=0, Second=0, Millisecond=0)
        header = records(FBXHeaderVersion=1003, FBXVersion=FBX_VERSION, EncryptionType=0)
        header += [FbxRecord("CreationTimeStamp", (), stamp), *records(Creator=creator)]
        active = properties(setting("SourceObject", "object"), setting("ActiveAnimStackName", "KString", self._take))
        document = FbxRecord("Document", [np.int64(1), "Scene", "Scene"], [active, *records(RootNode=SCENE_ROOT)])
        counts = Counter(["GlobalSettings", *(item.name for item in self._objects)])
        definitions = [FbxRecord("ObjectType", [kind], records(Count=count)) for kind, count in counts.items()]
        take = [*records(FileName=f"{self._take}.tak"), FbxRecord("LocalTime", span), FbxRecord("ReferenceTime", span)]
        return encode_records(
            [
                FbxRecord("FBXHeaderExtension", (), header),
                *records(FileId=FILE_ID, CreationTime=CREATION_TIME, Creator=creator),
                FbxRecord("GlobalSettings", (), [*records(Version=1000), self._global_settings(span)]),
                FbxRecord("Documents", (), [*records(Count=1), document]),
                FbxRecord("References"),
                FbxRecord("Definitions", (), [*records(Version=100, Count=counts.total()), *definitions]),
                FbxRecord("Objects", (), self._objects),
                FbxRecord("Connections", (), self._connections),
                FbxRecord("Takes", (), [*records(Current=self._take), FbxRecord("Take", [self._take], take)]),
            ]
        )

    def _global_settings(self, span: tuple[np.int64, np.int64]) -> FbxRecord:
        axes = {"UpAxis": 1, "FrontAxis": 2, "CoordAxis": 0, "OriginalUpAxis": 1}
        modes = (mode for rate, mode in _TIME_MODES.items() if abs(rate / self._rate - 1) < 1e-5)
        return properties(
            *(setting(name, "int", axis) for name, axis in axes.items()),
            *(setting(f"{name}Sign", "int", 1) for name in axes),
            setting("UnitScaleFactor", "double", 1.0),
            setting("OriginalUnitScaleFactor", "double", 1.0),
            setting("TimeMode", "enum", next(modes, _CUSTOM_TIME_MODE)),
            setting("CustomFrameRate", "double", float(self._rate)),
            setting("TimeSpanStart", "KTime", span[0]),
            setting("TimeSpanStop", "KTime", span[1]),
        )
