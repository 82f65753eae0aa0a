// One view's pane. Picture and skeletons go on one canvas in one go, so neither can be ahead of the other.

import { element, isPressed, onToggle, painter } from "./dom.js";
import { Player } from "./player.js";
import { clamp, rowNear } from "./rows.js";
import { Track } from "./track.js";

const CLOSE_UP_MARGIN = 1.3;

/** A video may change its shape part way. It was tracked centred within its first shape, and is drawn so. */
function unstretched({ videoWidth, videoHeight }, [left, top, width, height]) {
  const [across, down] = [width / videoWidth, height / videoHeight];
  if (!(Math.abs(across / down - 1) > 0.02)) return [left, top, width, height];
  const [w, h] = [videoWidth, videoHeight].map((side) => side * Math.min(across, down));
  return [left + (width - w) / 2, top + (height - h) / 2, w, h];
}

export class Footage {
  #row = -1;
  #picture = null;
  player = null;

  /** `look` has `style(track, time)` for `Track.draw`, `chosen()` for the ID to follow, and `mirrored`. */
  constructor(pane, view, clock, look) {
    Object.assign(this, { pane, view, look, tracks: view.tracks.map((track) => new Track(track, view)) });
    this.repaint = painter(pane.querySelector("canvas"), (...canvas) => this.#paint(...canvas));
    for (const button of pane.querySelectorAll(".tools button")) onToggle(button, this.repaint);
    if (view.photo) {
      const photo = element("img", { src: view.photo, onload: () => this.#show(0, photo) });
    } else if (view.video && "requestVideoFrameCallback" in HTMLVideoElement.prototype) {
      const shown = (row) => this.#show(row, this.player.element);
      const failed = () => this.#fail("The video is missing or does not play. Keep it with this page, in one folder.");
      this.player = new Player(view.video, view.times, clock, shown, failed);
      pane.prepend(this.player.element);
    } else if (view.video) {
      this.#fail("This browser is too old to keep a video in step.");
    }
  }

  follow(time, pace, jumped) {
    this.time = time;
    if (this.player) this.player.follow(time, pace, jumped);
    else this.#show(rowNear(this.view.times, time), this.#picture);
  }

  /** For a live source: a picture, and a view of that one frame. */
  present(picture, view) {
    Object.assign(this, { view, tracks: view.tracks.map((track) => new Track(track, view)) });
    this.#show(0, picture);
  }

  /** Where a pointer is, in the picture's pixels. */
  pixelUnder({ target, offsetX, offsetY }) {
    const [scale, left, top] = this.#fit(target.clientWidth, target.clientHeight);
    const x = this.look.mirrored ? target.clientWidth - offsetX : offsetX;
    return { x: (x - left) / scale, y: (offsetY - top) / scale };
  }

  #show(row, picture) {
    [this.#row, this.#picture] = [row, picture];
    this.pane.dataset.frame = this.view.frames[row];
    this.repaint();
  }

  #fail(reason) {
    Object.assign(this.pane.querySelector(".trouble"), { hidden: false, textContent: reason });
    this.player = this.#picture = null;
    if (this.time !== undefined) this.follow(this.time);
  }

  /** The scale, and where the picture's corner goes. */
  #fit(width, height) {
    const [wide, tall] = this.view.size;
    const whole = Math.min(width / wide, height / tall);
    const followed = this.tracks.find((track) => track.id === this.look.chosen());
    const box = isPressed(this.pane.querySelector(".close-up")) && followed?.steadyBoxAt(this.view.times[this.#row]);
    const scale = box ? clamp(Math.min(width / box[2], height / box[3]) / CLOSE_UP_MARGIN, whole, 8 * whole) : whole;
    const centre = box ? [box[0], box[1] - 0.04 * box[3]] : [wide / 2, tall / 2];
    const corner = (room, size, middle) =>
      size * scale <= room ? (room - size * scale) / 2 : clamp(room / 2 - middle * scale, room - size * scale, 0);
    return [scale, corner(width, wide, centre[0]), corner(height, tall, centre[1])];
  }

  #paint(context, width, height) {
    if (this.#row < 0) return;
    const [scale, left, top] = this.#fit(width, height);
    const area = [left, top, ...this.view.size.map((side) => side * scale)];
    context.save();
    if (this.look.mirrored) context.transform(-1, 0, 0, 1, width, 0);
    context.fillStyle = "rgb(255 255 255 / 0.04)";
    if (this.#picture) context.drawImage(this.#picture, ...unstretched(this.#picture, area));
    else context.fillRect(...area);
    if (isPressed(this.pane.querySelector(".skeleton"))) {
      const place = ([x, y]) => [left + x * scale, top + y * scale];
      for (const track of this.tracks.toReversed()) {
        const row = track.rowOf(this.view.frames[this.#row]);
        if (row >= 0) track.draw(context, row, place, this.look.style(track, this.view.times[this.#row]));
      }
    }
    context.restore();
  }
}
