// The 3D pane: figures on a floor.

import { css, drawBadge, painter } from "./dom.js";
import { paintGlow, paintGrid, paintShadows, paintTrail } from "./floor.js";
import { partsOf } from "./mannequin.js";
import { Orbit } from "./orbit.js";
import { Raster } from "./raster.js";
import { add, lerp } from "./vectors.js";

const DARK_PART = [58, 64, 84];
const HIGHEST_OVER_FLOOR = 2.5; // metres, past which the floor drops out of the picture
const FADED = [70, 78, 104];

function colouredParts({ pose, size, colourOf }) {
  return partsOf(pose, size).map((part) => {
    const colour = part.bones.length ? colourOf(part.bones) : DARK_PART;
    return { ...part, colour: part.filled ? lerp(colour, FADED, 0.5) : colour };
  });
}

export class Scene {
  #raster = new Raster();
  #waiting = false;

  /**
   * `compose(orbit)` gives `{ target, room, absent, figures }`. A figure has a `pose`, a `size` and `colourOf(bones)`,
   * and may have a `badge`, a `trail`, `footprints`, or be a `ghost`.
   */
  constructor(pane, azimuth, compose) {
    Object.assign(this, { pane, compose });
    this.orbit = new Orbit(pane, azimuth, () => this.repaint());
    this.paintNow = painter(pane.querySelector("canvas"), (...canvas) => this.#paint(...canvas));
  }

  /** At most once for each refresh of the screen. */
  repaint() {
    if (this.#waiting) return;
    this.#waiting = true;
    requestAnimationFrame(() => {
      this.#waiting = false;
      this.paintNow();
    });
  }

  #paint(context, width, height) {
    const { target, room, absent, figures } = this.compose(this.orbit);
    const camera = this.orbit.camera(target, room, width, height);
    const [ghosts, solids] = [true, false].map((ghost) =>
      figures.filter((one) => !!one.ghost === ghost).flatMap(colouredParts),
    );
    this.pane.querySelector(".absent").hidden = !absent;
    paintGrid(context, camera);
    paintShadows(context, camera, solids);
    for (const { trail, footprints = [] } of figures) {
      if (trail) paintTrail(context, camera, trail, [200, 210, 245]);
      for (const [point, colour] of footprints) paintGlow(context, camera, point, 0.26, colour, 0.55);
    }
    this.#raster.draw(context, camera, ghosts, 0.6);
    this.#raster.draw(context, camera, solids, 1);
    for (const { pose, size, badge } of figures) {
      const points = Object.values(pose.points);
      if (!badge || !points.length) continue;
      const [x, y] = pose.points.head ?? points[0];
      const at = camera.project(add([x, y, Math.max(...points.map((point) => point[2]))], [0, 0, 0.2 * size]));
      if (at) drawBadge(context, badge.text, at[0], at[1] - 14, css(badge.colour));
    }
  }
}

/** A little aside from the real camera, or from straight in front, so that depth shows. */
export function homeAzimuth(view, body, time) {
  return view ? Math.atan2(-view.sight[1], -view.sight[0]) + 0.4 : body.headingNear(time) + 0.65;
}

/** The point to look at, and the metres across and up that hold a figure and the floor under it. */
export function framing(body, time) {
  const [x, y, z] = body.steadyCentreAt(time);
  const lift = Math.max(0, z - body.size);
  const floorShown = Math.min(lift, HIGHEST_OVER_FLOOR);
  const room = [1.7 * body.size, 2.4 * body.size + 1.1 * floorShown];
  return { target: [x, y, 0.92 * body.size + lift - floorShown / 2], room };
}
