"""Frozen values, geometry and errors. Needs numpy only."""
