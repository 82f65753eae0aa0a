// Lines over time. A line breaks where nothing was seen, and is faint where it was inferred.

import { degreesText, themeColour } from "./dom.js";
import { SAME_TIME, rowBefore } from "./rows.js";

const STEPS = [5, 10, 15, 20, 30, 45, 60, 90, 180, 360, 720, 1800, 3600, 18000];
const PAD = 7;

/** Calls `paint(y)`, where `y(degrees)` gives pixels, over a few levels from `least` to `most` and under their labels. */
export function withLevels(context, width, height, { least, most, top = PAD }, paint) {
  const spare = Math.max(0, 20 - (most - least));
  const [low, high] = least === 0 ? [0, most + spare] : [least - spare / 2, most + spare / 2];
  const y = (value) => height - PAD - ((value - low) / (high - low)) * (height - PAD - top);
  const step = STEPS.find((size) => y(0) - y(size) >= 20) ?? high - low;
  const levels = [];
  for (let level = Math.ceil(low / step) * step; level <= high; level += step) levels.push(level);
  context.fillStyle = themeColour("grid");
  for (const level of levels) context.fillRect(0, Math.round(y(level)), width, 1);
  paint(y);
  Object.assign(context, { textAlign: "right", textBaseline: "middle", lineWidth: 5 });
  Object.assign(context, { fillStyle: themeColour("soft"), strokeStyle: themeColour("card") });
  for (const level of levels) {
    context.strokeText(degreesText(level), width - 1, y(level) + 1);
    context.fillText(degreesText(level), width - 1, y(level) + 1);
  }
}

/**
 * The unbroken runs of the visible rows, as lists of [x, y, row].
 * Where many rows share a pixel only the extremes are kept, so that no peak is lost.
 */
export function runsOf(times, read, { clock, from, to }, x, y) {
  const runs = [];
  let [run, bucket] = [null, []];
  function flush() {
    const heights = bucket.map((point) => point[1]);
    const [low, high] = [Math.min(...heights), Math.max(...heights)].map((height) => heights.indexOf(height));
    run?.push(...bucket.filter((_, at) => at === low || at === high));
    bucket = [];
  }
  const [first, last] = [rowBefore(times, from), Math.min(rowBefore(times, to) + 1, times.length - 1)];
  for (let row = first, frame = rowBefore(clock.times, times[first]); row <= last; row++, frame++) {
    const value = read(row);
    const skipped = times[row] - clock.times[frame] > SAME_TIME;
    if (skipped) frame = rowBefore(clock.times, times[row]);
    if (skipped || Number.isNaN(value)) {
      flush();
      run = null;
    }
    if (Number.isNaN(value)) continue;
    if (!run) runs.push((run = []));
    if (bucket.length && x(times[row]) - bucket[0][0] > 1) flush();
    bucket.push([x(times[row]), y(value), row]);
  }
  flush();
  return runs;
}

export function fillUnder(context, runs, base, colour) {
  context.beginPath();
  for (const run of runs) {
    context.moveTo(run[0][0], base);
    for (const [x, y] of run) context.lineTo(x, y);
    context.lineTo(run.at(-1)[0], base);
  }
  Object.assign(context, { fillStyle: colour, globalAlpha: 0.13 });
  context.fill();
}

export function strokeRuns(context, runs, colour, isMeasured = () => true) {
  const paths = [new Path2D(), new Path2D()];
  for (const run of runs) {
    let pen = null;
    run.forEach(([x, y, row], at) => {
      const before = run[Math.max(at - 1, 0)];
      const path = paths[Number(isMeasured(row) && isMeasured(before[2]))];
      if (path !== pen) path.moveTo(before[0] - 0.01, before[1]); // a lone point needs some length to show
      (pen = path).lineTo(x, y);
    });
  }
  Object.assign(context, { strokeStyle: colour, lineWidth: 1.25, globalAlpha: 0.45 });
  context.stroke(paths[0]);
  Object.assign(context, { lineWidth: 2, globalAlpha: 1 });
  context.stroke(paths[1]);
}
