"""Small networks, tasks and datasets that train in seconds."""
