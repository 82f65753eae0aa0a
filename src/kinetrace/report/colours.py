"""The RGB colours that identify each person and each side of the body, on the pages and in the overlay video."""

# Based on Okabe and Ito's palette, which colour-blind viewers can tell apart.
_COLOURS = ((230, 159, 0), (86, 180, 233), (0, 200, 140), (240, 228, 66), (224, 121, 187), (240, 94, 0), (40, 130, 230))
SIDE_COLOURS = {"left": (22, 114, 220), "right": (217, 74, 34), "middle": (91, 87, 232)}  # as in styles/theme.css


def person_colour(person_id: int) -> tuple[int, int, int]:
    return _COLOURS[(person_id - 1) % len(_COLOURS)]
