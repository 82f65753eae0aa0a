"""Writes video. The entry points are `mp4.write_mp4`, and `browser.make_browser_video` for the report pages."""
