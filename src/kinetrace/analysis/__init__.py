"""Scores, repetitions, gait, jumps and falls."""
