import numpy as np
import pytest
from support.hands import observe, segment_of, standing_person, true_face, view_of

from kinetrace.body.parts.head import attach_face
from kinetrace.body.parts.signals import PartFitConfig


def measure(body, *pose, rows=slice(None)):
    return attach_face(body, [observe(true_face(body, *pose), rows=rows)], [view_of()], PartFitConfig())


@pytest.mark.parametrize("seed", range(5))
def test_the_heads_rotation_is_recovered_and_moves_no_joint(seed):
    rng = np.random.default_rng(seed)
    body, pose = standing_person(heading_deg=rng.uniform(-180, 180)), rng.uniform(-1, 1, 3) * (70, 30, 40)
    person = measure(body, *pose)
    assert person.face.angles.degrees[7] == pytest.approx(pose[::-1], abs=1)
    assert person.angles["neck_rotation"] == pytest.approx(pose[0], abs=1)
    np.testing.assert_allclose(*(segment_of(one, "neck").apply([0, 0, 1]) for one in (person, body)), atol=1e-9)


def test_the_signs_are_those_of_the_neck():
    def axes(*pose):
        return segment_of(measure(standing_person(heading_deg=0), *pose), "head").as_matrix().T

    assert axes(30, 0, 0)[0, 1] > 0.4  # the nose is to the left
    assert axes(0, 30, 0)[2, 1] < -0.4  # the crown is to the right
    assert axes(0, 0, 30)[0, 2] < -0.4  # the nose is down


def test_a_face_that_is_not_found_or_looks_backwards_is_unseen():
    body = standing_person()
    for person in (measure(body, 20, rows=slice(0)), measure(body, 170)):
        assert not person.face.states.any() and np.isnan(person.face.angles.degrees).all()
        assert np.isnan(person.angles["neck_rotation"]).all()
        np.testing.assert_array_equal(person.motion.rotations, body.motion.rotations)
