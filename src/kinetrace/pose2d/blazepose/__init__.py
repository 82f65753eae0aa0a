"""Google's BlazePose, the default backend.

Entry point: `backend.BlazePoseBackend`. `networks` runs the detector and the landmark network, and `search` finds
people with them, in tiles of the image or in another detector's bounding boxes.
"""
