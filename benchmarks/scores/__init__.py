"""Suites on scores: matching and recognition, and grading."""
