"""Decodes video files with PyAV. The entry points are `video.Video` and `audio.read_audio`.

`container` opens, demuxes and decodes; `timestamps` turns timestamps into media times; `seeking` starts reading at a
given time; and `conversion` turns PyAV's frames into upright `Frame` objects.
"""
