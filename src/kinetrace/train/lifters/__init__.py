"""The networks that lift 2D joints to 3D, and what they are trained on."""
