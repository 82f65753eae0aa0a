"""Evaluation of models and saved results on labelled datasets.

The entry points are `runner2d.evaluate_2d`, `runner3d.evaluate_3d` and `imu_ablation.run_ablation`. `sets2d` and
`sets3d` read the datasets, with the help of `files`. `metrics` scores predictions against them, and `simulation`
generates synthetic keypoints and IMU data from known motion.
"""
