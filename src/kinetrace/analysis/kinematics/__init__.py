"""Quantities that are derived frame by frame from one person's motion.

The entry point is `derive.derive_kinematics`, which collects `velocities`, `segments` and `image_angles`. `filtering`
low-pass filters a person's motion, and `zeroing` subtracts the angles of a standing trial.
"""
