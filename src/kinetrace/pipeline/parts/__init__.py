"""The options `hands` and `face`. `adding.add_parts` is the step of a capture, and `carrying` that of an edit."""
