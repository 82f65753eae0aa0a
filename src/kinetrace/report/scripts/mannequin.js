// A jointed figure, as rounded parts between the joints of a pose. A part with an unseen joint is left out.

import { add, cross, length, lerp, subtract, unit } from "./vectors.js";

// Sections from one tip to the other: the share of the way from start to end, then half width and half depth, and the
// shift to the front, in metres for someone 1.70 m tall.
const SHAPES = {
  ball: [
    [-1, 0],
    [-0.87, 0.5],
    [-0.5, 0.87],
    [0, 1],
    [0.5, 0.87],
    [0.87, 0.5],
    [1, 0],
  ],
  hips: [
    [-0.42, 0],
    [-0.34, 0.06, 0.055],
    [-0.12, 0.125, 0.09, -0.008],
    [0.12, 0.145, 0.102, -0.012],
    [0.42, 0.13, 0.09, -0.004],
    [0.66, 0.108, 0.076],
    [0.72, 0],
  ],
  waist: [
    [-0.5, 0],
    [-0.4, 0.085, 0.06],
    [0.5, 0.1, 0.072],
    [1.4, 0.085, 0.06],
    [1.5, 0],
  ],
  chest: [
    [-0.02, 0],
    [0.02, 0.104, 0.076, 0.004],
    [0.28, 0.128, 0.097, 0.01],
    [0.6, 0.15, 0.108, 0.012],
    [0.9, 0.16, 0.088, 0.002],
    [1.08, 0.135, 0.062, -0.008],
    [1.19, 0.06, 0.045, -0.01],
    [1.21, 0],
  ],
  neck: [
    [-0.1, 0],
    [0, 0.045],
    [0.6, 0.038],
    [1.1, 0.04],
    [1.2, 0],
  ],
  head: [
    [-0.3, 0, 0, 0.05],
    [-0.24, 0.03, 0.032, 0.048],
    [0.02, 0.06, 0.072, 0.028],
    [0.42, 0.078, 0.097, 0.014],
    [0.74, 0.07, 0.086, 0.006],
    [0.94, 0.038, 0.047],
    [1, 0],
  ],
  visor: [
    [0.25, 0, 0, 0.055],
    [0.26, 0.066, 0.054, 0.055],
    [0.3, 0.073, 0.06, 0.055],
    [0.5, 0.073, 0.06, 0.055],
    [0.54, 0.066, 0.054, 0.055],
    [0.55, 0, 0, 0.055],
  ],
  upperArm: [
    [0.05, 0],
    [0.1, 0.04],
    [0.32, 0.048],
    [0.62, 0.043],
    [0.9, 0.034],
    [0.95, 0],
  ],
  forearm: [
    [0.04, 0],
    [0.09, 0.033],
    [0.3, 0.04],
    [0.62, 0.031],
    [0.93, 0.022],
    [0.97, 0],
  ],
  hand: [
    [0.05, 0],
    [0.2, 0.017, 0.024],
    [0.85, 0.017, 0.04],
    [1.5, 0.011, 0.032],
    [1.8, 0.007, 0.018],
    [1.85, 0],
  ],
  thigh: [
    [-0.06, 0],
    [0.01, 0.058],
    [0.2, 0.079],
    [0.55, 0.069],
    [0.91, 0.049],
    [0.96, 0],
  ],
  shank: [
    [0.03, 0],
    [0.08, 0.044],
    [0.3, 0.056],
    [0.68, 0.037],
    [0.95, 0.027],
    [0.98, 0],
  ],
  foot: [
    [-0.08, 0, 0, 0.008],
    [-0.01, 0.027, 0.026, 0.008],
    [0.28, 0.036, 0.04, 0.022],
    [0.72, 0.046, 0.023, 0.005],
    [0.99, 0.032, 0.013, -0.004],
    [1.05, 0, 0, -0.004],
  ],
};
const BALLS = { shoulder: 0.049, elbow: 0.033, wrist: 0.022, knee: 0.046, ankle: 0.03 };
const LIMBS = [
  ["upperArm", "shoulder", "elbow"],
  ["forearm", "elbow", "wrist"],
  ["hand", "wrist", "hand"],
  ["thigh", "hip", "knee"],
  ["shank", "knee", "ankle"],
];

