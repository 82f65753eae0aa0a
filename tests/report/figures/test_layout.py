"""Charts as SVG and PNG."""

import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from support.movements import drop_joints, exercise_motion, frame_times, pulses
from support.page_data import capture_from_motions

from kinetrace.report.colours import SIDE_COLOURS
from kinetrace.report.figures import panels
from kinetrace.report.figures.drawing import Caption, Stroke, to_png, to_svg
from kinetrace.report.figures.layout import Chart, Curve, draw_chart, draw_figure


def lines_of(drawing, colour):
    return [shape.points for shape in drawing.shapes if isinstance(shape, Stroke) and shape.colour == colour]


def test_a_curve_lies_at_its_ticks_in_both_formats():
    drawing = draw_chart(
        Chart("a < b", "Time", [Curve(np.array([0, 4, 10]), np.array([0, 60.0, 20]), "left", width=3)])
    )
    ticks = {(shape.text, shape.anchor): shape for shape in drawing.shapes if isinstance(shape, Caption)}
    x, y = ticks["4", "middle"].x, ticks["60", "end"].y - 3.5
    svg = ElementTree.fromstring(to_svg(drawing))
    (line,) = (node for node in svg if node.get("stroke") == "#1672dc")
    assert line.get("points").split()[1] == f"{x:.1f},{y:.1f}" and "a < b" in [node.text for node in svg]
    image = Image.open(io.BytesIO(to_png(drawing)))
    assert image.getpixel((round(3 * x), round(3 * y))) == SIDE_COLOURS["left"]


def test_a_long_curve_is_thinned_without_losing_a_peak():
    y = np.zeros(200_000)
    y[123_456] = 50
    short, long = (
        lines_of(draw_chart(Chart("", "", [Curve(np.arange(len(values)), values, "left")])), "left")[0]
        for values in (np.array([0, 50.0, 0]), y)
    )
    assert len(long) < 700 and long[:, 1].min() == short[:, 1].min()


def test_a_line_breaks_where_the_person_is_unseen():
    times = frame_times(5)
    (person,) = capture_from_motions(
        drop_joints(exercise_motion(times, pulses(times, [(0, 5)])), first=2, last=3)
    ).people
    figure = panels.angle_figure(person)
    assert len(lines_of(draw_chart(figure.charts[0]), "right")) == 2
    assert "Joint angles of person 1" in to_svg(draw_figure(figure))
