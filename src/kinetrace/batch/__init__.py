"""Runs the pipeline on files and folders, with checkpoints, caching, worker processes and a summary.

The entry point is `runner.run`, which is `kinetrace.run`. In the order of a run:
    discovery, trials, grouping: find the recordings, or the multi-camera trials, and choose their output folders.
    cache_keys, manifests: tell whether an earlier result is still current.
    executors, workers, scheduler: share the work among processes, on this machine or on a Dask cluster.
    tasks, checkpoints: call the pipeline for one input, and let it resume after an interruption.
    outcome, summary: report on each input, and write `summary.csv` and `index.html`.
"""
