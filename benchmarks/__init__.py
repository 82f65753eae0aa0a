"""kinetrace against MediaPipe, on one machine in one run. See docs/benchmarks.md."""
