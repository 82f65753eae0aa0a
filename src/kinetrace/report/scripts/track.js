// One person's keypoints in one view, and their drawing.

import { css, drawBadge } from "./dom.js";
import { clamp, rowNear, smoothed, typical } from "./rows.js";

export class Track {
  constructor(track, view) {
    Object.assign(this, track);
    this.times = this.frames.map((frame) => view.times[rowNear(view.frames, frame)]);
  }

  rowOf(frame) {
    return rowNear(this.frames, frame, 0);
  }

  /** [x, y] of each joint; null outside the picture. */
  pointsAt(row) {
    return this.joints.map((_, joint) => {
      const at = 2 * (row * this.joints.length + joint);
      return Number.isNaN(this.points[at]) ? null : [this.points[at], this.points[at + 1]];
    });
  }

  /** Centre x and y, width and height. */
  boxAt(row) {
    const points = this.pointsAt(row).filter(Boolean);
    if (!points.length) return null;
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top];
  }

  /** A box that follows the person calmly, and is large enough for most of what they do. */
  steadyBoxAt(time) {
    this.largest ??= [2, 3].map((side) => typical(this.frames.length, (row) => this.boxAt(row)?.[side], 0.95));
    const box = smoothed(this.times, time, 0.6, (row) => this.boxAt(row));
    return box && [box[0], box[1], ...this.largest];
  }

  /** `colourOf(near, far)` takes the names of a bone's joints. A bone to a doubtful joint is dotted. */
  draw(context, row, place, { colourOf, bold, numbered }) {
    const box = this.boxAt(row);
    if (!box) return;
    const points = this.pointsAt(row).map((point) => point && place(point));
    const [above, below] = [-0.5, 0.5].map((share) => place([box[0], box[1] + share * box[3]]));
    const size = ((below[1] - above[1]) / (box[3] || 1)) * Math.max(box[2], box[3]);
    const width = clamp(size / 85, 2.2, 4) * (bold ? 1 : 0.7);
    const isSure = (joint) => this.sure[row * this.joints.length + joint] > 0;
    const onFace = (joint) => /nose|eye|ear/.test(this.joints[joint]);
    for (const outline of [true, false]) {
      for (const [near, far] of this.bones) {
        const sure = isSure(near) && isSure(far);
        if (!points[near] || !points[far] || (outline && !sure)) continue;
        context.strokeStyle = outline ? "rgb(8 10 18 / 0.4)" : css(colourOf(this.joints[near], this.joints[far]));
        context.lineWidth = width * (sure && !onFace(far) ? 1 : 0.55) + (outline ? 2 : 0);
        context.setLineDash(sure ? [] : [0.1, width + 2]);
        context.beginPath();
        context.moveTo(...points[near]);
        context.lineTo(...points[far]);
        context.stroke();
      }
    }
    context.setLineDash([]);
    context.fillStyle = "#fff";
    points.forEach((point, joint) => {
      if (!point || !isSure(joint) || (this.bones.length && (!bold || onFace(joint)))) return;
      context.beginPath();
      context.arc(...point, 0.75 * width, 0, 2 * Math.PI);
      context.fill();
    });
    if (numbered)
      drawBadge(context, String(this.id), above[0], Math.max(above[1] - size / 9 - 12, 12), css(this.colour));
  }
}
