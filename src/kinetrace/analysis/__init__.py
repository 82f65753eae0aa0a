"""Analysis of 3D motion.

- `measures` finds repetitions, gait, jumps and falls.
- `scoring` compares a performance with a reference or with target angles.
- `capture_summary` reduces a capture to the columns of a batch's `summary.csv`.

`targets/` holds the built-in files of target angles.
"""
