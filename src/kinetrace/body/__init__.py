"""Fits a rigid skeleton to observations of a person, and derives joint angles and a skinned mesh from it.

- `model`: the skeleton's degrees of freedom, joint limits and proportions.
- `ik`: inverse kinematics. `ik.fit.fit_body` is the fit that every kind of input ends in.
- `monocular`: the one-camera path. `monocular.reconstruction.reconstruct` turns 2D tracks into motions.
- `angles`: `joint_angles` gives the angles of a fitted motion.
- `uncertainty`: `angle_sd` gives their standard deviations, and `camera_advice` says when another viewpoint is better.
- `people`: `assemble_person` makes a `Person` from a fitted motion; `select_tracks` chooses whom to keep.
- `resampling`: `resample_motion` changes the frame rate of a fitted motion.
- `skinning`: the armature and the meshes of the animation exports.
"""
