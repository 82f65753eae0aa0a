"""Live input. `sources` reads cameras, streams and replayed videos, and `feed.FrameFeed` keeps their newest frame."""
