"""OpenSim's files, for Pose2Sim's model.

`trc` reads and writes marker trajectories, `mot` writes joint coordinates, and `scale_setup` writes the Scale Tool's
setup file.
"""
