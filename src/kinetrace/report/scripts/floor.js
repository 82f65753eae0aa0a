// The floor at Z = 0, and what lies on it.

import { css } from "./dom.js";
import { turnAboutZ } from "./vectors.js";

const CELL = 0.5;
const REACH = 3.5; // metres at which the grid has faded away
const SHADES = 10;
const SHADOW_BLUR = 5;

const shadows = document.createElement("canvas");

function addLine(path, camera, points) {
  const projected = points.map(camera.project);
  if (projected.every(Boolean)) projected.forEach(([x, y], at) => (at ? path.lineTo(x, y) : path.moveTo(x, y)));
}

/** Fills a circle on the floor with a colour that fades outwards. */
export function paintGlow(context, camera, [x, y], radius, colour, alpha) {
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
  [1, 0.8, 0.4, 0.1, 0].forEach((share, at) => context.fillStyle.addColorStop(at / 4, css(colour, alpha * share)));
  context.fillRect(-1, -1, 2, 2);
  context.restore();
}

export function paintGrid(context, camera) {
  const [middleX, middleY] = camera.target;
  paintGlow(context, camera, camera.target, 2.6, [130, 150, 210], 0.26);
  const paths = Array.from({ length: SHADES }, () => new Path2D());
  for (let x = Math.floor((middleX - REACH) / CELL) * CELL; x < middleX + REACH; x += CELL) {
    for (let y = Math.floor((middleY - REACH) / CELL) * CELL; y < middleY + REACH; y += CELL) {
      for (const [dx, dy] of [
        [CELL, 0],
        [0, CELL],
      ]) {
        const path = paths[Math.floor((SHADES * Math.hypot(x + dx / 2 - middleX, y + dy / 2 - middleY)) / REACH)];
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
    context.strokeStyle = css([175, 190, 235], 0.24 * (1 - shade / SHADES) ** 1.7);
    context.stroke(path);
  });
  context.lineCap = "round";
}

/** Drawn small and enlarged, which makes blurring them cheap. */
export function paintShadows(context, camera, parts) {
  [shadows.width, shadows.height] = [camera.width, camera.height].map((side) => Math.ceil(side / SHADOW_BLUR));
  const small = shadows.getContext("2d");
  small.scale(1 / SHADOW_BLUR, 1 / SHADOW_BLUR);
  small.lineCap = "round";
  const cast = turnAboutZ([-0.5, 0.42, 0], camera.azimuth); // away from the light, which turns with the camera
  for (const { outline, start, end, girth, bones } of parts) {
    const ends = [start, end].map(([x, y, z]) => camera.project([x + cast[0] * z, y + cast[1] * z, 0]));
    if (!bones.length || !ends.every(Boolean)) continue;
    small.lineWidth = girth * ends[0][2] * Math.max(...outline.coarse.map((section) => section[1]));
    small.strokeStyle = `rgb(4 5 12 / ${Math.max(0.15, 1 - start[2] / 2.2)})`;
    small.beginPath();
    for (const [x, y] of ends) small.lineTo(x, y);
    small.stroke();
  }
  small.resetTransform();
  Object.assign(small, { filter: "blur(1px)", globalCompositeOperation: "copy" });
  small.drawImage(shadows, 0, 0);
  context.globalAlpha = 0.75;
  context.drawImage(shadows, 0, 0, shadows.width * SHADOW_BLUR, shadows.height * SHADOW_BLUR);
  context.globalAlpha = 1;
}

/** A line under these points, which fades towards the first. */
export function paintTrail(context, camera, points, colour) {
  Object.assign(context, { lineWidth: 2, lineCap: "butt" });
  points.slice(1).forEach((point, at) => {
    const path = new Path2D();
    addLine(
      path,
      camera,
      [points[at], point].map(([x, y]) => [x, y, 0]),
    );
    context.strokeStyle = css(colour, (0.6 * at) / points.length);
    context.stroke(path);
  });
  context.lineCap = "round";
}
