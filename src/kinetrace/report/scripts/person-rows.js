// The timeline rows for one person: tracking quality, events and joint angle plots.

import { element, formatDegrees, themeColour } from "./dom.js";
import { FILLED, MEASURED } from "./motion.js";
import { fillBand, forEachColumn, marksRow, strokePolylines, toPolylines, withYAxis } from "./plots.js";

export function personRows({ motion, angles, lanes }, clock) {
  const plots = angles?.initial.map((_, slot) => angleRow(motion, angles, slot, clock)) ?? [];
  return [visibilityRow(motion), ...lanes.map(marksRow), ...plots];
}

/** Stacks the fractions of joints that are measured and filled. The remainder is unseen. */
function visibilityRow(motion) {
  function paint(context, width, height, _, timeline) {
    const [measured, filled] = [themeColour("measured"), themeColour("filled")];
    context.beginPath();
    context.roundRect(0, 0, width, height, 4);
    context.clip();
    context.fillStyle = themeColour("grid");
    context.fillRect(0, 0, width, height);
    forEachColumn(motion.times, timeline, width, (pixel, rows) => {
      const states = rows.flatMap((row) => motion.joints.map((_, joint) => motion.stateOf(row, joint)));
      for (const [minState, colour] of [
        [FILLED, filled],
        [MEASURED, measured],
      ]) {
        context.fillStyle = colour;
        context.fillRect(
          pixel,
          height,
          1,
          (-height * states.filter((state) => state >= minState).length) / states.length,
        );
      }
    });
  }
  return { kind: "lane", label: "Joints seen", paint };
}

function angleRow(motion, { degrees, sd, plots, initial }, slot, clock) {
  const columns = degrees.length / motion.times.length;
  const options = plots.map(({ label }, index) => element("option", { selected: index === initial[slot] }, label));
  const select = element("select", { ariaLabel: `Angle in plot ${slot + 1}` }, ...options);
  const values = element("p", { className: "values" });
  const isMeasured = (series, row) => series.joints.every((joint) => motion.stateOf(row, joint) === MEASURED);
  let parentTimeline = null;
  select.addEventListener("change", () => {
    initial[slot] = select.selectedIndex;
    parentTimeline?.repaint();
  });

  function paint(context, width, height, x, timeline) {
    parentTimeline = timeline;
    const allSeries = plots[initial[slot]].series;
    const [min, max] = [
      Math.min(...allSeries.map((series) => series.min - (series.min_sd ?? 0))),
      Math.max(...allSeries.map((series) => series.max + (series.max_sd ?? 0))),
    ];
    withYAxis(context, width, height, { min, max, inDegrees: plots[initial[slot]].decimals === null }, (y) => {
      for (const series of allSeries) {
        const polylines = toPolylines(motion.times, (row) => degrees[row * columns + series.column], timeline, x, y);
        const halfWidth = (row) => y(0) - y(sd[row * columns + series.column]);
        if (sd) fillBand(context, polylines, themeColour(series.side), halfWidth);
        strokePolylines(context, polylines, themeColour(series.side), (row) => isMeasured(series, row));
      }
    });
  }

  function update() {
    const row = motion.rowAt(clock.time, clock.period / 4);
    const readings = plots[initial[slot]].series.map((series) => {
      const value = row < 0 ? NaN : degrees[row * columns + series.column];
      const letter = element("small", {}, { left: "L", right: "R" }[series.side] ?? "");
      const title = Number.isNaN(value) ? "Unseen" : isMeasured(series, row) ? "Measured" : "Filled";
      const error = sd?.[row * columns + series.column] && !Number.isNaN(value) ? `±${Math.round(sd[row * columns + series.column])}` : "";
      const { decimals } = plots[initial[slot]];
      const text = decimals === null || Number.isNaN(value) ? formatDegrees(value) : value.toFixed(decimals);
      const reading = [letter, text.replace("-", "−"), element("small", { className: "sd" }, error)];
      return element("span", { className: series.side, title }, ...reading);
    });
    values.classList.toggle("long", plots[initial[slot]].decimals !== null);
    values.replaceChildren(...readings);
  }
  return { kind: "plot", label: [select, values], paint, update };
}
