"""Groups recordings into multi-camera trials when they lie as the cameras left them.

`rules` has the entry points, `group_across_folders` and `group_within_folder`. `names` and `dates` gather the evidence.
"""
