// Draws a camera's video or photo with the 2D keypoints on top.

import { createPainter, css, drawBadge, element, isPressed, onToggle } from "./dom.js";
import { clamp, periodOf, rowNear, sampledQuantile, windowMean } from "./math.js";
import { VideoPlayer } from "./video-player.js";

/** One person's 2D keypoints in one view. */
class KeypointTrack {
  constructor(track, view) {
    Object.assign(this, track);
    this.times = this.frames.map((frame) => view.times[rowNear(view.frames, frame)]);
    this.parts = (track.parts ?? []).map((part) => new KeypointTrack(part, view)); // The hands and the face.
  }

  rowOf(frame) {
    return rowNear(this.frames, frame, 0);
  }

  /** The [x, y] of each keypoint, or null if it is outside the image. */
  pointsAt(row) {
    return this.joints.map((_, joint) => {
      const offset = 2 * (row * this.joints.length + joint);
      return Number.isNaN(this.points[offset]) ? null : [this.points[offset], this.points[offset + 1]];
    });
  }

  /** The bounding box as [centre x, centre y, width, height]. */
  boxAt(row) {
    const points = this.pointsAt(row).filter(Boolean);
    if (!points.length) return null;
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top];
  }

  /** A bounding box with a smoothed centre and a fixed size that contains the person in most frames. */
  smoothedBoxAt(time) {
    this.boxSize ??= [2, 3].map((side) => sampledQuantile(this.frames.length, (row) => this.boxAt(row)?.[side], 0.95));
    const box = windowMean(this.times, time, 0.6, (row) => this.boxAt(row));
    return box && [box[0], box[1], ...this.boxSize];
  }

  /** `colourOf(proximal, distal)` takes joint names. A bone with a low-confidence keypoint is dotted. */
  draw(context, row, toCanvas, { colourOf, bold, numbered, thin }) {
    const box = this.boxAt(row);
    if (!box) return;
    const points = this.pointsAt(row).map((point) => point && toCanvas(point));
    const [above, below] = [-0.5, 0.5].map((fraction) => toCanvas([box[0], box[1] + fraction * box[3]]));
    const size = ((below[1] - above[1]) / (box[3] || 1)) * Math.max(box[2], box[3]);
    const width = thin ? 1.2 : clamp(size / 85, 2.2, 4) * (bold ? 1 : 0.7);
    const isConfident = (joint) => this.confident[row * this.joints.length + joint] > 0;
    const onFace = (joint) => /nose|eye|ear/.test(this.joints[joint]);
    for (const outline of [true, false]) {
      for (const [proximal, distal] of this.bones) {
        const confident = isConfident(proximal) && isConfident(distal);
        if (!points[proximal] || !points[distal] || (outline && !confident)) continue;
        context.strokeStyle = outline
          ? "rgb(8 10 18 / 0.4)"
          : css(colourOf(this.joints[proximal], this.joints[distal]));
        context.lineWidth = width * (confident && !onFace(distal) ? 1 : 0.55) + (outline ? (thin ? 1 : 2) : 0);
        context.setLineDash(confident ? [] : [0.1, width + 2]);
        context.beginPath();
        context.moveTo(...points[proximal]);
        context.lineTo(...points[distal]);
        context.stroke();
      }
    }
    context.setLineDash([]);
    context.fillStyle = "#fff";
    points.forEach((point, joint) => {
      if (!point || !isConfident(joint) || (this.bones.length && (!bold || onFace(joint)))) return;
      context.beginPath();
      context.arc(...point, 0.75 * width, 0, 2 * Math.PI);
      context.fill();
    });
    if (numbered)
      drawBadge(context, String(this.id), above[0], Math.max(above[1] - size / 9 - 12, 12), css(this.colour));
  }
}

const CLOSE_UP_MARGIN = 1.3;

/** A video's aspect ratio may change mid-stream. Such frames were tracked letterboxed, and are drawn the same way. */
function letterbox({ videoWidth, videoHeight }, [left, top, width, height]) {
  const [scaleX, scaleY] = [width / videoWidth, height / videoHeight];
  if (!(Math.abs(scaleX / scaleY - 1) > 0.02)) return [left, top, width, height];
  const [w, h] = [videoWidth, videoHeight].map((side) => side * Math.min(scaleX, scaleY));
  return [left + (width - w) / 2, top + (height - h) / 2, w, h];
}

/** The pane of one camera. The image and the skeletons are drawn together, so they always show the same frame. */
export class VideoPane {
  #row = -1;
  #image = null;
  #recording = true;
  player = null;

