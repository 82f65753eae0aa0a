"""Access to dataset files: `discovery` locates them, and `cdf`, `matlab` and `pickles` read untrusted ones safely."""
