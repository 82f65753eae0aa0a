"""Synchronisation: estimates the offset between each camera's clock and the first camera's.

The entry points are `audio.estimate_audio_offsets`, then `clocks.synchronise` and `clocks.apply_alignment`. The
thresholds are in `config.SyncConfig`.

Where audio gives no offset, the people's motion does. Each view's tracks are lifted to 3D (`lifted_tracks`) and
cross-correlated (`motion_correlation`). The peaks are verified and refined by their epipolar error (`epipolar`,
`pairwise`), and the pairs are combined over all views (`matching`). `drift` corrects a clock that runs at another
rate, and `camera_shift` trims a view whose camera moved.
"""