/** The same outline through twice as many sections, with its corners cut (Chaikin's method). */
function refined(sections) {
  const mix = (a, b, share) => a.map((value, at) => value + share * (b[at] - value));
  const inner = sections.slice(1).flatMap((next, at) => [mix(sections[at], next, 0.25), mix(sections[at], next, 0.75)]);
  return [sections[0], ...inner, sections.at(-1)];
}

const OUTLINES = {};
for (const [name, sections] of Object.entries(SHAPES)) {
  const coarse = sections.map(([share, width, depth = width, shift = 0]) => [share, width, depth, shift]);
  OUTLINES[name] = { coarse, fine: refined(coarse) };
}

/**
 * Each part has an `outline` from `start` to `end`, its `left` and its `girth`; the `bones` that it shows, each named by
 * its far joint, or none for a dark part; and whether any joint that places it was `filled`.
 */
export function partsOf({ points, filled }, size) {
  const parts = [];
  const seen = (...joints) => joints.every((joint) => points[joint]);
  const across = (part) =>
    seen(`left_${part}`, `right_${part}`) && unit(subtract(points[`left_${part}`], points[`right_${part}`]));
  const shoulders = across("shoulder") || across("hip") || [0, 1, 0];
  const hips = across("hip") || shoulders;
  function put(shape, start, end, left, bones, joints, girth = size) {
    parts.push({
      outline: OUTLINES[shape],
      start,
      end,
      left,
      girth,
      bones,
      filled: joints.some((joint) => filled[joint]),
    });
  }
  const onwards = (from, towards, metres) => add(from, unit(subtract(towards, from)), metres * size);

  const collar = seen("left_shoulder", "right_shoulder")
    ? lerp(points.left_shoulder, points.right_shoulder, 0.5)
    : points.thorax;
  const middle = points.spine ?? (collar && points.pelvis && lerp(points.pelvis, collar, 0.6));
  const ribs = collar && middle && onwards(collar, middle, 0.3);
  if (ribs) put("chest", ribs, collar, shoulders, ["thorax"], ["spine", "thorax"]);
  if (middle && points.pelvis) {
    put(
      "hips",
      points.pelvis,
      onwards(points.pelvis, middle, 0.22),
      hips,
      ["spine", "left_hip", "right_hip"],
      ["pelvis", "spine"],
    );
    if (ribs)
      put("waist", onwards(points.pelvis, middle, 0.12), onwards(ribs, collar, 0.06), add(hips, shoulders), [], []);
  }
  const nape = points.neck ?? collar;
  if (nape && points.head) {
    const crown = add(points.head, unit(subtract(points.head, lerp(nape, collar ?? nape, 0.5))), 0.165 * size);
    put("neck", collar ?? nape, points.head, shoulders, [], []);
    put("head", points.head, crown, shoulders, ["neck", "head"], ["head"]);
    put("visor", points.head, crown, shoulders, [], []);
  }
  for (const side of ["left", "right"]) {
    for (const [shape, ...ends] of LIMBS) {
      const [near, far] = ends.map((joint) => `${side}_${joint}`);
      if (seen(near, far)) put(shape, points[near], points[far], shoulders, [far], [near, far]);
    }
    for (const [joint, radius] of Object.entries(BALLS)) {
      const centre = points[`${side}_${joint}`];
      if (centre) put("ball", centre, add(centre, [0, 0, radius * size]), [0, 1, 0], [], [], radius * size);
    }
    const [ankle, toe, heel] = ["ankle", "toe", "heel"].map((joint) => `${side}_${joint}`);
    if (seen(ankle, toe)) {
      const back = points[heel] ?? points[ankle];
      const sideways = cross(subtract(points[toe], back), subtract(points[ankle], back));
      put("foot", back, points[toe], length(sideways) > 1e-4 ? sideways : hips, [toe], [ankle, toe]);
    }
  }
  return parts;
}
