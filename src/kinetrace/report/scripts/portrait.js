// The figure as a thumbnail, for a person of whom there is no picture.

import { painter } from "./dom.js";
import { partsOf } from "./mannequin.js";
import { Raster } from "./raster.js";
import { framing } from "./scene.js";

const raster = new Raster();

export function drawPortrait(canvas, { body, colour }, orbit) {
  const row = body.times.length >> 1;
  painter(canvas, (context, width, height) => {
    if (!body.times.length) return;
    const { target, room } = framing(body, body.times[row]);
    const parts = partsOf(body.poseAt(row), body.size).map((part) => ({ ...part, colour }));
    raster.draw(context, orbit.camera(target, room.map((metres) => 0.82 * metres), width, height), parts, 1);
  });
}
