"""Seeded synthetic observations of known motion, for the IMU ablation and for training lifters.

`virtual_cameras` simulates 2D keypoints, `keypoint_noise` degrades them, `virtual_imus` simulates sensors, and
`imu_scenes` combines all three.
"""
