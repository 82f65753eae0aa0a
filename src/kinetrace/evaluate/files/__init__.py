"""Access to dataset files: `discovery` locates them, and `cdf` and `matlab` read untrusted ones safely."""
