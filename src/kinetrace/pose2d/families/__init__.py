"""Networks that a user brings: a module for each family, listed in `table`."""
