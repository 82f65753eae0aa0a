"""Benchmarks of networks other than the default ones, and of training."""
