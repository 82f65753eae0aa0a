"""Find, fetch and verify weights and samples; run a network."""
