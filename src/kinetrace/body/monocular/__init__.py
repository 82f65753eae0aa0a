"""3D motion on a ground plane, from the 2D tracks of one camera.

`reconstruction.reconstruct` is the entry point and shows every step. It uses `trajectory` for the path of the pelvis
and `ground_plane` for the world frame. `slow_motion.slow_motion_factor` checks the frame rate against gravity.
"""