  /**
   * `options` has `style(track, time)` for `KeypointTrack.draw`, `selectedId()` for the close-up, and optionally
   * `mirrored` and `annotate(context, toCanvas, frame)`, which draws over the skeletons.
   */
  constructor(pane, view, clock, options) {
    Object.assign(this, { pane, view, options, tracks: view.tracks.map((track) => new KeypointTrack(track, view)) });
    this.repaint = createPainter(pane.querySelector("canvas"), (...canvas) => this.#paint(...canvas));
    for (const button of pane.querySelectorAll(".tools button")) onToggle(button, this.repaint);
    if (view.photo) {
      const photo = element("img", { src: view.photo, onload: () => this.#show(0, photo) });
    } else if (view.video && "requestVideoFrameCallback" in HTMLVideoElement.prototype) {
      const onFrame = (row) => this.#show(row, this.player.element);
      const onError = () =>
        this.#fail("The video is missing or cannot be played. Keep it in the same folder as this page.");
      this.player = new VideoPlayer(view.video, view.times, clock, onFrame, onError);
      pane.prepend(this.player.element);
    } else if (view.video) {
      this.#fail("This browser is too old to synchronise the video with the skeleton.");
    }
  }

  follow(time, pace, jumped) {
    this.time = time;
    const changed = this.#setRecording(time);
    if (!this.#recording) this.player?.element.pause();
    else if (this.player) this.player.follow(time, pace, jumped || changed);
    else this.#show(rowNear(this.view.times, time), this.#image);
  }

  /** One of several cameras may start late or stop early, and then has no frame. Returns whether that changed. */
  #setRecording(time) {
    const { times } = this.view;
    this.period ??= periodOf(times);
    const recording = !(time < times[0] - this.period || time > times.at(-1) + this.period);
    if (recording === this.#recording) return false;
    this.#recording = this.pane.querySelector(".absent").hidden = recording;
    this.repaint();
    return true;
  }

  /** Shows one frame of a live source. `view` describes only that frame. */
  present(image, view) {
    Object.assign(this, { view, tracks: view.tracks.map((track) => new KeypointTrack(track, view)) });
    this.#show(0, image);
  }

  /** Replaces the keypoints, and keeps the image. */
  setTracks(tracks) {
    this.tracks = tracks.map((track) => new KeypointTrack(track, this.view));
    this.repaint();
  }

  /** The pointer's position in image pixels. */
  pixelUnder({ target, offsetX, offsetY }) {
    const [scale, left, top] = this.#fit(target.clientWidth, target.clientHeight);
    const x = this.options.mirrored ? target.clientWidth - offsetX : offsetX;
    return { x: (x - left) / scale, y: (offsetY - top) / scale };
  }

  #show(row, image) {
    [this.#row, this.#image] = [row, image];
    this.pane.dataset.frame = this.view.frames[row];
    this.repaint();
  }

  #fail(reason) {
    Object.assign(this.pane.querySelector(".pane-error"), { hidden: false, textContent: reason });
    this.player = this.#image = null;
    if (this.time !== undefined) this.follow(this.time);
  }

  /** Returns the image's scale and the position of its top left corner on the canvas. */
  #fit(width, height) {
    const [imageWidth, imageHeight] = this.view.size;
    const fitScale = Math.min(width / imageWidth, height / imageHeight);
    const followed = this.tracks.find((track) => track.id === this.options.selectedId());
    const box = isPressed(this.pane.querySelector(".close-up")) && followed?.smoothedBoxAt(this.view.times[this.#row]);
    const scale = box
      ? clamp(Math.min(width / box[2], height / box[3]) / CLOSE_UP_MARGIN, fitScale, 8 * fitScale)
      : fitScale;
    const centre = box ? [box[0], box[1] - 0.04 * box[3]] : [imageWidth / 2, imageHeight / 2];
    const corner = (available, size, middle) =>
      size * scale <= available
        ? (available - size * scale) / 2
        : clamp(available / 2 - middle * scale, available - size * scale, 0);
    return [scale, corner(width, imageWidth, centre[0]), corner(height, imageHeight, centre[1])];
  }

  #paint(context, width, height) {
    if (this.#row < 0 || !this.#recording) return;
    const [scale, left, top] = this.#fit(width, height);
    const area = [left, top, ...this.view.size.map((side) => side * scale)];
    context.save();
    if (this.options.mirrored) context.transform(-1, 0, 0, 1, width, 0);
    context.fillStyle = "rgb(255 255 255 / 0.04)";
    if (this.#image) context.drawImage(this.#image, ...letterbox(this.#image, area));
    else context.fillRect(...area);
    if (isPressed(this.pane.querySelector(".skeleton"))) {
      const toCanvas = ([x, y]) => [left + x * scale, top + y * scale];
      for (const track of this.tracks.toReversed()) {
        const row = track.rowOf(this.view.frames[this.#row]);
        if (row >= 0) track.draw(context, row, toCanvas, this.options.style(track, this.view.times[this.#row]));
        for (const part of track.parts) {
          const partRow = part.rowOf(this.view.frames[this.#row]);
          const { colourOf } = this.options.style(track, this.view.times[this.#row]);
          if (partRow >= 0) part.draw(context, partRow, toCanvas, { colourOf, thin: true });
        }
      }
      this.options.annotate?.(context, toCanvas, this.view.frames[this.#row]);
    }
    context.restore();
  }
}
