// Rows that share one axis of time and one playhead.

import { FONT, clockText, element, onDrag, painter, themeColour } from "./dom.js";
import { clamp } from "./rows.js";

const TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
const TICK_PIXELS = 64;
const PIN_PIXELS = 25;
const FEWEST_FRAMES = 12;

/** A row is `{ kind, label, paint(context, width, height, x), update() }`, where `x(time)` gives pixels. */
export class Timeline {
  #rows = [];

  constructor(root, clock, longestSpan = Infinity) {
    Object.assign(this, { root, clock, first: clock.times[0], whole: clock.times.at(-1) - clock.times[0] });
    this.span = this.whole > 2 * longestSpan ? longestSpan : this.whole;
    this.from = this.first;
    this.shortest = Math.min(this.whole, FEWEST_FRAMES * clock.period);
    const above = root.querySelector(".above");
    onDrag(above, (event) => {
      const box = above.getBoundingClientRect();
      this.dragging = true;
      clock.seek(this.from + clamp((event.clientX - box.left) / box.width, 0, 1) * this.span);
      this.dragging = false;
    });
    root.querySelector(".zoom-in").addEventListener("click", () => this.zoom(0.5));
    root.querySelector(".zoom-out").addEventListener("click", () => this.zoom(2));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.repaint());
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
      const repaint = painter(canvas, (context, width, height) => {
        context.font = `500 11px ${FONT}`;
        if (row.kind === "plot") this.#paintGrid(context, width, height);
        row.paint(context, width, height, (time) => this.#share(time) * width, this);
      });
      const label = element("div", { className: "label" }, ...[row.label].flat());
      return { ...row, repaint, node: element("div", { className: `row ${row.kind}` }, label, canvas) };
    });
    this.root.querySelector(".rows").replaceChildren(...this.#rows.map((row) => row.node));
    this.repaint();
  }

  zoom(factor) {
    this.span = clamp(this.span * factor, this.shortest, this.whole);
    this.#place(0.5);
  }

  repaint() {
    for (const row of this.#rows) row.repaint();
    this.#placePins();
    this.root.querySelector(".zoom-in").ariaDisabled = this.span <= this.shortest;
    this.root.querySelector(".zoom-out").ariaDisabled = this.span >= this.whole;
    this.#update();
  }

  /** A pin that would cover another goes below it. */
  #placePins() {
    const apart = PIN_PIXELS / this.root.querySelector(".above").clientWidth;
    const placed = [];
    for (const pin of this.root.querySelectorAll(".pin")) {
      const share = this.#share(Number(pin.dataset.time));
      let level = 0;
      while (placed.some((other) => other.level === level && Math.abs(other.share - share) < apart)) level++;
      placed.push({ share, level });
      pin.hidden = share < -1e-3 || share > 1 + 1e-3;
      Object.assign(pin.style, { left: `${100 * share}%`, marginTop: `${level * PIN_PIXELS}px` });
    }
  }

  #share(time) {
    return (time - this.from) / this.span;
  }

  /** Puts the playhead at this share of the width, as far as the ends allow. */
  #place(share) {
    this.from = clamp(this.clock.time - share * this.span, this.first, this.first + this.whole - this.span);
    this.repaint();
  }

  #follow() {
    const share = this.#share(this.clock.time);
    if (!this.dragging && (share < 0 || share > 1)) this.#place(this.clock.playing ? 0.05 : 0.5);
    else this.#update();
  }

  #update() {
    this.root.querySelector(".playhead").style.left = `${100 * clamp(this.#share(this.clock.time), 0, 1)}%`;
    for (const row of this.#rows) row.update?.();
  }

  #ticks(width) {
    const step = TICKS.find((tick) => (tick / this.span) * width >= TICK_PIXELS) ?? TICKS.at(-1);
    const ticks = [];
    for (let count = Math.ceil(this.from / step); count * step <= this.to; count++) {
      const text = clockText(count * step, step < 0.1 ? 2 : step < 1 ? 1 : 0);
      ticks.push([Math.round(this.#share(count * step) * width), text]);
    }
    return ticks;
  }

  #paintAxis(context, width, height) {
    Object.assign(context, { fillStyle: themeColour("soft"), textAlign: "center", textBaseline: "middle" });
    for (const [x, text] of this.#ticks(width)) {
      const half = context.measureText(text).width / 2;
      context.fillText(text, clamp(x, half, width - half), height / 2);
    }
  }

  #paintGrid(context, width, height) {
    context.fillStyle = themeColour("grid");
    for (const [x] of this.#ticks(width)) context.fillRect(x, 0, 1, height);
  }
}
