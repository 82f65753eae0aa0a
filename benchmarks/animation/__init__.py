"""Retargeting onto characters of other proportions."""
