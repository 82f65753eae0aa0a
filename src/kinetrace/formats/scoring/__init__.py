"""Files used in scoring: `targets_toml.read` reads target angles, and `score_files` writes a score as JSON and CSV."""
