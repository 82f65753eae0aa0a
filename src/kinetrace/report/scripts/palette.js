// Colours for the video and 3D panes, which are dark in both themes.

import { lerp } from "./math.js";

const SIDES = { left: [74, 163, 255], right: [255, 128, 96] };
// Colour stops, by deviation in degrees.
const HEAT = [
  [14, [72, 205, 165]],
  [16, [252, 205, 80]],
  [45, [250, 76, 86]],
];

export const PLAIN = [226, 230, 240];
export const REFERENCE = [140, 156, 205];
export const UNSCORED = [120, 126, 142];

/** The colour of a joint's side of the body, from its name. */
export const sideColour = (joint) => SIDES[joint.split("_")[0]] ?? PLAIN;

/** The colour of a fraction of full marks: green from 0.9, yellow at 0.85, and red from 0.4 down. */
export function marksColour(fraction) {
  const [[green], [yellow], [red]] = HEAT;
  if (fraction >= 0.85) return heatColour(green + ((0.9 - fraction) / 0.05) * (yellow - green));
  return heatColour(yellow + ((0.85 - fraction) / 0.45) * (red - yellow));
}

export function heatColour(degrees) {
  if (!Number.isFinite(degrees)) return UNSCORED;
  const above = HEAT.findIndex(([limit]) => degrees < limit);
  if (above <= 0) return HEAT.at(above)[1];
  const [[low, cool], [high, hot]] = HEAT.slice(above - 1, above + 1);
  return lerp(cool, hot, (degrees - low) / (high - low));
}
