"""Skeletal animation files: `bvh` (read and write), `amc` with `asf` (read), and `glb` and `glb_mesh` (write).

The readers pose a `joint_tree.JointTree`, which `tree_motion.recording_from_trees` maps to our skeleton by its
`bone_names`. The writers start from `clips.build_clips`.
"""
