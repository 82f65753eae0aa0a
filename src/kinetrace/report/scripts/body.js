// One person's motion in 3D.

import { periodOf, rowNear, smoothed, typical } from "./rows.js";
import { add, length, scale, subtract } from "./vectors.js";

export const FILLED = 1;
export const MEASURED = 2;

// Metres, in someone 1.70 m tall.
const STANDARD = { knee: 0.405, ankle: 0.41, elbow: 0.28, wrist: 0.25 };

export class Body {
  constructor(body) {
    Object.assign(this, body);
    this.period = periodOf(this.times);
    const bones = this.joints.flatMap((name, joint) => {
      const ratio = typical(this.times.length, (row) => this.#boneLength(row, joint)) / STANDARD[name.split("_")[1]];
      return ratio ? [ratio] : [];
    });
    this.size = bones.reduce((sum, ratio) => sum + ratio, 0) / bones.length || 1;
  }

  /** -1 while the person is away. */
  rowAt(time, reach) {
    return rowNear(this.times, time, reach);
  }

  stateOf(row, joint) {
    return this.states[row * this.joints.length + joint];
  }

  /** Null where unseen. */
  pointOf(row, joint) {
    const at = 3 * (row * this.joints.length + joint);
    const values = this.positions;
    return Number.isNaN(values[at]) ? null : [values[at], values[at + 1], values[at + 2]];
  }

  /** `{ points, filled }`, each by joint name; an unseen joint is in neither. */
  poseAt(row) {
    const [points, filled] = [{}, {}];
    this.joints.forEach((name, joint) => {
      const point = this.pointOf(row, joint);
      if (point) [points[name], filled[name]] = [point, this.stateOf(row, joint) === FILLED];
    });
    return { points, filled };
  }

  /** The pelvis, or the middle of what is seen. */
  centreOf(row) {
    const pelvis = this.pointOf(row, 0);
    const seen = pelvis ? [pelvis] : Object.values(this.poseAt(row).points);
    return seen.length
      ? scale(
          seen.reduce((sum, point) => add(sum, point)),
          1 / seen.length,
        )
      : null;
  }

  steadyCentreAt(time) {
    return smoothed(this.times, time, 0.7, (row) => this.centreOf(row)) ?? [0, 0, this.size];
  }

  /** Radians from +X that the body faces; 0 if that was never seen. */
  headingNear(time) {
    const [left, right] = ["left_shoulder", "right_shoulder"].map((name) => this.joints.indexOf(name));
    const across = smoothed(this.times, time, 1, (row) => {
      const ends = [this.pointOf(row, left), this.pointOf(row, right)];
      return ends.every(Boolean) ? subtract(...ends) : null;
    });
    return across ? Math.atan2(-across[0], across[1]) : 0;
  }

  #boneLength(row, joint) {
    const ends = [this.pointOf(row, joint), this.pointOf(row, this.parents[joint])];
    return ends.every(Boolean) ? length(subtract(...ends)) : NaN;
  }
}
