"""Find people, estimate their keypoints, and follow them through time."""
