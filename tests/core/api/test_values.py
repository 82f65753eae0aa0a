import dataclasses
import json
import pickle
import subprocess
import sys
from collections.abc import Mapping

import numpy as np
import pytest
from support.result_types import held_types

import kinetrace
from kinetrace.core.api.values import freeze
from kinetrace.core.capture import CaptureData


def walk(value):
    yield value
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from walk(item)


@pytest.fixture(scope="module")
def results(sample_capture, tmp_path_factory):
    sample_capture.export(folder := tmp_path_factory.mktemp("stored"), [], progress=None)
    walker = sample_capture.people[1]
    derived = kinetrace.measure(walker), kinetrace.derive_kinematics(walker), kinetrace.score(walker, walker)
    return [sample_capture, kinetrace.load(folder), *derived, kinetrace.analyse_gait(walker)]


def test_nothing_in_a_result_can_be_changed_in_place(results):
    arrays = [item for item in walk(results) if isinstance(item, np.ndarray)]
    assert len(arrays) > 100 and not any(array.flags.writeable for array in arrays)
    with pytest.raises(ValueError, match="read-only"):
        results[0].people[0].angles["left_knee_flexion"][0] = 0
    with pytest.raises(TypeError, match="read-only"):
        results[0].settings["height"] = 2


def test_frozen_dictionaries_still_pickle_and_convert(sample_capture):
    settings = sample_capture.settings
    assert pickle.loads(pickle.dumps(sample_capture)).settings == json.loads(json.dumps(settings)) == dict(settings)


def test_the_callers_own_array_stays_writable():
    positions = np.zeros((2, 3))
    motion = kinetrace.Motion.from_joints({"pelvis": positions}, frames := np.arange(2), np.arange(2.0))
    assert not freeze(motion).frames.flags.writeable and frames.flags.writeable


def test_everything_in_a_result_prints_briefly(results):
    lengths = {type(item).__name__: len(repr(item)) for item in walk(results) if dataclasses.is_dataclass(item)}
    assert {name: length for name, length in lengths.items() if length > 1000} == {}
    assert lengths["Capture"] < 100 and "2 people" in repr(results[0])


def test_every_type_that_a_result_holds_is_exported():
    exported = [getattr(kinetrace, name) for name in kinetrace.__all__]
    assert [kind for kind in held_types() - {CaptureData} if kind not in exported] == []


def test_angles_are_a_mapping_with_times_also_after_loading(results):
    for person in (results[0].people[0], results[1].people[0]):
        angles = person.angles
        assert isinstance(angles, Mapping) and "left_knee_flexion" in angles and "knee" not in angles
        assert list(angles) == list(angles.names) and angles.get("knee") is None and angles in {angles}
        np.testing.assert_array_equal(np.column_stack(list(angles.values())), angles.degrees)
        np.testing.assert_array_equal(angles.times, person.motion.times)


def test_joints_are_found_by_name(sample_capture):
    person = sample_capture.people[0]
    np.testing.assert_array_equal(person.keypoints["left_knee"], person.keypoints.points[:, 25])
    np.testing.assert_array_equal(person.motion["pelvis"], person.motion.positions[:, 0])
    assert "left_knee" in person.motion and "nose" not in person.motion
    with pytest.raises(KeyError, match="Did you mean 'left_knee'"):
        person.motion["left knee"]


def test_no_optional_library_is_imported_until_it_is_used():
    script = "import sys, kinetrace; [getattr(kinetrace, name) for name in kinetrace.__all__]; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "kinetrace.stages" in modules and not {"pandas", "xarray", "matplotlib", "h5py", "numba"} & set(modules)
