"""Validates a capture that was loaded from a file. Anyone can edit one with NumPy, and all later code trusts it."""

import functools
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.camera import Camera
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.motion import Motion, State
from kinetrace.core.parts.skeletons import FACE, HAND_ANGLE_NAMES, HANDS, HEAD_ANGLE_NAMES
from kinetrace.core.skeleton import BODY
from kinetrace.formats.frame_numbers import MAX_MAGNITUDE

# Other arrays may have any real dtype.
_ARRAY_KINDS = {"frames": "i", "states": "iu"}
_ARRAY_KINDS |= dict.fromkeys(("contacts", "sensed", "tracked", "is_keyframe", "edited"), "b")
_type_hints = functools.cache(get_type_hints)


def require_types(kind: type, values: dict[str, Any]) -> None:
    """Raises ValueError unless the values have the types that the dataclass declares for these fields."""
    for name, value in values.items():
        is_array = isinstance(value, np.ndarray)
        wrong_dtype = is_array and value.size and value.dtype.kind not in _ARRAY_KINDS.get(name, "fiu")
        if wrong_dtype or not _matches_type(value, _type_hints(kind)[name]):
            raise ValueError(f"a {kind.__name__} has the wrong type of {name}")


def require_valid(capture: CaptureData) -> None:
    """Raises ValueError for values that kinetrace never produces."""
    ids = [person.id for person in capture.people]
    _require(len(capture.views) > 0, "it has no view")
    _require(
        len(set(ids)) == len(ids) and all(id_ > 0 for id_ in ids), "its person IDs are not distinct positive numbers"
    )
    for view in capture.views:
        _require_valid_view(view)
    for person in capture.people:
        _require_valid_person(person)
        _require_valid_parts(person)


def _matches_type(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_matches_type(value, argument) for argument in arguments)
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    if origin is dict:
        return isinstance(value, dict) and all(_matches_type(item, arguments[1]) for item in value.values())
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        arguments = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return len(arguments) == len(value) and all(map(_matches_type, value, arguments))
    if hint in (int, float):
        return isinstance(value, int | hint) and (isinstance(value, float) or abs(value) < 2**63)
    return isinstance(value, hint) if isinstance(hint, type) else True


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _is_finite(*arrays: np.ndarray | float) -> bool:
    # `abs` overflows on the least integer, and `fabs` would make half-precision numbers of booleans.
    return all((np.fabs(array, dtype=float) < MAX_MAGNITUDE).all() for array in arrays)


def _is_finite_or_nan(array: np.ndarray) -> bool:
    return not (np.fabs(array) >= MAX_MAGNITUDE).any()


def _require_valid_view(view: View) -> None:
    _require(view.frames.ndim == view.times.ndim == 1, "a view's times are not one-dimensional")
    _require(_is_finite(view.frames, view.times, view.clock_offset), "a view's times are out of range")
    _require(view.rotation in (0, 90, 180, 270), "a view's rotation is not a right angle")
    if view.camera is not None:
        _require_valid_camera(view.camera)
    if (path := view.camera_path) is not None:
        valid = view.camera is not None and _is_finite(path.rotations, path.centres, path.zoom)
        _require(valid and (path.zoom > 0).all(), "a camera's path is out of range")
    if (context := view.fit_context) is not None:
        _require_valid_camera(context.camera)
        recording, background = context.recording, context.recording.background_motion
        valid = np.array_equal(recording.frames, view.frames) and np.array_equal(recording.times, view.times)
        if background is not None:
            valid &= background.from_keyframe.shape[1:] == (4,)
            valid &= all(
                array.shape[:1] == view.frames.shape and _is_finite(array) for array in vars(background).values()
            )
        _require(valid, "what a view was fitted from does not match its frames")


def _require_valid_camera(camera: Camera) -> None:
    _require(
        _is_finite(camera.matrix, camera.distortion, camera.rotation, camera.translation), "a camera is not finite"
    )
    _require(min(*camera.size, *camera.matrix.diagonal()) > 0, "a camera has no size or no focal length")


def _require_valid_person(person: Person) -> None:
    for rows in (*person.views, person.motion):
        _require(rows.times.ndim == 1 and _is_finite(rows.frames, rows.times), "a person's times are out of range")
    for keypoints in person.views:
        valid = _is_finite_or_nan(keypoints.points) and _is_finite(keypoints.confidence, keypoints.scores)
        _require(valid, "its keypoints or confidences are out of range")
    _require_valid_motion(person.motion)
    cuts = np.array(person.motion.cuts)
    _require(_is_finite(cuts) and (np.diff(cuts) > 0).all(), "the times of its cuts are out of range or order")
    if (angles := person.angles) is not None:
        consistent = angles.names == ANGLE_NAMES and len(angles.degrees) == len(person.motion.frames)
        _require(consistent and _is_finite_or_nan(angles.degrees), "its angles do not match its motion")
        if angles.sd is not None:
            known = angles.sd[~np.isnan(angles.degrees)]
            valid = _is_finite_or_nan(angles.sd) and _is_finite(known) and (known >= 0).all()
            _require(valid, "the standard deviations of its angles are out of range")


def _require_valid_parts(person: Person) -> None:
    for part, skeleton, names in ((person.hands, HANDS, HAND_ANGLE_NAMES), (person.face, FACE, HEAD_ANGLE_NAMES)):
        if part is None:
            continue
        valid = part.angles.names == names and len(part.views) == len(person.views)
        valid &= np.array_equal(part.times, person.motion.times) and person.motion.rotations is not None
        _require(valid and np.isin(part.states, list(State)).all(), "its hands or face do not match its motion")
        seen = (part.states != State.UNSEEN).repeat(len(names) // part.states.shape[1], axis=1)
        valid = _is_finite(part.angles.degrees[seen]) and bool(np.isnan(part.angles.degrees[~seen]).all())
        valid &= part.angles.sd is None or _is_finite(part.angles.sd[seen])
        for keypoints in part.views:
            valid &= keypoints.skeleton == skeleton and _is_finite(keypoints.times, keypoints.confidence)
            valid &= _is_finite_or_nan(keypoints.points) and _is_finite_or_nan(keypoints.shapes)
        _require(valid, "its hands or face are out of range")


def _require_valid_motion(motion: Motion) -> None:
    _require(motion.skeleton == BODY, "its motion has another skeleton")
    _require(np.isin(motion.states, list(State)).all(), "a joint has an unknown state")
    _require(_is_finite(motion.positions[motion.states != State.UNSEEN]), "an observed joint has no position")
    _require(_is_finite_or_nan(motion.positions), "its positions are out of range")
    fitted = [array for array in (motion.rotations, motion.offsets) if array is not None]
    _require(len(fitted) != 1 and _is_finite(*fitted), "its fitted skeleton is incomplete")
