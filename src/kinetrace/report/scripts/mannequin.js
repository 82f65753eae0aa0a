// The 3D figure: rounded parts between the joints of a pose. A part with an unseen joint is omitted.

import { add, cross, length, lerp, subtract, unit } from "./math.js";

// Each shape is a list of elliptical cross-sections: [position from start (0) to end (1), half width, half depth,
// forward shift]. Lengths are in metres for a person 1.70 m tall.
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
  palm: [
    [0.05, 0],
    [0.2, 0.026, 0.017],
    [0.6, 0.04, 0.016],
    [0.98, 0.04, 0.011],
    [1.08, 0],
  ],
  phalanx: [
    [-0.2, 0],
    [0, 0.009],
    [1, 0.008],
    [1.15, 0],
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
const JOINT_RADII_M = { shoulder: 0.049, elbow: 0.033, wrist: 0.022, knee: 0.046, ankle: 0.03 };
const LIMBS = [
  ["upperArm", "shoulder", "elbow"],
  ["forearm", "elbow", "wrist"],
  ["hand", "wrist", "hand"],
  ["thigh", "hip", "knee"],
  ["shank", "knee", "ankle"],
];
const FINGER_BONES = ["thumb", "index", "middle", "ring", "pinky"].flatMap((finger) => {
  const joints = finger === "thumb" ? ["cmc", "mcp", "ip", "tip"] : ["mcp", "pip", "dip", "tip"];
  return joints.slice(1).map((end, index) => [`${finger}_${joints[index]}`, `${finger}_${end}`]);
});

/** Smooths an outline by doubling its cross-sections (Chaikin's corner cutting). */
function subdivide(sections) {
  const mix = (a, b, fraction) => a.map((value, index) => value + fraction * (b[index] - value));
  const inner = sections
    .slice(1)
    .flatMap((next, index) => [mix(sections[index], next, 0.25), mix(sections[index], next, 0.75)]);
  return [sections[0], ...inner, sections.at(-1)];
}

const OUTLINES = {};
for (const [name, sections] of Object.entries(SHAPES)) {
  const coarse = sections.map(([fraction, width, depth = width, shift = 0]) => [fraction, width, depth, shift]);
  OUTLINES[name] = { coarse, fine: subdivide(coarse) };
}

/**
 * Builds the parts of a pose. Each has an `outline` from `start` to `end`, a `left` direction and a `girth` scale.
 * Its `bones` are named by their distal joints, and are empty for a dark connecting part. It is `filled` if any joint
 * that positions it was inferred.
 */
export function buildParts({ points, filled, hands, headAxes }, size) {
  const parts = [];
  const seen = (...joints) => joints.every((joint) => points[joint]);
  const lateralAxis = (part) =>
    seen(`left_${part}`, `right_${part}`) && unit(subtract(points[`left_${part}`], points[`right_${part}`]));
  const shoulders = lateralAxis("shoulder") || lateralAxis("hip") || [0, 1, 0];
  const hips = lateralAxis("hip") || shoulders;
  function addPart(shape, start, end, left, bones, joints, girth = size) {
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
  const stepTowards = (from, towards, metres) => add(from, unit(subtract(towards, from)), metres * size);

  const collar = seen("left_shoulder", "right_shoulder")
    ? lerp(points.left_shoulder, points.right_shoulder, 0.5)
    : points.thorax;
  const middle = points.spine ?? (collar && points.pelvis && lerp(points.pelvis, collar, 0.6));
  const ribs = collar && middle && stepTowards(collar, middle, 0.3);
  if (ribs) addPart("chest", ribs, collar, shoulders, ["thorax"], ["spine", "thorax"]);
  if (middle && points.pelvis) {
    addPart(
      "hips",
      points.pelvis,
      stepTowards(points.pelvis, middle, 0.22),
      hips,
      ["spine", "left_hip", "right_hip"],
      ["pelvis", "spine"],
    );
    if (ribs)
      addPart(
        "waist",
        stepTowards(points.pelvis, middle, 0.12),
        stepTowards(ribs, collar, 0.06),
        add(hips, shoulders),
        [],
        [],
      );
  }
  const nape = points.neck ?? collar;
  if (nape && points.head) {
    const up = headAxes?.up ?? unit(subtract(points.head, lerp(nape, collar ?? nape, 0.5)));
    const [crown, ears] = [add(points.head, up, 0.165 * size), headAxes?.left ?? shoulders];
    addPart("neck", collar ?? nape, points.head, shoulders, [], []);
    addPart("head", points.head, crown, ears, ["neck", "head"], ["head"]);
    addPart("visor", points.head, crown, ears, [], []);
  }
  for (const side of ["left", "right"]) {
    const finger = (name) => hands?.points[`${side}_${name}`];
    if (finger("wrist")) {
      const [hand, across] = [`${side}_hand`, unit(subtract(finger("index_mcp"), finger("pinky_mcp")))];
      const knuckles = lerp(finger("middle_mcp"), finger("ring_mcp"), 0.35);
      const bones = FINGER_BONES.map((ends) => ["phalanx", ...ends.map(finger)]);
      for (const [shape, start, end] of [["palm", finger("wrist"), knuckles], ...bones]) {
        addPart(shape, start, end, across, [hand], []);
        parts.at(-1).filled = hands.filled[`${side}_wrist`];
      }
    }
    for (const [shape, ...ends] of LIMBS) {
      if (shape === "hand" && finger("wrist")) continue;
      const [proximal, distal] = ends.map((joint) => `${side}_${joint}`);
      if (seen(proximal, distal))
        addPart(shape, points[proximal], points[distal], shoulders, [distal], [proximal, distal]);
    }
    for (const [joint, radius] of Object.entries(JOINT_RADII_M)) {
      const centre = points[`${side}_${joint}`];
      if (centre) addPart("ball", centre, add(centre, [0, 0, radius * size]), [0, 1, 0], [], [], radius * size);
    }
    const [ankle, toe, heel] = ["ankle", "toe", "heel"].map((joint) => `${side}_${joint}`);
    if (seen(ankle, toe)) {
      const back = points[heel] ?? points[ankle];
      const sideways = cross(subtract(points[toe], back), subtract(points[ankle], back));
      addPart("foot", back, points[toe], length(sideways) > 1e-4 ? sideways : hips, [toe], [ankle, toe]);
    }
  }
  return parts;
}
