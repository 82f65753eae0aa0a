"""Results over several trials of one person.

- `gait_analysis` pools gait cycles into mean curves and spatiotemporal parameters; `normal_gait` is their reference.
- `changes` compares two sets of trials, and tells which differences exceed the error.
"""
