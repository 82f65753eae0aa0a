"""Metrics, and readers of data sets: `sets2d` of labelled pictures, and `sets3d` of motion seen by cameras."""
