// The last seconds of a live session, in the shape that the report's timeline takes a whole capture in.

import { Body, FILLED, MEASURED } from "../../report/scripts/body.js";
import { Clock } from "../../report/scripts/clock.js";
import { personRows } from "../../report/scripts/person-rows.js";
import { Timeline } from "../../report/scripts/timeline.js";

const ROWS = 640;
const SPAN_S = 10;
const NOW_AT = 0.95; // of the width, which leaves the levels their labels
const LONGEST_GAP_S = 0.5;
const STATES = { filled: FILLED, measured: MEASURED };

/** Drops the oldest row of a table of fixed length, and adds this one. */
function shift(table, row) {
  table.copyWithin(0, row.length);
  table.set(row, table.length - row.length);
}

export class Recent {
  #marks = [];

  constructor(root, { joints, parents, angles, plots }) {
    const times = Float64Array.from({ length: ROWS }, (_, row) => (row - ROWS) / 30);
    const blank = (columns) => new Float32Array(ROWS * columns).fill(NaN);
    const states = new Uint8Array(ROWS * joints.length);
    this.body = new Body({ joints, parents, times, states, positions: blank(3 * joints.length) });
    Object.assign(this, { names: angles, plots, degrees: blank(angles.length), clock: new Clock(times) });
    this.clock.row = ROWS - 1;
    this.timeline = new Timeline(root, this.clock);
    const lanes = [{ label: "Repetitions", marks: this.#marks }];
    const [, ...rows] = personRows(
      { body: this.body, angles: { degrees: this.degrees, plots, first: [0, 1, 3] }, lanes },
      this.clock,
    );
    Object.assign(this.timeline, { from: 0, span: SPAN_S });
    this.timeline.setRows(rows);
  }

  get pose() {
    return this.body.poseAt(ROWS - 1);
  }

  add({ time_s: time, joints_m: joints, angles_deg: angles, recent, repetitions }) {
    if (time <= this.clock.time) return;
    if (time - this.clock.time > LONGEST_GAP_S) this.#addRow(time - LONGEST_GAP_S / 2, null, null);
    this.#addRow(time, joints, angles);
    for (const series of this.plots.flatMap((plot) => plot.series)) {
      const value = angles?.[this.names[series.column]] ?? 0;
      Object.assign(series, { least: Math.min(series.least, value), most: Math.max(series.most, value) });
    }
    const first = repetitions - recent.length + 1;
    this.#marks.splice(0, Infinity, ...recent.map((span, at) => [...span, String(first + at), "accent"]));
    this.timeline.from = Math.max(time - NOW_AT * SPAN_S, 0);
  }

  #addRow(time, joints, angles) {
    const { body } = this;
    const points = body.joints.map((name) => joints?.[name] ?? [NaN, NaN, NaN]);
    shift(body.times, [time]);
    shift(
      body.positions,
      points.flatMap((point) => point.slice(0, 3)),
    );
    shift(
      body.states,
      points.map((point) => STATES[point[3]] ?? 0),
    );
    shift(
      this.degrees,
      this.names.map((name) => angles?.[name] ?? NaN),
    );
  }
}
