"""Analysis of 3D motion.

- `measures` finds repetitions, gait, jumps and falls.
- `kinematics` derives velocities, inclinations and other quantities, and filters and zeroes the angles.
- `clinical` pools the gait of several trials, and compares two sessions.
- `scoring` compares a performance with a reference or with target angles.
- `capture_summary` reduces a capture to the columns of a batch's `summary.csv`.

`targets/` holds the built-in files of target angles.
"""
