"""Camera calibration from videos or photos of a printed ChArUco board or checkerboard.

`spec.BoardSpec.parse` reads the user's description, `detection.identify_board` finds the exact pattern, and
`detection.track_board` gives each camera's `track.BoardTrack`. `solve.calibrate_cameras` then estimates each camera's
`intrinsics`, joins the cameras in `stereo` pairs, and refines them all in one bundle `adjustment`.
"""
