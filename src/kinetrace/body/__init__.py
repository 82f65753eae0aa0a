"""Fit one rigid skeleton to what was seen; scale, floor, contacts, angles, mesh."""
