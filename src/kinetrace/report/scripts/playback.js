// The playback clock and its controls.

import { element, formatTime, onToggle } from "./dom.js";
import { clamp, periodOf, rowBefore, rowNear } from "./math.js";

/** The current time, which every pane of a page shows. It is always the time of a frame. */
export class Clock {
  row = 0;
  playing = false;
  speed = 1;
  /** The video player that drives the clock during playback. If it is null, wall-clock time is used. */
  driver = null;
  #listeners = [];
  #exactTime = 0;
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

  /** Calls `listener(jumped)` now and at each change. `jumped` is true after a seek, and false during playback. */
  watch(listener) {
    this.#listeners.push(listener);
    listener(true);
  }

  show(row) {
    this.row = clamp(row, 0, this.times.length - 1);
    this.#exactTime = this.time;
    this.#notify(true);
  }

  seek(time) {
    this.show(rowNear(this.times, time));
  }

  setSpeed(speed) {
    this.speed = speed;
    this.#notify(false);
  }

  play() {
    this.playing = true;
    this.show(this.atEnd ? 0 : this.row);
    let previous = performance.now();
    const tick = (now) => {
      this.#request = requestAnimationFrame(tick);
      if (!this.driver) this.advance(this.#exactTime + (clamp(now - previous, 0, 250) / 1000) * this.speed);
      previous = now;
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
    this.#exactTime = time;
    if (row === this.row) return;
    this.row = row;
    if (this.atEnd) this.pause();
    else this.#notify(false);
  }

  #notify(jumped) {
    for (const listener of this.#listeners) listener(jumped);
  }
}

const SPEEDS = [0.1, 0.25, 0.5, 1, 2];

/** Connects the playback buttons, the scrubber and the keyboard to the clock. */
export function connectPlaybackControls(root, clock, timeline) {
  const [play, scrubber] = [root.querySelector(".play"), root.querySelector(".scrubber")];
  const [now, total] = root.querySelector(".time").children;
  const last = clock.times.length - 1;
  const decimals = clock.period < 0.009 ? 3 : 2;
  const toggle = () => (clock.playing ? clock.pause() : clock.play());

  play.addEventListener("click", toggle);
  root.querySelector(".step-back").addEventListener("click", () => step(clock, -1));
  root.querySelector(".step-forward").addEventListener("click", () => step(clock, 1));
  scrubber.max = last;
  scrubber.addEventListener("input", () => clock.show(scrubber.valueAsNumber));
  total.textContent = `/ ${formatTime(clock.times[last], decimals)}`;
  clock.watch(() => {
    now.textContent = formatTime(clock.time, decimals);
    scrubber.value = clock.row;
    scrubber.setAttribute("aria-valuetext", now.textContent);
    scrubber.style.setProperty("--fraction", clock.row / last);
    play.setAttribute("aria-label", clock.playing ? "Pause" : "Play");
  });
  connectSpeed(root.querySelector(".speed"), clock);
  connectSound(root.querySelector(".sound"), clock.driver);
  connectKeys(clock, timeline, toggle);
  document.addEventListener("click", (event) => {
    const time = event.target.closest("[data-time]")?.dataset.time;
    if (time === undefined) return;
    clock.pause();
    clock.seek(Number(time));
    document.querySelector(".stage").scrollIntoView({ block: "nearest" });
  });
}

/** Speeds are relative to real time. A slow-motion video starts at the speed at which it was stored. */
function connectSpeed(select, clock) {
  const stored = Number((1 / (clock.driver?.slowdown ?? 1)).toPrecision(3));
  const speeds = [...new Set([...SPEEDS, stored])].sort((a, b) => a - b);
  select.append(...speeds.map((speed) => element("option", { value: speed, selected: speed === stored }, `${speed}×`)));
  select.addEventListener("change", () => clock.setSpeed(Number(select.value)));
  clock.setSpeed(stored);
}

function connectSound(button, driver) {
  button.hidden = !driver?.hasSound;
  onToggle(button, (on) => (driver.element.muted = !on));
}

function step(clock, direction, bySecond) {
  const row = bySecond ? rowNear(clock.times, clock.time + direction) : clock.row;
  if (!bySecond) clock.pause();
  clock.show(row === clock.row ? row + direction : row);
}

function connectKeys(clock, timeline, toggle) {
  const actions = {
    " ": toggle,
    ArrowLeft: (event) => step(clock, -1, event.shiftKey),
    ArrowRight: (event) => step(clock, 1, event.shiftKey),
    Home: () => clock.show(0),
    End: () => clock.show(Infinity),
    "+": () => timeline.zoom(0.5),
    "=": () => timeline.zoom(0.5),
    "-": () => timeline.zoom(2),
  };
  onPlaybackKey((event) => actions[event.key](event));
}

const TEXT_FIELDS = "textarea, input:not([type=radio], [type=checkbox], [type=range], [type=file])";
// For each playback key, the controls that use it themselves when they were reached by keyboard.
const KEY_OWNERS = {
  " ": "select, button, summary, [type=checkbox], [type=file]",
  ArrowLeft: "select, [type=radio], [role=application]",
  ArrowRight: "select, [type=radio], [role=application]",
  Home: "select",
  End: "select",
  "+": "[role=application]",
  "=": "[role=application]",
  "-": "[role=application]",
};

/**
 * Calls `pressed(event)` for each playback key, unless the focused control needs that key, or `isActive()` is false.
 * A click leaves the focus on a control, but the user expects the keys to go on controlling playback.
 */
export function onPlaybackKey(pressed, isActive = () => true) {
  let clicked = null;
  function rememberControl({ target }) {
    clicked = target.closest("label")?.control ?? target.closest("button, input, select, summary, [tabindex]");
  }
  function handleKey(event) {
    const { key, target } = event;
    if (key === "Tab") clicked = null;
    if (!Object.hasOwn(KEY_OWNERS, key) || event.ctrlKey || event.metaKey || event.altKey || !isActive()) return;
    const mayOwnKey = target !== clicked || "+=-".includes(key); // A clicked figure is still zoomed by keyboard.
    if (target.closest(TEXT_FIELDS) || (mayOwnKey && target.closest(KEY_OWNERS[key]))) return;
    event.preventDefault();
    event.stopPropagation();
    pressed(event);
  }
  document.addEventListener("pointerdown", rememberControl, { capture: true });
  document.addEventListener("keydown", handleKey, { capture: true });
}
