// The per-frame results of a score, and their timeline rows.

import { css, element, formatDegrees, themeColour } from "./dom.js";
import { clamp, rowBefore, rowNear } from "./math.js";
import { heatColour, marksColour } from "./palette.js";
import { fillUnder, forEachColumn, strokePolylines, toPolylines, withYAxis } from "./plots.js";

const PACE_WINDOW_S = 0.25;

/** The deviation of each bone in each frame, and the time alignment of the reference to the attempt. */
export class Comparison {
  constructor(compared, joints, period) {
    Object.assign(this, compared, { joints, period, columns: compared.labels.length });
    this.means = this.times.map((_, row) => this.#statistics(row, this.labels.keys()).mean);
  }

  /** The row at this time, or -1 if that frame was not compared. */
  rowAt(time) {
    return rowNear(this.times, time, this.period / 4);
  }

  /** The columns that involve any of these bones. A bone is named by its distal joint. */
  columnsOf(bones) {
    return [...this.labels.keys()].filter((column) =>
      this.bones[column].some((bone) => bones.includes(this.joints[bone])),
    );
  }

  /** The largest deviation in these columns, in degrees, or NaN if none was scored. */
  worstOf(row, columns) {
    return row < 0 ? NaN : this.#statistics(row, columns).worst;
  }

  /** How poor these columns are: their largest loss of marks if the rubric gives marks, or else `worstOf`. */
  faultOf(row, columns) {
    const worst = this.worstOf(row, columns);
    if (!this.marks || Number.isNaN(worst)) return worst;
    return Math.max(...columns.map((column) => 1 - this.marks[row * this.columns + column]));
  }

  /** The colour of a value of `faultOf`. */
  colourOf(fault) {
    return this.marks ? marksColour(1 - fault) : heatColour(fault);
  }

  /** The reference's `time`, `heading` and `pace` (seconds of the reference per second of the attempt). */
  referenceAt(time) {
    const { times, referenceTimes } = this;
    const row = rowNear(times, time);
    const ahead = clamp(rowBefore(times, time + PACE_WINDOW_S), row + 1, times.length - 1);
    const pace = (referenceTimes[ahead] - referenceTimes[row]) / (times[ahead] - times[row]);
    // The pace is negative where the reference restarts for another repetition.
    return { time: referenceTimes[row], heading: this.headings[row] || 0, pace: pace >= 0 ? pace : 1 };
  }

  #statistics(row, columns) {
    let [sum, count, worst] = [0, 0, NaN];
    for (const column of columns) {
      const degrees = this.deviations[row * this.columns + column];
      if (Number.isNaN(degrees)) continue;
      [sum, count] = [sum + degrees, count + 1];
      if (!(degrees <= worst)) worst = degrees;
    }
    return { mean: sum / count, worst };
  }
}

const PIN_SPACE_PX = 34;
const BODY_PARTS = {
  Trunk: ["spine", "thorax", "neck", "head"],
  "Left arm": ["left_elbow", "left_wrist"],
  "Right arm": ["right_elbow", "right_wrist"],
  "Left leg": ["left_knee", "left_ankle"],
  "Right leg": ["right_knee", "right_ankle"],
};

/** The timeline row that plots the mean deviation and shades the worst moments. */
export function deviationRow(comparison, moments, clock) {
  const [value, worst] = [element("p", { className: "values" }), element("small", { className: "worst" })];
  const max = comparison.means.reduce((high, mean) => (mean > high ? mean : high), 0);

  function paint(context, width, height, x, timeline) {
    Object.assign(context, { fillStyle: themeColour("bad"), globalAlpha: 0.1 });
    for (const [start, end] of moments) context.fillRect(x(start), 0, Math.max(x(end) - x(start), 2), height);
    context.globalAlpha = 1;
    withYAxis(context, width, height, { min: 0, max, top: PIN_SPACE_PX }, (y) => {
      const polylines = toPolylines(comparison.times, (row) => comparison.means[row], timeline, x, y);
      fillUnder(context, polylines, y(0), themeColour("accent"));
      strokePolylines(context, polylines, themeColour("accent"));
    });
  }

  function update() {
    const row = comparison.rowAt(clock.time);
    const deviations = comparison.labels.map((_, column) => comparison.worstOf(row, [column]));
    const largest = comparison.worstOf(row, deviations.keys());
    value.textContent = formatDegrees(comparison.means[row]);
    worst.textContent =
      largest >= 1 ? `${comparison.labels[deviations.indexOf(largest)]} ${formatDegrees(largest)}` : "";
  }
  return { kind: "plot", label: [element("b", {}, "Deviation"), value, worst], paint, update };
}

/** One timeline strip for each body part or target angle, coloured by its poorest bone. */
export function heatRows(comparison) {
  const strips = comparison.referenceTimes
    ? Object.entries(BODY_PARTS).map(([label, bones]) => [label, comparison.columnsOf(bones)])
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
        const seen = rows.map((row) => comparison.faultOf(row, columns)).filter(Number.isFinite);
        if (!seen.length) return;
        const fault = seen.reduce((sum, value) => sum + value) / seen.length;
        context.fillStyle = css(comparison.colourOf(fault), Math.min(1, 0.4 + (comparison.marks ? 2 * fault : fault / 30)));
        context.fillRect(pixel, 0, 1, height);
      });
    },
  }));
}
