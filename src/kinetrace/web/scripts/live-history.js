// A rolling buffer of the last seconds of a live session, in the form that the report's timeline expects.

import { FILLED, MEASURED, Motion } from "../../report/scripts/motion.js";
import { personRows } from "../../report/scripts/person-rows.js";
import { Clock } from "../../report/scripts/playback.js";
import { Timeline } from "../../report/scripts/timeline.js";

const ROWS = 640;
const SPAN_S = 10;
const PLAYHEAD_POSITION = 0.95; // A fraction of the width, which leaves room for the axis labels.
const MAX_GAP_S = 0.5;
const STATES = { filled: FILLED, measured: MEASURED };

/** Drops the oldest row of a fixed-length table and appends a new one. */
function shift(table, row) {
  table.copyWithin(0, row.length);
  table.set(row, table.length - row.length);
}

export class LiveHistory {
  #marks = [];

  constructor(root, { joints, parents, angles, plots }) {
    const times = Float64Array.from({ length: ROWS }, (_, row) => (row - ROWS) / 30);
    const blank = (columns) => new Float32Array(ROWS * columns).fill(NaN);
    const states = new Uint8Array(ROWS * joints.length);
    this.motion = new Motion({ joints, parents, times, states, positions: blank(3 * joints.length) });
    Object.assign(this, { names: angles, plots, degrees: blank(angles.length), clock: new Clock(times) });
    this.clock.row = ROWS - 1;
    this.timeline = new Timeline(root, this.clock);
    const lanes = [{ label: "Repetitions", marks: this.#marks }];
    const [, ...rows] = personRows(
      { motion: this.motion, angles: { degrees: this.degrees, plots, initial: [0, 1, 3] }, lanes },
      this.clock,
    );
    Object.assign(this.timeline, { from: 0, span: SPAN_S });
    this.timeline.setRows(rows);
  }

  get pose() {
    return this.motion.poseAt(ROWS - 1);
  }

  add({ time_s: time, joints_m: joints, angles_deg: angles, recent, repetitions }) {
    if (time <= this.clock.time) return;
    if (time - this.clock.time > MAX_GAP_S) this.#addRow(time - MAX_GAP_S / 2, null, null);
    this.#addRow(time, joints, angles);
    for (const series of this.plots.flatMap((plot) => plot.series)) {
      const value = angles?.[this.names[series.column]] ?? 0;
      Object.assign(series, { min: Math.min(series.min, value), max: Math.max(series.max, value) });
    }
    const first = repetitions - recent.length + 1;
    this.#marks.splice(0, Infinity, ...recent.map((span, index) => [...span, String(first + index), "accent"]));
    this.timeline.from = Math.max(time - PLAYHEAD_POSITION * SPAN_S, 0);
  }

  #addRow(time, joints, angles) {
    const { motion } = this;
    const points = motion.joints.map((name) => joints?.[name] ?? [NaN, NaN, NaN]);
    shift(motion.times, [time]);
    shift(
      motion.positions,
      points.flatMap((point) => point.slice(0, 3)),
    );
    shift(
      motion.states,
      points.map((point) => STATES[point[3]] ?? 0),
    );
    shift(
      this.degrees,
      this.names.map((name) => angles?.[name] ?? NaN),
    );
  }
}
