"""Skeletal animation files: `bvh` (read and write), `amc` with `asf` (read), and `glb`, `fbx` and `scene` (write).

The readers pose a `joint_tree.JointTree`, which `tree_motion.recording_from_trees` maps to our skeleton by its
`bone_names`. The writers start from `clips.build_clips`. `figures` assembles a `gltf_document` from the clips, with a
mannequin or a user's `character`, and `fbx` converts that document.
"""
