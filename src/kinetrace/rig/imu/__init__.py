"""Calibrates body-worn IMUs against the cameras, with no calibration pose, and fuses them into the body fit.

The entry point is `fusion.fuse_sensors`. In reading order:

- `segments`: the orientation of each segment by the cameras, with its covariance.
- `time_alignment`: a first estimate of the clock offset and the heading.
- `assignment`: which segment each sensor is on.
- `calibration`: the clock, the drifting heading and the mountings, by Gauss-Newton.
- `slips`, `reliability`: sensors that slip on the limb, and each sensor's error over time.
- `association`: which person wears which sensors (`find_wearers`).
- `wearer`: one person's sensors as observations for the body fit.
- `out_of_view`: the frames in which no camera sees the wearer.

With no camera at all, the entry point is `standalone.reconstruct_from_sensors`, which uses `standing_calibration`.
"""
