// Synchronises a video element with the clock. It reports the frame that is displayed, not the one requested.

import { element } from "./dom.js";
import { clamp, periodOf, rowNear } from "./math.js";

const RATE_RANGE = [1 / 16, 16]; // The playback rates that browsers accept.
const LAG_GAIN = 3; // The rate rises by this much per second of lag.
const MAX_LAG_S = 0.4;
const FRAME_TIMEOUT_MS = 150; // The wait for a frame callback after a seek. It doubles at each retry.

export class VideoPlayer {
  #requestedRow = -1;
  #displayedRow = -1;
  #retries = 0;
  #timer = 0;
  #target = null;

  /** `video.times` are the media timestamps of the capture's `times`. Calls `onFrame(row)` and `onError()`. */
  constructor(video, times, clock, onFrame, onError) {
    Object.assign(this, {
      times,
      clock,
      timestamps: video.times,
      hasSound: video.sound,
      period: periodOf(video.times),
    });
    this.slowdown = (this.timestamps.at(-1) - this.timestamps[0]) / (times.at(-1) - times[0]) || 1;
    this.element = element("video", { muted: true, playsInline: true, preload: "auto", ariaHidden: true });
    this.element.addEventListener("error", () => {
      if (clock.driver === this) clock.driver = null;
      onError();
    });
    this.element.addEventListener("loadedmetadata", () => this.#target && this.follow(...this.#target, true));
    this.element.addEventListener("seeked", () => {
      if (clock.playing) return;
      this.#seek(this.#row);
      clearTimeout(this.#timer);
      // A hidden page gets no frame callbacks, so waiting for an animation frame avoids useless retries.
      this.#timer = setTimeout(requestAnimationFrame, FRAME_TIMEOUT_MS * 2 ** this.#retries, () => this.#retrySeek());
    });
    this.element.addEventListener("ended", () => this.#drivesClock && clock.advance(Infinity));
    const presented = (_, { mediaTime }) => {
      this.element.requestVideoFrameCallback(presented);
      const row = rowNear(this.timestamps, mediaTime);
      const inside =
        mediaTime > this.timestamps[0] - this.period / 2 && mediaTime < this.timestamps.at(-1) + this.period / 2;
      this.#displayedRow = inside ? row : -1;
      if (inside) onFrame(row);
      if (this.#drivesClock && !this.element.seeking) clock.advance(times[row]);
    };
    this.element.requestVideoFrameCallback(presented);
    this.element.src = video.url;
  }

  get #row() {
    return rowNear(this.times, this.#target[0]);
  }

  get #drivesClock() {
    return this.clock.driver === this && this.clock.playing;
  }

  /** Shows the frame at `time`, which advances `pace` times as fast as the clock. */
  follow(time, pace, jumped) {
    const video = this.element;
    this.#target = [time, pace];
    if (!video.readyState || video.error) return;
    const row = this.#row;
    if (!this.clock.playing) {
      video.pause();
      // An interrupted seek displays nothing, so during scrubbing the next seek waits for `seeked`.
      if (!video.seeking) this.#seek(row);
      return;
    }
    const rate = pace * this.clock.speed * this.slowdown;
    const lag = this.#drivesClock ? 0 : this.timestamps[row] + this.period / 2 - video.currentTime;
    if (jumped || (!video.seeking && Math.abs(lag) > MAX_LAG_S * Math.max(rate, 1) + this.period)) {
      video.currentTime = this.#timeInside(row);
    } else if (!video.seeking) {
      this.#setRate(rate + LAG_GAIN * lag);
    }
    if (jumped) this.#setRate(rate);
    this.#requestedRow = -1;
    // Playing a video that has ended would restart it. `play()` rejects if a pause interrupts it, which is harmless.
    if (video.paused && !video.ended) video.play().catch(() => {});
  }

  #setRate(rate) {
    const allowed = clamp(rate, ...RATE_RANGE);
    if (Math.abs(allowed / this.element.playbackRate - 1) > 0.02) this.element.playbackRate = allowed;
  }

  #seek(row) {
    if (row === this.#requestedRow) return;
    this.element.currentTime = this.#timeInside(row);
    [this.#requestedRow, this.#retries] = [row, 0];
  }

  /**
   * Chromium does not report a frame that arrives during the previous frame's callback, and a paused video presents
   * no later frame. Seeking again triggers a callback, but the time must differ or the seek is skipped.
   */
  #retrySeek() {
    if (this.clock.playing || this.element.seeking || [-1, this.#displayedRow].includes(this.#requestedRow)) return;
    this.element.currentTime = this.#timeInside(this.#requestedRow, ++this.#retries % 2 ? 0.4 : undefined);
  }

  /** A timestamp well inside the frame's duration, because browsers round times. */
  #timeInside(row, fraction = 1 / 3) {
    const next = this.timestamps[row + 1] ?? Infinity;
    return this.timestamps[row] + Math.min(next - this.timestamps[row], this.period) * fraction;
  }
}
