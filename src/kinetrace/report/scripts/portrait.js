// The figure as a thumbnail, for a person of whom there is no picture.

import { painter } from "./dom.js";
import { partsOf } from "./mannequin.js";
import { Raster } from "./raster.js";

const raster = new Raster();

export function drawPortrait(canvas, { body, colour }, orbit) {
  const row = body.times.length >> 1;
  painter(canvas, (context, width, height) => {
    const centre = body.times.length && body.centreOf(row);
    if (!centre) return;
    const parts = partsOf(body.poseAt(row), body.size).map((part) => ({ ...part, colour }));
    raster.draw(context, orbit.camera(centre, [1.3 * body.size, 2.1 * body.size], width, height), parts, 1);
  });
}
