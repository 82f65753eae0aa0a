// Draws the contents of timeline rows: event marks and line plots.

import { formatDegrees, themeColour } from "./dom.js";
import { TIME_TOLERANCE_S, rowBefore, rowNear } from "./math.js";

/** A timeline row for a lane from `lanes_data` in page_data.py. Left marks fill its top half, right ones its bottom. */
export function marksRow({ label, marks }) {
  function paint(context, width, height, x) {
    const colours = {};
    Object.assign(context, { textAlign: "center", textBaseline: "middle" });
    for (const [start, end, text, colourName] of marks) {
      const [left, markWidth] = [x(start), Math.max(x(end) - x(start) - 1.5, 3)];
      if (left > width || left + markWidth < 0) continue;
      const markHeight = colourName === "left" || colourName === "right" ? height / 2 - 1 : height;
      context.fillStyle = colours[colourName] ??= themeColour(colourName);
      context.beginPath();
      context.roundRect(left, colourName === "right" ? height - markHeight : 0, markWidth, markHeight, 4);
      context.fill();
      context.fillStyle = colours.card ??= themeColour("card");
      if (context.measureText(text).width + 4 < markWidth)
        context.fillText(text, left + markWidth / 2, height / 2 + 0.5);
    }
  }
  return { kind: "lane", label, paint };
}

/** Calls `column(pixel, rows)` for each column of pixels, with a sample of the rows of `times` that fall in it. */
export function forEachColumn(times, { clock, from, span }, width, column) {
  for (let pixel = 0; pixel < width; pixel++) {
    const [first, last] = [pixel, pixel + 1].map((edge) => rowNear(clock.times, from + (edge / width) * span));
    const rows = [];
    for (let frame = first; frame <= Math.max(first, last - 1); frame += Math.ceil((last - first + 1) / 8)) {
      const row = rowBefore(times, clock.times[frame]);
      if (Math.abs(times[row] - clock.times[frame]) < clock.period / 4) rows.push(row);
    }
    if (rows.length) column(pixel, rows);
  }
}

const TICK_STEPS = [0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000];
const TICK_STEPS_DEG = [5, 10, 15, 20, 30, 45, 60, 90, 180, 360, 720, 1800, 3600, 18000];
const PADDING_PX = 7;

/** Draws grid lines from `min` to `max` degrees, calls `paint(y)`, then labels the lines. `y(degrees)` gives pixels. */
export function withYAxis(context, width, height, { min, max, top = PADDING_PX, inDegrees = true }, paint) {
  const padding = Math.max(0, (inDegrees ? 20 : 1) - (max - min));
  const [low, high] = min === 0 ? [0, max + padding] : [min - padding / 2, max + padding / 2];
  const y = (value) => height - PADDING_PX - ((value - low) / (high - low)) * (height - PADDING_PX - top);
  const step = (inDegrees ? TICK_STEPS_DEG : TICK_STEPS).find((size) => y(0) - y(size) >= 20) ?? high - low;
  const ticks = [];
  for (let tick = Math.ceil(low / step) * step; tick <= high; tick += step) ticks.push(tick);
  context.fillStyle = themeColour("grid");
  for (const tick of ticks) context.fillRect(0, Math.round(y(tick)), width, 1);
  paint(y);
  Object.assign(context, { textAlign: "right", textBaseline: "middle", lineWidth: 5 });
  Object.assign(context, { fillStyle: themeColour("muted"), strokeStyle: themeColour("card") });
  for (const tick of ticks) {
    const text = inDegrees ? formatDegrees(tick) : String(tick).replace("-", "−");
    context.strokeText(text, width - 1, y(tick) + 1);
    context.fillText(text, width - 1, y(tick) + 1);
  }
}

/**
 * Splits the visible rows into polylines of [x, y, row], which break wherever a value is missing.
 * Where many rows share a pixel, only the minimum and maximum are kept, so that no peak is lost.
 */
export function toPolylines(times, read, { clock, from, to }, x, y) {
  const polylines = [];
  let [polyline, bucket] = [null, []];
  function flush() {
    const heights = bucket.map((point) => point[1]);
    const [low, high] = [Math.min(...heights), Math.max(...heights)].map((height) => heights.indexOf(height));
    polyline?.push(...bucket.filter((_, index) => index === low || index === high));
    bucket = [];
  }
  const [first, last] = [rowBefore(times, from), Math.min(rowBefore(times, to) + 1, times.length - 1)];
  for (let row = first, frame = rowBefore(clock.times, times[first]); row <= last; row++, frame++) {
    const value = read(row);
    const skipped = times[row] - clock.times[frame] > TIME_TOLERANCE_S;
    if (skipped) frame = rowBefore(clock.times, times[row]);
    if (skipped || Number.isNaN(value)) {
      flush();
      polyline = null;
    }
    if (Number.isNaN(value)) continue;
    if (!polyline) polylines.push((polyline = []));
    if (bucket.length && x(times[row]) - bucket[0][0] > 1) flush();
    bucket.push([x(times[row]), y(value), row]);
  }
  flush();
  return polylines;
}

export function fillUnder(context, polylines, base, colour) {
  context.beginPath();
  for (const polyline of polylines) {
    context.moveTo(polyline[0][0], base);
    for (const [x, y] of polyline) context.lineTo(x, y);
    context.lineTo(polyline.at(-1)[0], base);
  }
  Object.assign(context, { fillStyle: colour, globalAlpha: 0.13 });
  context.fill();
}

/** Shades the band of `halfWidth(row)` pixels above and below the polylines. */
export function fillBand(context, polylines, colour, halfWidth) {
  context.beginPath();
  for (const polyline of polylines) {
    context.moveTo(polyline[0][0], polyline[0][1]);
    for (const [x, y, row] of polyline) context.lineTo(x, y - halfWidth(row));
    for (const [x, y, row] of [...polyline].reverse()) context.lineTo(x, y + halfWidth(row));
    context.lineTo(polyline[0][0], polyline[0][1]);
  }
  Object.assign(context, { fillStyle: colour, globalAlpha: 0.18 });
  context.fill();
}

/** Draws measured segments in full colour, and inferred ones faint. */
export function strokePolylines(context, polylines, colour, isMeasured = () => true) {
  const paths = [new Path2D(), new Path2D()];
  for (const polyline of polylines) {
    let currentPath = null;
    polyline.forEach(([x, y, row], index) => {
      const previous = polyline[Math.max(index - 1, 0)];
      const path = paths[Number(isMeasured(row) && isMeasured(previous[2]))];
      if (path !== currentPath) path.moveTo(previous[0] - 0.01, previous[1]); // A zero-length line would not be drawn.
      (currentPath = path).lineTo(x, y);
    });
  }
  Object.assign(context, { strokeStyle: colour, lineWidth: 1.25, globalAlpha: 0.45 });
  context.stroke(paths[0]);
  Object.assign(context, { lineWidth: 2, globalAlpha: 1 });
  context.stroke(paths[1]);
}
