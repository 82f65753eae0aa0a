"""Reads frames from videos, images, cameras and streams, and writes video.

`source.open_source` opens a video or images, and yields `frame.Frame` objects. `chunks` splits a long source for
parallel and resumable processing. The subpackages are `decode` (video files), `metadata` (focal length and dates),
`live` (cameras and streams) and `encode` (MP4 output).

Two clocks are used throughout. Media time is seconds in a player, from the first frame. Real time is seconds in the
filmed scene, which differs from media time for slow motion.
"""
