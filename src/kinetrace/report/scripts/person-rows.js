// The rows of the timeline for one person.

import { FILLED, MEASURED } from "./body.js";
import { degreesText, element, themeColour } from "./dom.js";
import { forEachColumn, marksRow } from "./lanes.js";
import { runsOf, strokeRuns, withLevels } from "./plots.js";

export function personRows({ body, angles, lanes }, clock) {
  const plots = angles?.first.map((_, place) => angleRow(body, angles, place, clock)) ?? [];
  return [seenRow(body), ...lanes.map(marksRow), ...plots];
}

/** The shares of joints that are measured and filled. What is left empty is unseen. */
function seenRow(body) {
  function paint(context, width, height, _, timeline) {
    const [measured, filled] = [themeColour("measured"), themeColour("filled")];
    context.beginPath();
    context.roundRect(0, 0, width, height, 4);
    context.clip();
    context.fillStyle = themeColour("grid");
    context.fillRect(0, 0, width, height);
    forEachColumn(body.times, timeline, width, (pixel, rows) => {
      const states = rows.flatMap((row) => body.joints.map((_, joint) => body.stateOf(row, joint)));
      for (const [least, colour] of [
        [FILLED, filled],
        [MEASURED, measured],
      ]) {
        context.fillStyle = colour;
        context.fillRect(pixel, height, 1, (-height * states.filter((state) => state >= least).length) / states.length);
      }
    });
  }
  return { kind: "lane", label: "Joints seen", paint };
}

function angleRow(body, { degrees, plots, first }, place, clock) {
  const columns = degrees.length / body.times.length;
  const options = plots.map(({ label }, at) => element("option", { selected: at === first[place] }, label));
  const select = element("select", { ariaLabel: `Angle in plot ${place + 1}` }, ...options);
  const values = element("p", { className: "values" });
  const isMeasured = (series, row) => series.joints.every((joint) => body.stateOf(row, joint) === MEASURED);
  let shownOn = null;
  select.addEventListener("change", () => {
    first[place] = select.selectedIndex;
    shownOn?.repaint();
  });

  function paint(context, width, height, x, timeline) {
    shownOn = timeline;
    const all = plots[first[place]].series;
    const [least, most] = [Math.min(...all.map((one) => one.least)), Math.max(...all.map((one) => one.most))];
    withLevels(context, width, height, { least, most }, (y) => {
      for (const series of all) {
        const runs = runsOf(body.times, (row) => degrees[row * columns + series.column], timeline, x, y);
        strokeRuns(context, runs, themeColour(series.side), (row) => isMeasured(series, row));
      }
    });
  }

  function update() {
    const row = body.rowAt(clock.time, clock.period / 4);
    const readings = plots[first[place]].series.map((series) => {
      const value = row < 0 ? NaN : degrees[row * columns + series.column];
      const letter = element("small", {}, { left: "L", right: "R" }[series.side] ?? "");
      const title = Number.isNaN(value) ? "Unseen" : isMeasured(series, row) ? "Measured" : "Filled";
      return element("span", { className: series.side, title }, letter, degreesText(value));
    });
    values.replaceChildren(...readings);
  }
  return { kind: "plot", label: [select, values], paint, update };
}
