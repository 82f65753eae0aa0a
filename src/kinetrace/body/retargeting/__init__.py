"""Puts the armature's motion on another humanoid skeleton.

`retarget.retarget` takes a `humanoid.Humanoid` and returns a `node_motion.NodeMotion`, in which `foot_planting` keeps
the feet from sliding. `root_motion.root_trajectory` gives the motion of a root bone.
"""
