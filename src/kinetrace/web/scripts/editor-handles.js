// The handles by which the selected person's keypoints are dragged in one camera's pane.

import { css, drawBadge } from "../../report/scripts/dom.js";
import { sideColour } from "../../report/scripts/palette.js";

const REACH_PX = { mouse: 12, pen: 12, touch: 24 };
const MIN_DRAG_PX = 3; // A shorter drag is a click, which only selects.
const RADIUS_PX = 5.5;
const EDITED_COLOUR = "#ffd98a";

export const jointLabel = (joint) => joint[0].toUpperCase() + joint.slice(1).replaceAll("_", " ");
export const hasHandle = (joint) => !/eye|mouth/.test(joint); // The body is not fitted to these.

/** A keypoint's [x, y] in pixels, or null if the track lacks it in this frame. */
export function pointIn(track, frame, joint) {
  const row = track?.rowOf(frame) ?? -1;
  return row < 0 ? null : (track.pointsAt(row)[track.joints.indexOf(joint)] ?? null);
}

export class KeypointHandles {
  #toCanvas = null;
  #frame = null;
  #drag = null;

  /**
   * `editor` has the selected `person` and `joint`, and the callbacks `onPress()`, `onSelectJoint(joint)`,
   * `onSelectPerson(id)` and `onMove(joint, frame, point)`. The last returns a promise, during which the handle stays put.
   */
  constructor(videoPane, editor) {
    Object.assign(this, { videoPane, editor, canvas: videoPane.pane.querySelector("canvas") });
    this.canvas.addEventListener("pointerdown", (event) => event.button || this.#press(event));
    this.canvas.addEventListener("pointermove", (event) => this.#move(event));
    this.canvas.addEventListener("pointerup", () => this.#release());
    this.canvas.addEventListener("pointercancel", () => this.cancel());
  }

  get #track() {
    return this.videoPane.tracks.find(({ id }) => id === this.editor.person);
  }

  cancel() {
    this.#drag = null;
    this.videoPane.repaint();
  }

  /** The pane's `annotate`. Edits are made in the frame that it last drew, which is the one that the user sees. */
  draw(context, toCanvas, frame) {
    [this.#toCanvas, this.#frame] = [toCanvas, frame];
    const [track, drag] = [this.#track, this.#drag?.frame === frame && this.#drag.point && this.#drag];
    if (!track) return;
    if (drag) this.#drawDraggedBones(context, track, drag);
    const row = track.rowOf(frame);
    for (const [column, joint] of track.joints.entries()) {
      const point = drag?.joint === joint ? drag.point : pointIn(track, frame, joint);
      if (!point || !hasHandle(joint)) continue;
      const [[x, y], isSelected] = [toCanvas(point), joint === this.editor.joint];
      context.beginPath();
      context.arc(x, y, RADIUS_PX + 2.5 * isSelected, 0, 2 * Math.PI);
      Object.assign(context, { fillStyle: EDITED_COLOUR, strokeStyle: css(sideColour(joint)), lineWidth: 2 });
      if (track.edited[row * track.joints.length + column]) context.fill();
      context.stroke();
      if (isSelected) drawBadge(context, jointLabel(joint), x, y - 24, css(sideColour(joint), 0.85));
    }
  }

  #drawDraggedBones(context, track, { joint, frame, point }) {
    Object.assign(context, { strokeStyle: EDITED_COLOUR, lineWidth: 2 });
    context.beginPath();
    for (const bone of track.bones.map((ends) => ends.map((index) => track.joints[index]))) {
      const end = bone.includes(joint) && pointIn(track, frame, bone[1 - bone.indexOf(joint)]);
      if (!end) continue;
      context.moveTo(...this.#toCanvas(point));
      context.lineTo(...this.#toCanvas(end));
    }
    context.stroke();
  }

  /** The track's nearest joint within reach. The selected one is preferred, since left and right often overlap. */
  #jointUnder(track, { offsetX, offsetY, pointerType }) {
    let [nearest, limit] = [null, REACH_PX[pointerType] ?? REACH_PX.mouse];
    for (const joint of track?.joints.filter(hasHandle) ?? []) {
      const point = pointIn(track, this.#frame, joint);
      if (!point) continue;
      const [x, y] = this.#toCanvas(point);
      const distance = Math.hypot(x - offsetX, y - offsetY) - (joint === this.editor.joint ? RADIUS_PX : 0);
      if (distance < limit) [nearest, limit] = [joint, distance];
    }
    return nearest;
  }

  /** Whether a click would place the selected keypoint, which this frame lacks. */
  get #isPlacing() {
    return Boolean(this.editor.joint && this.#track && !pointIn(this.#track, this.#frame, this.editor.joint));
  }

  #press(event) {
    if (!this.#toCanvas || this.#drag || this.videoPane.pane.querySelector(".skeleton").ariaPressed === "false") return;
    this.editor.onPress();
    const [frame, pixel] = [this.#frame, this.#pixelUnder(event)];
    const joint = this.#jointUnder(this.#track, event);
    const other = this.videoPane.tracks.find((track) => this.#jointUnder(track, event));
    if (this.#isPlacing && (!other || event.shiftKey)) {
      this.#drag = { joint: this.editor.joint, frame, offset: [0, 0], start: event, point: pixel };
    } else if (joint) {
      const offset = pointIn(this.#track, frame, joint).map((value, axis) => value - pixel[axis]);
      this.#drag = { joint, frame, offset, start: event, point: null };
      this.editor.onSelectJoint(joint);
    } else {
      return other ? this.editor.onSelectPerson(other.id) : this.editor.onSelectJoint(null);
    }
    this.canvas.setPointerCapture(event.pointerId);
    this.videoPane.repaint();
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag && this.#toCanvas)
      this.canvas.style.cursor = this.#jointUnder(this.#track, event) ? "grab" : this.#isPlacing ? "crosshair" : "";
    if (!drag || drag.released) return;
    const distance = Math.hypot(event.clientX - drag.start.clientX, event.clientY - drag.start.clientY);
    if (!drag.point && distance < MIN_DRAG_PX) return;
    drag.point = this.#pixelUnder(event).map((value, axis) => value + drag.offset[axis]);
    this.videoPane.repaint();
  }

  async #release() {
    const drag = this.#drag;
    if (!drag || drag.released) return;
    drag.released = true;
    if (drag.point) await this.editor.onMove(drag.joint, drag.frame, drag.point);
    this.cancel();
  }

  #pixelUnder(event) {
    const { x, y } = this.videoPane.pixelUnder(event);
    return [x, y];
  }
}
