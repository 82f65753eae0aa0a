"""Camera calibration: intrinsics and extrinsics, by bundle adjustment.

- `self_calibration.self_calibrate` uses a moving person as the calibration target.
- `viewpoints` finds views that were filmed from one spot, which cannot be calibrated.
- `board` uses a printed ChArUco board or checkerboard.
- `bundle_adjustment.bundle_adjust` is the optimiser that both share.
- `camera_assignment.assign_cameras` finds which camera of an existing calibration filmed each view.
"""
