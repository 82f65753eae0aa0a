"""The armature and the skinned meshes that the animation formats export.

`armature` has the bones (`ARMATURE`, `TPose`, `bone_rotations`). `mannequin.build_mannequin` and
`mesh.build_human_mesh` each give a `TPose` its `SkinnedMesh` objects; only the latter needs PyTorch.
"""
