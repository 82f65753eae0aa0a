"""Frames in, video out."""
