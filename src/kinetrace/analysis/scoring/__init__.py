"""Scores an attempt by the angles between its bones and a reference's.

The entry points are `comparison.compare`, `target_angles.compare_with_targets` and `matching.rank_references`.
A comparison passes through these modules in order:

1. `bones` converts each motion to unit bone directions.
2. `routine` trims standing and walking from the ends of the reference.
3. `matching` and `alignment` align the two in time, using `dtw` and `similarity`.
4. `pairing` pairs their frames, and `coverage` finds how much of the reference was performed.
5. Under the default rubric, `movement` gives each bone marks in each frame, and picks the best alignment.
6. `aggregation`, `feedback` and `notes` turn the deviations and marks into the values in `results`.

`performers` selects the people to compare when a video shows several.
"""
