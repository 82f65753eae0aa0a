"""The keypoints of hands and faces, in crops placed by the body's keypoints.

`tracking.track_parts` is the entry point. `networks` wraps Google's networks, `regions` says where to look, and
`flow` fills the frames between keyframes.
"""
