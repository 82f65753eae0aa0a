// A camera that circles a point, by pointer or by keys.

import { onDrag } from "./dom.js";
import { clamp } from "./rows.js";
import { add, cross, dot, subtract } from "./vectors.js";

const DISTANCE = 6.5;
const KEY_TURN = Math.PI / 12;

export class Orbit {
  /** `home` is the azimuth to start at: radians from +X to where the camera stands. */
  constructor(pane, home, changed) {
    Object.assign(this, { home, changed });
    this.#reset();
    const canvas = pane.querySelector("canvas");
    onDrag(canvas, (_, dx, dy) => this.#move(-dx / 110, dy / 160));
    const actions = {
      ArrowLeft: () => this.#move(KEY_TURN, 0),
      ArrowRight: () => this.#move(-KEY_TURN, 0),
      ArrowUp: () => this.#move(0, KEY_TURN / 2),
      ArrowDown: () => this.#move(0, -KEY_TURN / 2),
      "+": () => this.#move(0, 0, 1.2),
      "=": () => this.#move(0, 0, 1.2),
      "-": () => this.#move(0, 0, 1 / 1.2),
      0: () => this.#reset(changed),
    };
    canvas.addEventListener("keydown", (event) => {
      if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key]();
    });
    const zoom = (event) => {
      if (!event.ctrlKey && document.activeElement !== canvas) return; // the page is being scrolled
      event.preventDefault();
      this.#move(0, 0, Math.exp(-clamp(event.deltaY, -50, 50) / 300));
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
    pane.querySelector(".reset").addEventListener("click", () => this.#reset(changed));
  }

  /** The level direction that is to the right on the screen. */
  get right() {
    return [-Math.sin(this.azimuth), Math.cos(this.azimuth), 0];
  }

  /** A camera that shows `room`, metres across and up, about `target`. Its axes are x right, y down and z ahead. */
  camera(target, room, width, height) {
    const level = Math.cos(this.elevation);
    const ahead = [-level * Math.cos(this.azimuth), -level * Math.sin(this.azimuth), -Math.sin(this.elevation)];
    const [right, down, eye] = [this.right, cross(ahead, this.right), add(target, ahead, -DISTANCE)];
    const focal = this.zoom * DISTANCE * Math.min(width / room[0], height / room[1]);
    const turn = (vector) => [dot(vector, right), dot(vector, down), dot(vector, ahead)];
    const toEye = (point) => turn(subtract(point, eye));
    /** x, y and pixels a metre; null behind the camera. */
    function project(point) {
      const [x, y, z] = toEye(point);
      return z < 0.6 ? null : [width / 2 + (focal * x) / z, height / 2 + (focal * y) / z, focal / z];
    }
    return { width, height, focal, target, azimuth: this.azimuth, turn, toEye, project };
  }

  #reset(then) {
    Object.assign(this, { azimuth: this.home, elevation: 0.24, zoom: 1 });
    then?.();
  }

  #move(azimuth, elevation, zoom = 1) {
    this.azimuth += azimuth;
    this.elevation = clamp(this.elevation + elevation, -0.1, Math.PI / 2);
    this.zoom = clamp(this.zoom * zoom, 0.25, 3);
    this.changed();
  }
}
