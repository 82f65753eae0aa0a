"""2D pose estimation and tracking: from frames to each person's keypoints.

Entry points:
    estimation.estimate_keypoints: a video or photo in, a `Recording` out. Start reading here.
    loader.load_backend: loads the networks that the options name, or the defaults of `presets.PRESETS`.
    tracking.online.OnlineTracker: one person in live video.
    guided.reestimate_keypoints: a second pass in ROIs predicted from other cameras.

`interfaces` defines `Detector`, `PoseEstimator` and `Tracker`, and a `backend.PoseBackend` combines them. The
backends are in `blazepose` and `families`. Every threshold is a field of `config.PoseConfig`.
"""
