"""The values and maths that every other package uses. It depends only on NumPy.

Values: `capture` (`CaptureData`, `Person`, `View`, `Recording`), `keypoints`, `motion`, `camera`, `sensors`, `parts`
(hands and face) and `skeleton` (the joint sets). Their class and field names define the format of `capture.npz`.

Maths: `geometry` (rotations and bounding boxes), `kinematics` (forward kinematics) and `time_series`.

Support: `errors`, `options`, `limits` (on input size), `files` (atomic writes and hashes), `extras` (optional
dependencies) and `custom_stages` (a user's detector, pose model or lifter).
"""
