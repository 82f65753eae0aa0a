"""Multi-view geometry: from the 2D tracks of several fixed cameras to people in 3D.

The stages, in the order in which `pipeline.multi_view.fuse_views` runs them:

- `sync` estimates each camera's clock offset.
- `calibration` estimates intrinsics and extrinsics, from a moving person or from a printed board.
- `reconstruction.reconstruct` associates people across views and time (`association`) and triangulates their keypoints
  (`triangulation`, `person`).
- `world.estimate_world` finds the scale, the up direction and the floor.
- `bodies.seen_of` fits the body model to a triangulated person, after moving the keypoints onto the joint centres
  (`joint_centres`), and with a prior from the lifter where depth is weakly constrained (`pose_prior`).
- `imu` fuses inertial sensors with that fit, and `maps` fuses heatmaps across views.

Each camera's input is a `view.CameraView`. In array shapes, C counts cameras, J joints and T frames.
"""
