"""Benchmarks of several cameras, calibration boards and IMUs."""
