"""Dataset readers and metrics that only the benchmarks and tests use."""
