"""Finds repetitions, gait, jumps and falls in one person's 3D motion.

The entry points are `measure.measure`, which returns `results.Measures`, and `repetitions.find_repetitions`.

A motion is first split at long gaps and evenly resampled (`intervals`). `gait`, `jumps` and `falls` each analyse one
interval. Repetitions are found in three stages: `pose_features`, `cycles` and `sets`; `lone_repetitions` finds a
single one. `repetition_details` and `gait_cycles` then measure the joint angles between these events.
"""
