// The frames of a score: how far each bone is off, and where the reference is at each time of the attempt.

import { clamp, rowBefore, rowNear } from "./rows.js";

const PACE_REACH_S = 0.25;

export class Comparison {
  constructor(compared, joints, period) {
    Object.assign(this, compared, { joints, period, columns: compared.labels.length });
    this.means = this.times.map((_, row) => this.#over(row, this.labels.keys()).mean);
  }

  /** -1 for a time that was not compared. */
  rowAt(time) {
    return rowNear(this.times, time, this.period / 4);
  }

  /** The columns that are about any of these bones, each named by its far joint. */
  columnsOf(bones) {
    return [...this.labels.keys()].filter((column) =>
      this.bones[column].some((bone) => bones.includes(this.joints[bone])),
    );
  }

  /** Degrees; NaN if none of these columns was scored. */
  worstOf(row, columns) {
    return row < 0 ? NaN : this.#over(row, columns).worst;
  }

  /** The reference's `time` and `heading`, and its `pace`: its seconds for each of the attempt's. */
  referenceAt(time) {
    const { times, referenceTimes } = this;
    const row = rowNear(times, time);
    const ahead = clamp(rowBefore(times, time + PACE_REACH_S), row + 1, times.length - 1);
    const pace = (referenceTimes[ahead] - referenceTimes[row]) / (times[ahead] - times[row]);
    // It goes back where the reference is repeated.
    return { time: referenceTimes[row], heading: this.headings[row] || 0, pace: pace >= 0 ? pace : 1 };
  }

  #over(row, columns) {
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
