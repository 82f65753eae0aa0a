"""Cameras from a printed board that they filmed."""
