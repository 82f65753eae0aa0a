"""The hands and the face. `skeletons` has their joints and their angles' names, and `values` what a capture holds."""
