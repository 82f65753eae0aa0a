"""Writes lines, areas and text as SVG or PNG. Coordinates are pixels from the top left corner."""

import html
import io
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kinetrace.report.colours import SIDE_COLOURS

# These have the names and the light values of styles/theme.css.
_COLOURS = SIDE_COLOURS | {"text": (22, 26, 39), "muted": (95, 103, 124), "line": (225, 228, 236)}
_DASH_PX = 5.0
_PNG_SCALE, _SUPERSAMPLING = 3, 2  # A figure is laid out at 100 pixels an inch, so its PNG has 300.


@dataclass(frozen=True, eq=False)
class Stroke:
    """A line through (N, 2) points."""

    points: np.ndarray
    colour: str
    width: float = 1.0
    opacity: float = 1.0
    dashed: bool = False


@dataclass(frozen=True, eq=False)
class Area:
    """A polygon of (N, 2) points."""

    points: np.ndarray
    colour: str
    opacity: float


@dataclass(frozen=True)
class Caption:
    """Text whose baseline is at `y`. Pillow's own font has little beyond ASCII, ° and ±."""

    x: float
    y: float
    text: str
    size: float = 11
    colour: str = "muted"
    anchor: Literal["start", "middle", "end"] = "start"


@dataclass(frozen=True)
class Drawing:
    title: str
    width: int
    height: int
    shapes: list[Stroke | Area | Caption]


def to_svg(drawing: Drawing, in_page: bool = False) -> str:
    """In a page, it takes the theme's colours and the container's width. A file has its own, and a white background."""

    def paint(attribute: str, colour: str) -> str:
        fixed = "#{:02x}{:02x}{:02x}".format(*_COLOURS[colour])
        return f'style="{attribute}:var(--{colour})"' if in_page else f'{attribute}="{fixed}"'

    size = "" if in_page else f' width="{drawing.width}" height="{drawing.height}" font-family="Arial, sans-serif"'
    namespace = "" if in_page else ' xmlns="http://www.w3.org/2000/svg"'
    parts = [
        f'<svg{namespace} viewBox="0 0 {drawing.width} {drawing.height}"{size} role="img" stroke-linejoin="round" '
        f'aria-label="{html.escape(drawing.title)}">',
        *([] if in_page else ['<rect width="100%" height="100%" fill="#fff"/>']),
    ]
    for shape in drawing.shapes:
        if isinstance(shape, Caption):
            place = f'x="{shape.x:.1f}" y="{shape.y:.1f}" font-size="{shape.size}" text-anchor="{shape.anchor}"'
            parts.append(f"<text {place} {paint('fill', shape.colour)}>{html.escape(shape.text)}</text>")
            continue
        points = ("%.1f,%.1f " * len(shape.points) % tuple(shape.points.ravel().tolist())).rstrip()
        if isinstance(shape, Area):
            parts.append(f'<polygon points="{points}" {paint("fill", shape.colour)} opacity="{shape.opacity}"/>')
        else:
            dashes = f' stroke-dasharray="{_DASH_PX:g}"' * shape.dashed
            style = f'{paint("stroke", shape.colour)} stroke-width="{shape.width}" opacity="{shape.opacity}"{dashes}'
            parts.append(f'<polyline points="{points}" fill="none" {style}/>')
    return "\n".join([*parts, "</svg>\n"])


def to_png(drawing: Drawing) -> bytes:
    from PIL import Image, ImageDraw, ImageFont  # The pages do not need it.

    scale = _PNG_SCALE * _SUPERSAMPLING  # Pillow does not antialias lines.
    image = Image.new("RGB", (drawing.width * scale, drawing.height * scale), "white")
    pen = ImageDraw.Draw(image, "RGBA")
    for shape in drawing.shapes:
        if isinstance(shape, Caption):
            anchor = {"start": "ls", "middle": "ms", "end": "rs"}[shape.anchor]
            font = ImageFont.load_default(shape.size * scale)
            pen.text((shape.x * scale, shape.y * scale), shape.text, _COLOURS[shape.colour], font, anchor=anchor)
            continue
        colour = (*_COLOURS[shape.colour], round(255 * shape.opacity))
        if isinstance(shape, Area):
            pen.polygon((shape.points * scale).ravel().tolist(), colour)
            continue
        for points in _split_into_dashes(shape.points) if shape.dashed else [shape.points]:
            joint: Literal["curve"] | None = "curve" if shape.opacity == 1 else None
            pen.line((points * scale).ravel().tolist(), colour, round(shape.width * scale), joint)
    buffer = io.BytesIO()
    image.reduce(_SUPERSAMPLING).save(buffer, "PNG", dpi=(100 * _PNG_SCALE,) * 2)
    return buffer.getvalue()


def _split_into_dashes(points: np.ndarray) -> list[np.ndarray]:
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))
    spans = np.arange(0, along[-1], 2 * _DASH_PX)[:, None] + np.linspace(0, _DASH_PX, 3)
    return list(np.stack([np.interp(spans, along, axis) for axis in points.T], axis=-1))
