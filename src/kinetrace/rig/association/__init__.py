"""Association: decides which 2D detections show the same person, across views and over time.

`rig.reconstruction.reconstruct` runs the steps, and the thresholds are in `config.AssociationConfig`:

1. `detections.collect_detections` turns every 2D pose into rays at the reference view's frame times.
2. `cross_view.group_detections` groups the detections of one frame into people.
3. `tracking.track_people` tracks those people in 3D, and re-identifies them after an absence.
4. `reprojection` rejects ghost people and badly calibrated cameras by their reprojection errors.
"""
