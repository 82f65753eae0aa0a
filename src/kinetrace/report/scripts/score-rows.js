// The rows of the timeline for a score.

import { css, degreesText, element, themeColour } from "./dom.js";
import { forEachColumn } from "./lanes.js";
import { heatColour } from "./palette.js";
import { fillUnder, runsOf, strokeRuns, withLevels } from "./plots.js";

const ROOM_FOR_PINS = 34;
const PARTS = {
  Trunk: ["spine", "thorax", "neck", "head"],
  "Left arm": ["left_elbow", "left_wrist"],
  "Right arm": ["right_elbow", "right_wrist"],
  "Left leg": ["left_knee", "left_ankle"],
  "Right leg": ["right_knee", "right_ankle"],
};

export function deviationRow(comparison, moments, clock) {
  const [value, worst] = [element("p", { className: "values" }), element("small", { className: "worst" })];
  const most = comparison.means.reduce((high, mean) => (mean > high ? mean : high), 0);

  function paint(context, width, height, x, timeline) {
    Object.assign(context, { fillStyle: themeColour("bad"), globalAlpha: 0.1 });
    for (const [start, end] of moments) context.fillRect(x(start), 0, Math.max(x(end) - x(start), 2), height);
    context.globalAlpha = 1;
    withLevels(context, width, height, { least: 0, most, top: ROOM_FOR_PINS }, (y) => {
      const runs = runsOf(comparison.times, (row) => comparison.means[row], timeline, x, y);
      fillUnder(context, runs, y(0), themeColour("accent"));
      strokeRuns(context, runs, themeColour("accent"));
    });
  }

  function update() {
    const row = comparison.rowAt(clock.time);
    const each = comparison.labels.map((_, column) => comparison.worstOf(row, [column]));
    const furthest = comparison.worstOf(row, each.keys());
    value.textContent = degreesText(comparison.means[row]);
    worst.textContent = furthest >= 1 ? `${comparison.labels[each.indexOf(furthest)]} ${degreesText(furthest)}` : "";
  }
  return { kind: "plot", label: [element("b", {}, "Deviation"), value, worst], paint, update };
}

/** A strip for each body part, or for each target, in the colour of its worst bone. */
export function heatRows(comparison) {
  const strips = comparison.referenceTimes
    ? Object.entries(PARTS).map(([label, bones]) => [label, comparison.columnsOf(bones)])
    : comparison.labels.map((label, column) => [label, [column]]);
  return strips.map(([label, columns]) => ({
    kind: "strip",
    label,
    paint(context, width, height, _, timeline) {
      context.beginPath();
      context.roundRect(0, 0, width, height, 3);
      context.clip();
      context.fillStyle = themeColour("grid");
      context.fillRect(0, 0, width, height);
      forEachColumn(comparison.times, timeline, width, (pixel, rows) => {
        const seen = rows.map((row) => comparison.worstOf(row, columns)).filter(Number.isFinite);
        if (!seen.length) return;
        const degrees = seen.reduce((sum, value) => sum + value) / seen.length;
        context.fillStyle = css(heatColour(degrees), Math.min(1, 0.4 + degrees / 30));
        context.fillRect(pixel, 0, 1, height);
      });
    },
  }));
}
