// A video kept in step with the clock. It reports the frame that it really shows, not the one it was asked for.

import { element } from "./dom.js";
import { clamp, periodOf, rowNear } from "./rows.js";

const RATES = [1 / 16, 16]; // what browsers accept
const CATCH_UP = 3; // of the lag, each second
const SEEK_BEYOND_S = 0.4;
const PATIENCE_MS = 150; // for word of a frame once its seek is over; it doubles at each try

export class Player {
  #asked = -1;
  #shown = -1;
  #tries = 0;
  #timer = 0;
  #wanted = null;

  /** `video.times` are the player's seconds for each of `times`. Calls `shown(row)` and `failed()`. */
  constructor(video, times, clock, shown, failed) {
    Object.assign(this, { times, clock, stamps: video.times, hasSound: video.sound, period: periodOf(video.times) });
    this.slowdown = (this.stamps.at(-1) - this.stamps[0]) / (times.at(-1) - times[0]) || 1;
    this.element = element("video", { muted: true, playsInline: true, preload: "auto", ariaHidden: true });
    this.element.addEventListener("error", () => {
      if (clock.leader === this) clock.leader = null;
      failed();
    });
    this.element.addEventListener("loadedmetadata", () => this.#wanted && this.follow(...this.#wanted, true));
    this.element.addEventListener("seeked", () => {
      if (clock.playing) return;
      this.#seek(this.#row);
      clearTimeout(this.#timer);
      // A hidden page is told of no frames, and gets no animation frames either.
      this.#timer = setTimeout(requestAnimationFrame, PATIENCE_MS * 2 ** this.#tries, () => this.#insist());
    });
    this.element.addEventListener("ended", () => this.#leads && clock.advance(Infinity));
    const presented = (_, { mediaTime }) => {
      this.element.requestVideoFrameCallback(presented);
      const row = rowNear(this.stamps, mediaTime);
      const inside = mediaTime > this.stamps[0] - this.period / 2 && mediaTime < this.stamps.at(-1) + this.period / 2;
      this.#shown = inside ? row : -1;
      if (inside) shown(row);
      if (this.#leads && !this.element.seeking) clock.advance(times[row]);
    };
    this.element.requestVideoFrameCallback(presented);
    this.element.src = video.url;
  }

  get #row() {
    return rowNear(this.times, this.#wanted[0]);
  }

  get #leads() {
    return this.clock.leader === this && this.clock.playing;
  }

  /** Shows `time`, which moves `pace` times as fast as the clock. */
  follow(time, pace, jumped) {
    const video = this.element;
    this.#wanted = [time, pace];
    if (!video.readyState || video.error) return;
    const row = this.#row;
    if (!this.clock.playing) {
      video.pause();
      // A seek that replaces another shows nothing, so while scrubbing the next one waits for `seeked`.
      if (!video.seeking) this.#seek(row);
      return;
    }
    const rate = pace * this.clock.speed * this.slowdown;
    const lag = this.#leads ? 0 : this.stamps[row] + this.period / 2 - video.currentTime;
    if (jumped || (!video.seeking && Math.abs(lag) > SEEK_BEYOND_S * Math.max(rate, 1) + this.period)) {
      video.currentTime = this.#middleOf(row);
    } else if (!video.seeking) {
      this.#setRate(rate + CATCH_UP * lag);
    }
    if (jumped) this.#setRate(rate);
    this.#asked = -1;
    // A follower that has ended would start again from 0. A pause that interrupts this is no error.
    if (video.paused && !video.ended) video.play().catch(() => {});
  }

  #setRate(rate) {
    const allowed = clamp(rate, ...RATES);
    if (Math.abs(allowed / this.element.playbackRate - 1) > 0.02) this.element.playbackRate = allowed;
  }

  #seek(row) {
    if (row === this.#asked) return;
    this.element.currentTime = this.#middleOf(row);
    [this.#asked, this.#tries] = [row, 0];
  }

  /**
   * Chromium never reports a frame that arrives just as it calls back for the one before, and while paused no later
   * frame comes to put that right. Seeking again brings one; a seek to the very same time would be skipped.
   */
  #insist() {
    if (this.clock.playing || this.element.seeking || [-1, this.#shown].includes(this.#asked)) return;
    this.element.currentTime = this.#middleOf(this.#asked, ++this.#tries % 2 ? 0.4 : undefined);
  }

  /** Well inside the frame, since browsers round times. */
  #middleOf(row, share = 1 / 3) {
    const next = this.stamps[row + 1] ?? Infinity;
    return this.stamps[row] + Math.min(next - this.stamps[row], this.period) * share;
  }
}
