// One person's 3D joint positions over time, in metres.

import { add, length, periodOf, rowNear, sampledQuantile, scale, subtract, windowMean } from "./math.js";

export const FILLED = 1;
export const MEASURED = 2;
const WHOLE_FRACTION = 0.75;

// The length in metres of the bone that ends at each joint, for a person 1.70 m tall.
const STANDARD_BONE_LENGTHS = { knee: 0.405, ankle: 0.41, elbow: 0.28, wrist: 0.25 };

export class Motion {
  constructor(motion) {
    Object.assign(this, motion);
    this.period = periodOf(this.times);
    this.hands &&= new Motion(this.hands);
    const bones = this.joints.flatMap((name, joint) => {
      const ratio =
        sampledQuantile(this.times.length, (row) => this.#boneLength(row, joint)) /
        STANDARD_BONE_LENGTHS[name.split("_")[1]];
      return ratio ? [ratio] : [];
    });
    this.size = bones.reduce((sum, ratio) => sum + ratio, 0) / bones.length || 1;
  }

  /** The row nearest to `time`, or -1 if none is within `tolerance` seconds. */
  rowAt(time, tolerance) {
    return rowNear(this.times, time, tolerance);
  }

  stateOf(row, joint) {
    return this.states[row * this.joints.length + joint];
  }

  /** The first time at which most of the body is there. Markers may come into view one by one. */
  firstWholeTime() {
    const counts = Array.from(this.times, (_, row) => this.joints.filter((_, joint) => this.stateOf(row, joint)).length);
    const most = counts.reduce((a, b) => Math.max(a, b), 0);
    return this.times[counts.findIndex((count) => count >= WHOLE_FRACTION * most)];
  }

  /** The joint's [x, y, z], or null if it is unseen. */
  pointOf(row, joint) {
    const offset = 3 * (row * this.joints.length + joint);
    const values = this.positions;
    return Number.isNaN(values[offset]) ? null : [values[offset], values[offset + 1], values[offset + 2]];
  }

  /** Returns `{ points, filled }`, each keyed by joint name, and any `hands` and `headAxes`. Unseen ones are omitted. */
  poseAt(row) {
    const [points, filled] = [{}, {}];
    this.joints.forEach((name, joint) => {
      const point = this.pointOf(row, joint);
      if (point) [points[name], filled[name]] = [point, this.stateOf(row, joint) === FILLED];
    });
    const axes = Array.from(this.headAxes?.slice(6 * row, 6 * row + 6) ?? [NaN]);
    const headAxes = Number.isNaN(axes[0]) ? null : { left: axes.slice(0, 3), up: axes.slice(3) };
    return { points, filled, hands: this.hands?.poseAt(row), headAxes };
  }

  /** The pelvis, or the mean of the visible joints if the pelvis is unseen. */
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

  smoothedCentreAt(time) {
    return windowMean(this.times, time, 0.7, (row) => this.centreOf(row)) ?? [0, 0, this.size];
  }

  /** The direction that the body faces, in radians from +X. It is 0 if the shoulders are unseen. */
  headingNear(time) {
    const [left, right] = ["left_shoulder", "right_shoulder"].map((name) => this.joints.indexOf(name));
    const across = windowMean(this.times, time, 1, (row) => {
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
