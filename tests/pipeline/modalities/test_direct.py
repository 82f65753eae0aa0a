import numpy as np
import pytest

import kinetrace
from kinetrace.core.capture import Edit, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.metrics.errors3d import aligned_joint_errors
from kinetrace.lift import lifter
from kinetrace.pose2d.blazepose import second_pass


@pytest.fixture(scope="module")
def direct(walking_clip):
    return kinetrace.capture(walking_clip, lifter="direct", people=1)


def limbs(capture):
    return capture.people[0].motion.positions[:, BODY.indices(LIMB_JOINTS)]


def test_blazeposes_own_3d_agrees_with_the_lifter_which_never_runs_it(direct, walking_clip, monkeypatch):
    monkeypatch.delattr(second_pass, "_load_network")
    lifted = kinetrace.capture(walking_clip, people=1)
    assert 0.01 < np.nanmean(aligned_joint_errors(limbs(direct), limbs(lifted))) < 0.07
    assert not any(name.endswith(".onnx") for name in direct.models)


def test_a_stored_capture_is_edited_with_the_same_3d(direct, tmp_path):
    direct.export(tmp_path, "csv")
    stored = kinetrace.load(tmp_path)
    assert type(stored.people[0].keypoints) is Keypoints
    edited = stored.edited(Edit("hide", 1, 3, 3, ("nose",)))
    assert np.nanmean(aligned_joint_errors(limbs(edited), limbs(direct))) < 0.01


def test_it_is_refused_where_there_are_no_images_of_one_view(direct, walking_clip):
    view = direct.views[0]
    recording = Recording(view.frames, view.times, (direct.people[0].keypoints,), size=view.camera.size)
    with pytest.raises(InputError, match="reads the images"):
        kinetrace.capture(recording, lifter="direct")
    with pytest.raises(InputError, match="one video or photo"):
        kinetrace.fuse([walking_clip, walking_clip], lifter="direct")


def test_an_edit_keeps_any_lifter_that_was_given_by_name(walking_clip, monkeypatch):
    monkeypatch.setattr(lifter, "find_weights", lambda path: path if path.is_file() else lifter.CAUSAL_WEIGHTS)
    capture = kinetrace.capture(walking_clip, lifter="transformer", people=1)
    assert capture.edited(Edit("hide", 1, 3, 3, ("nose",))).models == capture.models
