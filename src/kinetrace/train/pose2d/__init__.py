"""Training 2D pose networks."""
