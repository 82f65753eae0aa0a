"""The features that tell a lifter which model made a track, and how strong its perspective is."""

import numpy as np
import pytest

from kinetrace.lift.features import CONTEXT_COUNT, FEATURE_COUNT, INPUT_SKELETON, NO_CONTEXT, TrackContext, encode

POINTS = 100 * np.random.default_rng(0).normal(size=(30, len(INPUT_SKELETON), 2)) @ [1, 1j]
CONFIDENCE = np.ones(POINTS.shape)


def context_features(points, context, confidence=CONFIDENCE):
    return encode(points, confidence, context=context)[..., FEATURE_COUNT:]


def test_a_context_only_appends_features_and_an_empty_one_appends_zeros():
    features = encode(POINTS, CONFIDENCE, context=TrackContext(True, 4000))
    assert features.shape == (30, FEATURE_COUNT + CONTEXT_COUNT) and (features[:, FEATURE_COUNT] == 1).all()
    np.testing.assert_array_equal(features[:, :FEATURE_COUNT], encode(POINTS, CONFIDENCE))
    assert not context_features(POINTS, NO_CONTEXT).any()


def test_the_perspective_feature_is_the_persons_angular_size():
    def angular_size(points, focal):
        return context_features(points, TrackContext(False, focal))[:, 1]

    assert angular_size(3 * POINTS, 12000) == pytest.approx(angular_size(POINTS, 4000), rel=1e-5)
    assert angular_size(POINTS, 8000) == pytest.approx(angular_size(POINTS, 4000) / 2, rel=1e-5)
    assert (angular_size(POINTS, 4000) > 0).all() and (angular_size(POINTS, 1e-3) == 2).all()


def test_each_track_of_a_batch_has_its_own_context_and_an_empty_frame_has_none():
    confidence = CONFIDENCE * (np.arange(30) != 7)[:, None]
    both = TrackContext(np.array([True, False]), np.array([np.inf, 4000]))
    batch = context_features(np.stack([POINTS] * 2), both, np.stack([confidence] * 2))
    for features, context in zip(batch, zip(*both, strict=True), strict=True):
        np.testing.assert_allclose(features, context_features(POINTS, TrackContext(*context), confidence), rtol=1e-6)
    assert not batch[:, 7].any()
