"""The 2D tracker on real clips: `identity` measures IDF1, and `ablation` what each heuristic is worth."""
