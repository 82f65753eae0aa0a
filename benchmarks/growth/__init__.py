"""The suite `growth`: how the time and memory of every command grow with the size of its input."""
