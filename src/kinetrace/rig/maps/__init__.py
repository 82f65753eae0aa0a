"""Cameras and IMUs fused in heatmaps: GeoFuse (Zhang et al. 2020) and GeoFuse++ (2024)."""
