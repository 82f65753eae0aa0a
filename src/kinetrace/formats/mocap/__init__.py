"""Marker-based motion capture: the C3D format (`c3d.read`, `c3d.write`) and the marker handling that TRC shares.

For reading, `marker_files.recording_from_markers` maps labels to anatomical landmarks (`marker_names`) and estimates
joint centres from them (`joint_centres`). For writing, `virtual_markers` places markers on a fitted body.

`amass` and `kinect` read the skeletons of those two systems.
"""
