// The timeline: rows that share a time axis and a playhead.

import { FONT, createPainter, element, formatTime, onDrag, themeColour } from "./dom.js";
import { clamp } from "./math.js";

const TICK_STEPS_S = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
const MIN_TICK_SPACING_PX = 64;
const LABEL_GAP_PX = 8;
const PIN_SIZE_PX = 25;
const MIN_VISIBLE_FRAMES = 12;

/** A row is `{ kind, label, paint(context, width, height, x), update() }`, where `x(time)` gives pixels. */
export class Timeline {
  #rows = [];

  constructor(root, clock, initialSpan = Infinity) {
    Object.assign(this, { root, clock, first: clock.times[0], duration: clock.times.at(-1) - clock.times[0] });
    this.span = this.duration > 2 * initialSpan ? initialSpan : this.duration;
    this.from = this.first;
    this.minSpan = Math.min(this.duration, MIN_VISIBLE_FRAMES * clock.period);
    const overlay = root.querySelector(".above");
    onDrag(overlay, (event) => {
      const box = overlay.getBoundingClientRect();
      this.dragging = true;
      clock.seek(this.from + clamp((event.clientX - box.left) / box.width, 0, 1) * this.span);
      this.dragging = false;
    });
    root.querySelector(".zoom-in").addEventListener("click", () => this.zoom(0.5));
    root.querySelector(".zoom-out").addEventListener("click", () => this.zoom(2));
    for (const theme of ["(prefers-color-scheme: dark)", "print"])
      matchMedia(theme).addEventListener("change", () => this.repaint());
    addEventListener("resize", () => this.#placePins());
    clock.watch(() => this.#follow());
  }

  get to() {
    return this.from + this.span;
  }

  setRows(rows) {
    const axis = { kind: "axis", label: "", paint: (...canvas) => this.#paintAxis(...canvas) };
    this.#rows = [axis, ...rows].map((row) => {
      const canvas = element("canvas");
      const repaint = createPainter(canvas, (context, width, height) => {
        context.font = `500 11px ${FONT}`;
        if (row.kind === "plot") this.#paintGrid(context, width, height);
        row.paint(context, width, height, (time) => this.#fractionOf(time) * width, this);
      });
      const label = element("div", { className: "label" }, ...[row.label].flat());
      return { ...row, repaint, node: element("div", { className: `row ${row.kind}` }, label, canvas) };
    });
    this.root.querySelector(".rows").replaceChildren(...this.#rows.map((row) => row.node));
    this.repaint();
  }

  zoom(factor) {
    this.span = clamp(this.span * factor, this.minSpan, this.duration);
    this.#scrollTo(0.5);
  }

  repaint() {
    for (const row of this.#rows) row.repaint();
    this.#placePins();
    this.root.querySelector(".zoom-in").ariaDisabled = this.span <= this.minSpan;
    this.root.querySelector(".zoom-out").ariaDisabled = this.span >= this.duration;
    this.#update();
  }

  /** A pin that would overlap another is moved below it. */
  #placePins() {
    const minGap = PIN_SIZE_PX / this.root.querySelector(".above").clientWidth;
    const placed = [];
    for (const pin of this.root.querySelectorAll(".pin")) {
      const fraction = this.#fractionOf(Number(pin.dataset.time));
      let level = 0;
      while (placed.some((other) => other.level === level && Math.abs(other.fraction - fraction) < minGap)) level++;
      placed.push({ fraction, level });
      pin.hidden = fraction < -1e-3 || fraction > 1 + 1e-3;
      Object.assign(pin.style, { left: `${100 * fraction}%`, marginTop: `${level * PIN_SIZE_PX}px` });
    }
  }

  #fractionOf(time) {
    return (time - this.from) / this.span;
  }

  /** Scrolls so that the playhead is at this fraction of the width, as far as the ends allow. */
  #scrollTo(fraction) {
    this.from = clamp(this.clock.time - fraction * this.span, this.first, this.first + this.duration - this.span);
    this.repaint();
  }

  #follow() {
    const fraction = this.#fractionOf(this.clock.time);
    if (!this.dragging && (fraction < 0 || fraction > 1)) this.#scrollTo(this.clock.playing ? 0.05 : 0.5);
    else this.#update();
  }

  #update() {
    this.root.querySelector(".playhead").style.left = `${100 * clamp(this.#fractionOf(this.clock.time), 0, 1)}%`;
    for (const row of this.#rows) row.update?.();
  }

  #ticks(width) {
    const step = TICK_STEPS_S.find((tick) => (tick / this.span) * width >= MIN_TICK_SPACING_PX) ?? TICK_STEPS_S.at(-1);
    const ticks = [];
    for (let count = Math.ceil(this.from / step); count * step <= this.to; count++) {
      const text = formatTime(count * step, step < 0.1 ? 2 : step < 1 ? 1 : 0);
      ticks.push([Math.round(this.#fractionOf(count * step) * width), text]);
    }
    return ticks;
  }

  #paintAxis(context, width, height) {
    Object.assign(context, { fillStyle: themeColour("muted"), textAlign: "center", textBaseline: "middle" });
    let free = -Infinity; // A label at either end is moved inwards, where it could touch its neighbour.
    for (const [x, text] of this.#ticks(width)) {
      const half = context.measureText(text).width / 2;
      const centre = clamp(x, half, width - half);
      if (centre - half < free) continue;
      context.fillText(text, centre, height / 2);
      free = centre + half + LABEL_GAP_PX;
    }
  }

  #paintGrid(context, width, height) {
    context.fillStyle = themeColour("grid");
    for (const [x] of this.#ticks(width)) context.fillRect(x, 0, 1, height);
  }
}
