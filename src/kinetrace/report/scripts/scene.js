// The 3D pane: an orbiting camera, the floor, and the figures on it.

import { createPainter, css, drawBadge, onDrag } from "./dom.js";
import { buildParts } from "./mannequin.js";
import { add, clamp, cross, dot, lerp, rotateAboutZ, subtract } from "./math.js";
import { Rasteriser } from "./rasteriser.js";

const CAMERA_DISTANCE_M = 6.5;
const KEY_ROTATION_RAD = Math.PI / 12;

/** A virtual camera that orbits a point, controlled by pointer or keyboard. */
class OrbitCamera {
  /** `home` is the initial azimuth of the camera's position, in radians from +X. */
  constructor(pane, home, changed) {
    Object.assign(this, { home, changed });
    this.#reset();
    const canvas = pane.querySelector("canvas");
    onDrag(canvas, (_, dx, dy) => this.#move(-dx / 110, dy / 160));
    const actions = {
      ArrowLeft: () => this.#move(KEY_ROTATION_RAD, 0),
      ArrowRight: () => this.#move(-KEY_ROTATION_RAD, 0),
      ArrowUp: () => this.#move(0, KEY_ROTATION_RAD / 2),
      ArrowDown: () => this.#move(0, -KEY_ROTATION_RAD / 2),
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
      if (!event.ctrlKey && document.activeElement !== canvas) return; // The user is scrolling the page.
      event.preventDefault();
      this.#move(0, 0, Math.exp(-clamp(event.deltaY, -50, 50) / 300));
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
    pane.querySelector(".reset").addEventListener("click", () => this.#reset(changed));
  }

  /** The horizontal world direction that points right on the screen. */
  get right() {
    return [-Math.sin(this.azimuth), Math.cos(this.azimuth), 0];
  }

  /** A camera that shows `extent` ([width, height] in metres) around `target`. Its x is right, y down, z forward. */
  camera(target, extent, width, height) {
    const horizontal = Math.cos(this.elevation);
    const forward = [
      -horizontal * Math.cos(this.azimuth),
      -horizontal * Math.sin(this.azimuth),
      -Math.sin(this.elevation),
    ];
    const [right, down, eye] = [this.right, cross(forward, this.right), add(target, forward, -CAMERA_DISTANCE_M)];
    const focal = this.zoom * CAMERA_DISTANCE_M * Math.min(width / extent[0], height / extent[1]);
    const rotate = (vector) => [dot(vector, right), dot(vector, down), dot(vector, forward)];
    const toCameraFrame = (point) => rotate(subtract(point, eye));
    /** Returns [x, y, pixels per metre], or null for a point behind the camera. */
    function project(point) {
      const [x, y, z] = toCameraFrame(point);
      return z < 0.6 ? null : [width / 2 + (focal * x) / z, height / 2 + (focal * y) / z, focal / z];
    }
    return { width, height, focal, target, azimuth: this.azimuth, rotate, toCameraFrame, project };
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

// The floor is at Z = 0.
const GRID_CELL_M = 0.5;
const GRID_RADIUS_M = 3.5; // The grid fades to nothing at this distance.
const GRID_SHADES = 10;
const SHADOW_DOWNSCALE = 5;

const shadowCanvas = document.createElement("canvas");

function addLine(path, camera, points) {
  const projected = points.map(camera.project);
  if (projected.every(Boolean)) projected.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
}

/** Fills a disc on the floor with a colour that fades outwards. */
function paintGlow(context, camera, [x, y], radius, colour, alpha) {
  const [centre, alongX, alongY] = [
    [x, y, 0],
    [x + 0.1, y, 0],
    [x, y + 0.1, 0],
  ].map(camera.project);
  if (!centre || !alongX || !alongY) return;
  const axes = [alongX, alongY].flatMap((end) => [0, 1].map((axis) => (end[axis] - centre[axis]) * 10 * radius));
  context.save();
  context.transform(...axes, centre[0], centre[1]);
  context.fillStyle = context.createRadialGradient(0, 0, 0, 0, 0, 1);
  [1, 0.8, 0.4, 0.1, 0].forEach((fraction, index) =>
    context.fillStyle.addColorStop(index / 4, css(colour, alpha * fraction)),
  );
  context.fillRect(-1, -1, 2, 2);
  context.restore();
}

function paintGrid(context, camera) {
  const [middleX, middleY] = camera.target;
  paintGlow(context, camera, camera.target, 2.6, [130, 150, 210], 0.26);
  const paths = Array.from({ length: GRID_SHADES }, () => new Path2D());
  for (
    let x = Math.floor((middleX - GRID_RADIUS_M) / GRID_CELL_M) * GRID_CELL_M;
    x < middleX + GRID_RADIUS_M;
    x += GRID_CELL_M
  ) {
    for (
      let y = Math.floor((middleY - GRID_RADIUS_M) / GRID_CELL_M) * GRID_CELL_M;
      y < middleY + GRID_RADIUS_M;
      y += GRID_CELL_M
    ) {
      for (const [dx, dy] of [
        [GRID_CELL_M, 0],
        [0, GRID_CELL_M],
      ]) {
        const path =
          paths[Math.floor((GRID_SHADES * Math.hypot(x + dx / 2 - middleX, y + dy / 2 - middleY)) / GRID_RADIUS_M)];
        if (path)
          addLine(path, camera, [
            [x, y, 0],
            [x + dx, y + dy, 0],
          ]);
      }
    }
  }
  Object.assign(context, { lineWidth: 1, lineCap: "butt" });
  paths.forEach((path, shade) => {
    context.strokeStyle = css([175, 190, 235], 0.24 * (1 - shade / GRID_SHADES) ** 1.7);
    context.stroke(path);
  });
  context.lineCap = "round";
}

/** Shadows are drawn at low resolution and scaled up, which makes the blur cheap. */
function paintShadows(context, camera, parts) {
  [shadowCanvas.width, shadowCanvas.height] = [camera.width, camera.height].map((side) =>
    Math.ceil(side / SHADOW_DOWNSCALE),
  );
  const shadowContext = shadowCanvas.getContext("2d");
  shadowContext.scale(1 / SHADOW_DOWNSCALE, 1 / SHADOW_DOWNSCALE);
  shadowContext.lineCap = "round";
  const shadowDirection = rotateAboutZ([-0.5, 0.42, 0], camera.azimuth); // The light moves with the camera.
  for (const { outline, start, end, girth, bones } of parts) {
    const ends = [start, end].map(([x, y, z]) =>
      camera.project([x + shadowDirection[0] * z, y + shadowDirection[1] * z, 0]),
    );
    if (!bones.length || !ends.every(Boolean)) continue;
    shadowContext.lineWidth = girth * ends[0][2] * Math.max(...outline.coarse.map((section) => section[1]));
    shadowContext.strokeStyle = `rgb(4 5 12 / ${Math.max(0.15, 1 - start[2] / 2.2)})`;
    shadowContext.beginPath();
    for (const [x, y] of ends) shadowContext.lineTo(x, y);
    shadowContext.stroke();
  }
  shadowContext.resetTransform();
  Object.assign(shadowContext, { filter: "blur(1px)", globalCompositeOperation: "copy" });
  shadowContext.drawImage(shadowCanvas, 0, 0);
  context.globalAlpha = 0.75;
  context.drawImage(shadowCanvas, 0, 0, shadowCanvas.width * SHADOW_DOWNSCALE, shadowCanvas.height * SHADOW_DOWNSCALE);
  context.globalAlpha = 1;
}

/** Draws the path of these points on the floor, fading towards the oldest. */
function paintTrail(context, camera, points, colour) {
  Object.assign(context, { lineWidth: 2, lineCap: "butt" });
  points.slice(1).forEach((point, index) => {
    const path = new Path2D();
    addLine(
      path,
      camera,
      [points[index], point].map(([x, y]) => [x, y, 0]),
    );
    context.strokeStyle = css(colour, (0.6 * index) / points.length);
    context.stroke(path);
  });
  context.lineCap = "round";
}

const DARK_PART = [58, 64, 84];
const MAX_FLOOR_DISTANCE_M = 2.5; // Above this height, the floor leaves the view.
const FADED = [70, 78, 104];

function colouredParts({ pose, size, colourOf }) {
  return buildParts(pose, size).map((part) => {
    const colour = part.bones.length ? colourOf(part.bones) : DARK_PART;
    return { ...part, colour: part.filled ? lerp(colour, FADED, 0.5) : colour };
  });
}

/** The 3D pane. */
export class Scene {
  #rasteriser = new Rasteriser();
  #repaintPending = false;

  /**
   * `compose(orbit)` returns `{ target, extent, absent, figures }`. A figure has a `pose`, a `size` and
   * `colourOf(bones)`. It may have a `badge`, a `trail`, `footprints`, or be a `ghost`.
   */
  constructor(pane, azimuth, compose) {
    Object.assign(this, { pane, compose });
    this.orbit = new OrbitCamera(pane, azimuth, () => this.repaint());
    this.paintNow = createPainter(pane.querySelector("canvas"), (...canvas) => this.#paint(...canvas));
  }

  /** Repaints at most once per animation frame. */
  repaint() {
    if (this.#repaintPending) return;
    this.#repaintPending = true;
    requestAnimationFrame(() => {
      this.#repaintPending = false;
      this.paintNow();
    });
  }

  #paint(context, width, height) {
    const { target, extent, absent, figures } = this.compose(this.orbit);
    const camera = this.orbit.camera(target, extent, width, height);
    const [ghosts, solids] = [true, false].map((ghost) =>
      figures.filter((figure) => !!figure.ghost === ghost).flatMap(colouredParts),
    );
    this.pane.querySelector(".absent").hidden = !absent;
    paintGrid(context, camera);
    paintShadows(context, camera, solids);
    for (const { trail, footprints = [] } of figures) {
      if (trail) paintTrail(context, camera, trail, [200, 210, 245]);
      for (const [point, colour] of footprints) paintGlow(context, camera, point, 0.26, colour, 0.55);
    }
    this.#rasteriser.draw(context, camera, ghosts, 0.6);
    this.#rasteriser.draw(context, camera, solids, 1);
    for (const { pose, size, badge } of figures) {
      const points = Object.values(pose.points);
      if (!badge || !points.length) continue;
      const [x, y] = pose.points.head ?? points[0];
      const position = camera.project(add([x, y, Math.max(...points.map((point) => point[2]))], [0, 0, 0.2 * size]));
      if (position) drawBadge(context, badge.text, position[0], position[1] - 14, css(badge.colour));
    }
  }
}

/** The initial azimuth: slightly to one side of the real camera, or of the body's front, so that depth is visible. */
export function initialAzimuth(view, motion, time) {
  return view ? Math.atan2(-view.direction[1], -view.direction[0]) + 0.4 : motion.headingNear(time) + 0.65;
}

/** The point to look at, and the [width, height] in metres that contain the figure and the floor below it. */
export function framing(motion, time) {
  const [x, y, z] = motion.smoothedCentreAt(time);
  const lift = Math.max(0, z - motion.size);
  const floorShown = Math.min(lift, MAX_FLOOR_DISTANCE_M);
  const extent = [1.7 * motion.size, 2.4 * motion.size + 1.1 * floorShown];
  return { target: [x, y, 0.92 * motion.size + lift - floorShown / 2], extent };
}

const thumbnailRasteriser = new Rasteriser();

/** Draws the 3D figure as a thumbnail, for a person who appears in no image. */
export function drawThumbnail(canvas, { motion, colour }, orbit) {
  const row = motion.times.length >> 1;
  createPainter(canvas, (context, width, height) => {
    const centre = motion.times.length && motion.centreOf(row);
    if (!centre) return;
    const parts = buildParts(motion.poseAt(row), motion.size).map((part) => ({ ...part, colour }));
    thumbnailRasteriser.draw(
      context,
      orbit.camera(centre, [1.3 * motion.size, 2.1 * motion.size], width, height),
      parts,
      1,
    );
  });
}
