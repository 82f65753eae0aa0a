"""Puts the stages together, with one module for each job. The algorithms are in the packages below this one.

Jobs:
    single_view: `capture`, and `capture_view`, which shows the stages in order. Start here.
    multi_view: `fuse`.
    calibrate: `calibrate`.
    score: `score` and `recognise`.
    export: `export`.
    edit: merges people, and rescales a capture.

`options` declares the options of a capture, and `result` has `Capture` and `load`. The other modules read inputs and
load networks for the jobs. Caching and batching are in `kinetrace.batch`, which wraps this package.
"""
