"""The body model, on the joints of `core.skeleton.BODY`.

Each joint starts a segment that carries its children. With every rotation at identity, the body stands facing +X,
with its left towards +Y and its arms hanging.

- `joints`: degrees of freedom, joint limits and the rest pose.
- `shape`: proportions (`standard_offsets`, `estimate_offsets`, `estimate_stature`) and the centre of mass.
- `swing_twist`: `decompose_swing_twist`, and corrections to the twist of limbs.
"""
