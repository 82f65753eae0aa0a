"""The keypoints of hands and faces, in crops placed by the body's keypoints.

`tracking.track_parts` is the entry point. `networks` wraps Google's networks, and `regions` says where to look.
"""
