"""Lays out line charts: axes, ticks, curves and bands, and a grid of charts with a legend and a caption."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.core.time_series import true_runs
from kinetrace.report.figures.drawing import Area, Caption, Drawing, Stroke

CHART_SIZE = 330, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 12, 26, 36  # the margins around a chart's axes
_PADDING, _LINE_HEIGHT = 14, 15
_CHARACTER_WIDTH = 5.7  # on average, at the caption's size
_MIN_Y_SPAN = 10.0
_BAND_OPACITY = 0.16

_Shapes = Iterator[Stroke | Area | Caption]


@dataclass(frozen=True, eq=False)
class Curve:
    """A line and a band around it, at (N,) `x`. They break at NaN.

    Attributes:
        colour: a name in the theme.
        label: its entry in the legend.
        band: (N,) the band's half width.
        width: the line's; 0 draws only the band.
    """

    x: np.ndarray
    y: np.ndarray
    colour: str
    label: str = ""
    band: np.ndarray | None = None
    width: float = 1.8
    opacity: float = 1.0
    dashed: bool = False


@dataclass(frozen=True)
class Chart:
    """One pair of axes. `remark` stands opposite the title, and `events` are vertical lines at (x, colour)."""

    title: str
    x_label: str
    curves: list[Curve]
    remark: str = ""
    events: tuple[tuple[float, str], ...] = ()


@dataclass(frozen=True)
class Figure:
    title: str
    charts: list[Chart]
    caption: str
    columns: int = 3
    chart_size: tuple[int, int] = CHART_SIZE

    @property
    def legend(self) -> list[Curve]:
        return list({curve.label: curve for chart in self.charts for curve in chart.curves if curve.label}.values())


def draw_chart(chart: Chart, size: tuple[int, int] = CHART_SIZE) -> Drawing:
    return Drawing(chart.title, *size, list(_chart_shapes(chart, 0, 0, *size)))


def draw_figure(figure: Figure) -> Drawing:
    (chart_width, chart_height), columns = figure.chart_size, min(figure.columns, len(figure.charts))
    width, top = max(columns * chart_width, 2 * CHART_SIZE[0]) + 2 * _PADDING, _PADDING + 46
    shapes = [Caption(_PADDING, _PADDING + 14, figure.title, 16, "text"), *_legend_shapes(figure.legend, top - 10)]
    for index, chart in enumerate(figure.charts):
        row, column = divmod(index, columns)
        shapes += _chart_shapes(chart, _PADDING + column * chart_width, top + row * chart_height, *figure.chart_size)
    y = top + -(-len(figure.charts) // columns) * chart_height + 4
    for line in textwrap.wrap(figure.caption, int((width - 2 * _PADDING) / _CHARACTER_WIDTH)):
        y += _LINE_HEIGHT
        shapes.append(Caption(_PADDING, y, line))
    return Drawing(figure.title, width, y + _PADDING, shapes)


def _legend_shapes(curves: Sequence[Curve], y: float) -> _Shapes:
    x = float(_PADDING)
    for curve in curves:
        line = np.array([[x, y - 4], [x + 25, y - 4]])
        yield Stroke(line, curve.colour, curve.width or 10, 1 if curve.width else 2 * _BAND_OPACITY, curve.dashed)
        yield Caption(x + 31, y, curve.label, colour="text")
        x += 50 + _CHARACTER_WIDTH * len(curve.label)


def _chart_shapes(chart: Chart, x: float, y: float, width: int, height: int) -> _Shapes:
    left, right, top, bottom = x + _LEFT, x + width - _RIGHT, y + _TOP, y + height - _BOTTOM
    envelopes = [_envelope(curve) for curve in chart.curves]
    x_range = _finite_range([curve.x for curve in chart.curves], min_span=1e-3)
    low, high = _finite_range(envelopes, _MIN_Y_SPAN)
    y_range = low - 0.04 * (high - low), high + 0.04 * (high - low)

    def to_x(values: np.ndarray) -> np.ndarray:
        return np.interp(values, x_range, (left, right))

    def to_y(values: np.ndarray) -> np.ndarray:
        return np.interp(values, y_range, (bottom, top))

    yield Caption(left, y + 17, chart.title, 12.5, "text")
    yield Caption(right, y + 17, chart.remark, 10.5, anchor="end")
    yield Caption((left + right) / 2, bottom + 29, chart.x_label, 10.5, anchor="middle")
    ticks = _ticks(*y_range, (bottom - top) / 26)
    for tick, at in zip(ticks, to_y(ticks), strict=True):
        yield Stroke(np.array([[left, at], [right, at]]), "line" if tick else "muted", 1 if tick else 0.6)
        yield Caption(left - 6, at + 3.5, f"{tick:zg}", 10.5, anchor="end")
    ticks = _ticks(*x_range, (right - left) / 50)
    for tick, at in zip(ticks, to_x(ticks), strict=True):
        yield Stroke(np.array([[at, top], [at, bottom]]), "line", 0.6)
        yield Caption(at, bottom + 14, f"{tick:zg}", 10.5, anchor="middle")
    for curve, envelope in zip(chart.curves, envelopes, strict=True):
        for run in true_runs(np.isfinite(envelope[0])) if curve.band is not None else ():
            edges = [_thin(to_x(curve.x[run]), to_y(edge[run])) for edge in envelope]
            if len(edges[0]) > 1:
                yield Area(np.vstack([edges[0], edges[1][::-1]]), curve.colour, _BAND_OPACITY)
    for value, colour in chart.events:
        yield Stroke(np.column_stack([to_x(np.full(2, value)), [top, bottom]]), colour, 1, 0.7)
    for curve in (curve for curve in chart.curves if curve.width):
        for run in (run for run in true_runs(np.isfinite(curve.y)) if run.stop - run.start > 1):
            points = _thin(to_x(curve.x[run]), to_y(curve.y[run]))
            yield Stroke(points, curve.colour, curve.width, curve.opacity, curve.dashed)


def _envelope(curve: Curve) -> np.ndarray:
    """(2, N) the lower and upper edges of a curve's band, or the curve itself."""
    return curve.y + np.array([[-1], [1]]) * (0 if curve.band is None else np.nan_to_num(curve.band))


def _finite_range(arrays: Sequence[np.ndarray], min_span: float) -> tuple[float, float]:
    values = np.concatenate([array[np.isfinite(array)] for array in arrays])
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    padding = max(min_span - (high - low), 0) / 2
    return low - padding, high + padding


def _ticks(low: float, high: float, max_count: float) -> np.ndarray:
    """Multiples of 1, 2 or 5 times a power of ten."""
    rough = (high - low) / max_count
    step = next(step for step in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough)) if step >= rough)
    return np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step


def _thin(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(N, 2) points. Where many fall in one column of pixels, only the lowest and the highest are kept."""
    starts = np.flatnonzero(np.diff(np.floor(x), prepend=-1))
    if len(x) <= 2 * len(starts):
        return np.column_stack([x, y])
    extremes = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
    falling = np.append(y[starts[1:]], y[-1]) < y[starts]
    return np.column_stack([np.repeat(x[starts], 2), np.where(falling[:, None], extremes[:, ::-1], extremes).ravel()])
