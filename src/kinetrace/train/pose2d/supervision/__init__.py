"""What a network's maps are to mean: a module for each kind, listed in `model`."""
