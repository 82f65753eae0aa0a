"""Helpers for the wording of messages."""


def plural(count: int, singular: str, irregular: str | None = None) -> str:
    """A count with its noun: "1 swap", "3 swaps"; or "2 people" for `plural(2, "person", "people")`."""
    return f"{count} {singular if count == 1 else irregular or singular + 's'}"
