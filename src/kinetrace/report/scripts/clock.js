// The one time that everything on a page shows. It always rests on a frame.

import { clamp, periodOf, rowBefore, rowNear } from "./rows.js";

export class Clock {
  row = 0;
  playing = false;
  speed = 1;
  /** A video that sets the time while it plays; without one, the wall clock does. */
  leader = null;
  #listeners = [];
  #running = 0;
  #request = 0;

  constructor(times) {
    this.times = times;
    this.period = periodOf(times);
  }

  get time() {
    return this.times[this.row];
  }

  get atEnd() {
    return this.row === this.times.length - 1;
  }

  /** Calls `listener(jumped)` now and at each change. `jumped` is false where playing has only moved time on. */
  watch(listener) {
    this.#listeners.push(listener);
    listener(true);
  }

  show(row) {
    this.row = clamp(row, 0, this.times.length - 1);
    this.#running = this.time;
    this.#announce(true);
  }

  seek(time) {
    this.show(rowNear(this.times, time));
  }

  setSpeed(speed) {
    this.speed = speed;
    this.#announce(false);
  }

  play() {
    this.playing = true;
    this.show(this.atEnd ? 0 : this.row);
    let before = performance.now();
    const tick = (now) => {
      this.#request = requestAnimationFrame(tick);
      if (!this.leader) this.advance(this.#running + (clamp(now - before, 0, 250) / 1000) * this.speed);
      before = now;
    };
    cancelAnimationFrame(this.#request);
    this.#request = requestAnimationFrame(tick);
  }

  pause() {
    cancelAnimationFrame(this.#request);
    this.playing = false;
    this.show(this.row);
  }

  advance(time) {
    const row = rowBefore(this.times, time);
    this.#running = time;
    if (row === this.row) return;
    this.row = row;
    if (this.atEnd) this.pause();
    else this.#announce(false);
  }

  #announce(jumped) {
    for (const listener of this.#listeners) listener(jumped);
  }
}
