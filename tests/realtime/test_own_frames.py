import numpy as np
import pytest

import kinetrace
from kinetrace import InputError


def test_frames_given_one_by_one_match_an_iterable_and_the_offline_result(walking):
    with kinetrace.live(iter(walking), fps=30) as session:
        iterated = list(session)
    with kinetrace.live(None) as session:
        pushed = [session.update(image, index / 30) for index, image in enumerate(walking)]
        capture = session.capture(progress=None)
    assert [instant.frame.index for instant in iterated] == list(range(30)) and pushed[-1].dropped == 0
    np.testing.assert_array_equal(pushed[-1].motion.positions, iterated[-1].motion.positions)
    assert not pushed[-1].motion.positions.flags.writeable and len(repr(pushed[-1])) < 400
    live, offline = (
        each.people[0].keypoints["left_hip"][-10:] for each in (capture, kinetrace.capture(walking, fps=30))
    )
    assert np.abs(live - offline).mean() < 3


def test_a_refused_frame_does_not_end_the_session(walking):
    with kinetrace.live(None) as session:
        with pytest.raises(InputError, match="no frame yet"):
            session.capture()
        session.update(walking[0], 5.0)
        for image, time, message in [
            (walking[1], None, "`fps`"),
            (walking[1], 5.0, "`time`"),
            (walking[1][1:], 6, "`image`"),
        ]:
            with pytest.raises(InputError, match=message):
                session.update(image, time)
        assert session.update(walking[1], 5.03).frame.index == 1
    with pytest.raises(InputError, match="has ended"):
        session.update(walking[2], 5.1)


def test_an_instant_predicts_from_the_last_half_second(walking):
    with kinetrace.live(iter(walking), fps=30) as session:
        instants = list(session)
    whole = kinetrace.Motion.join([instant.motion for instant in instants if instant.motion])
    predicted = instants[-1].predict(0.1)
    assert len(instants[-1].recent) < 20 and predicted.times[0] == pytest.approx(29 / 30 + 0.1)
    np.testing.assert_allclose(predicted.positions, kinetrace.predict_motion(whole, 0.1).positions, atol=1e-6)
