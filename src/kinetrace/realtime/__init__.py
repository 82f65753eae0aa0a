"""Live capture from a camera, a stream or a playing file: one frame at a time, with no access to future frames.

The entry point is `session.live`, whose `Live` yields an `instant.Instant` for each frame. `sources` opens the input,
`pose_filter` smooths each pose, and `journal` saves the keypoints as they arrive. `scoring` counts repetitions and
scores against a `reference`, in the background process of `scoring_process`.
"""
