"""Readers and writers for every file format, with one module for each format.

Entry points:
    readers.read: reads a keypoint or motion file of any supported format as a `Recording`.
    exports.write: writes a capture in any of the formats in `writers.WRITERS`.
    calibration.read_calibration: reads camera parameters and matches them to views.
    imu.read_sensors: reads IMU recordings.

Subpackages:
    capture: kinetrace's own files (capture.npz, the CSV tables and the overlay video).
    keypoints: 2D keypoints (COCO results, OpenPose and DeepLabCut).
    mocap: C3D, and the marker sets that C3D and TRC share.
    opensim: TRC, MOT and the Scale Tool setup.
    animation: BVH, ASF/AMC and glTF.
    scoring: target angles and score results.
"""
