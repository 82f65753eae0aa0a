"""Trains lifters: networks that estimate 3D joints from 2D keypoints.

The entry points are `training.train_lifter` and `adaptation.adapt_lifter`, configured by `recipe`. `networks` has the
architectures and `tasks` has the losses. Batches come from a 3D dataset (`windows`), or from motion capture
(`motion_sampler`) seen through a simulated 2D model (`keypoint_simulator`, `single_frames`). `cmu_dataset`
converts that motion capture from CMU's files.
"""
