// Thin rows of the timeline: marks, and strips of colour.

import { themeColour } from "./dom.js";
import { rowBefore, rowNear } from "./rows.js";

/** From a lane of lanes.py. Left marks take its upper half, and right ones its lower. */
export function marksRow({ label, marks }) {
  function paint(context, width, height, x) {
    const colours = {};
    Object.assign(context, { textAlign: "center", textBaseline: "middle" });
    for (const [start, end, text, tone] of marks) {
      const [left, wide] = [x(start), Math.max(x(end) - x(start) - 1.5, 3)];
      if (left > width || left + wide < 0) continue;
      const tall = tone === "left" || tone === "right" ? height / 2 - 1 : height;
      context.fillStyle = colours[tone] ??= themeColour(tone);
      context.beginPath();
      context.roundRect(left, tone === "right" ? height - tall : 0, wide, tall, 4);
      context.fill();
      context.fillStyle = colours.card ??= themeColour("card");
      if (context.measureText(text).width + 4 < wide) context.fillText(text, left + wide / 2, height / 2 + 0.5);
    }
  }
  return { kind: "lane", label, paint };
}

/** Calls `column(pixel, rows)` with a few of the rows of `times` that fall in each column of pixels. */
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
