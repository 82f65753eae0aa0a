"""Lifts a 2D keypoint track to 3D poses about the pelvis.

The entry points are `swaps.correct_swaps` and `outliers.replace_outliers`, which clean a track, `lifter.Lifter` for
whole tracks, and `lifter.CausalLifter` for live video. `preprocessing` and `features` prepare the network's input,
`backends` runs the network, and `spec` describes it. `h36m_adapter` supports lifters of the published Human3.6M layout.
"""
