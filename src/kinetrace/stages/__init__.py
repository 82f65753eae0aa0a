"""The pipeline's stages on their own. Each takes kinetrace's values, and returns them.

`detect` and `track` work on images. `lift` makes 3D joints from one view's keypoints, and `triangulate` from several
views'. `fit` makes a `Person` from either's result.
"""

from kinetrace.stages.from_images import detect, track
from kinetrace.stages.from_keypoints import fit, lift, triangulate

__all__ = ["detect", "fit", "lift", "track", "triangulate"]
