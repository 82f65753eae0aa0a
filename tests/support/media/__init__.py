"""Generated videos, and a fake network camera."""
