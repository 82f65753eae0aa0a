"""Accuracy metrics for 2D keypoints, bounding boxes, tracking and 3D poses.

`scoring2d.score_2d` and `scoring3d.PoseScorer3D` compute every metric that a dataset allows. `errors2d` and `errors3d`
hold the basic error functions on plain arrays.
"""
