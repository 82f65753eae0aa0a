"""Trains 2D pose networks, on labelled images or by distillation from another model.

The entry point is `training.train_pose2d`, configured by `recipe`. `dataset` loads `labels` and the pseudo-labels from
`distillation`, and `crops` samples augmented batches. `model` pairs an architecture from `networks` with an output
representation and loss from `supervision`.
"""
