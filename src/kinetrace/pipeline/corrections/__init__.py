"""A user's corrections of a finished capture, which need no tracking.

`tracks.EditedTracks` applies edits to the 2D keypoints, `table` finds the edits in an edited `keypoints2d.csv`, and
`refit.apply_edits` fits the bodies again. `job.edit` is the command.
"""
