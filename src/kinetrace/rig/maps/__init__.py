"""Fuses cameras and IMUs in heatmap space, as GeoFuse (Zhang et al. 2020) and GeoFuse++ (2024) do.

The entry points are `methods.HeatmapMethod`, which refits a whole recording, and for a single frame `orn.Orn` and
`pictorial.Pictorial`, which take a `stack.Stack`. `frames` builds their input. `kernels` and `tree_kernels` are their
compiled loops.
"""
