// The entry point of score.html.

import { Comparison, deviationRow, heatRows } from "./comparison.js";
import { data } from "./data.js";
import { css, isPressed, onToggle } from "./dom.js";
import { add, rotateAboutZ, scale, subtract } from "./math.js";
import { Motion } from "./motion.js";
import { PLAIN, REFERENCE, heatColour, marksColour } from "./palette.js";
import { Clock, connectPlaybackControls } from "./playback.js";
import { marksRow } from "./plots.js";
import { Scene, framing, initialAzimuth } from "./scene.js";
import { Timeline } from "./timeline.js";
import { VideoPane } from "./video-pane.js";

const FIGURE_SPACING_M = 1.3;

const clock = new Clock(data.times);
const attempt = new Motion(data.motions.attempt);
const reference = data.motions.reference && new Motion(data.motions.reference);
const comparison = new Comparison(data.compared, attempt.joints, clock.period);
const overlayButton = document.querySelector(".overlay");

function bonesColour(bones, time) {
  const columns = comparison.columnsOf(bones);
  return columns.length ? comparison.colourOf(comparison.faultOf(comparison.rowAt(time), columns)) : PLAIN;
}

const otherSide = (joint) => joint.replace(/^(left|right)/, (side) => (side === "left" ? "right" : "left"));

/** The reference's pose as it was compared: mirrored if needed, rotated, scaled to the attempt and put at `origin`. */
function referencePose(origin) {
  const { time, heading } = comparison.referenceAt(clock.time);
  const row = reference.rowAt(time, 2 * reference.period);
  const centre = row >= 0 && reference.centreOf(row);
  if (!centre) return null;
  const { points, filled } = reference.poseAt(row);
  const pose = { points: {}, filled: {} };
  for (const [joint, point] of Object.entries(points)) {
    const [x, y, z] = scale(subtract(point, [centre[0], centre[1], 0]), attempt.size / reference.size);
    const name = data.mirrored ? otherSide(joint) : joint;
    pose.points[name] = add(rotateAboutZ([x, data.mirrored ? -y : y, z], heading), [origin[0], origin[1], 0]);
    pose.filled[name] = filled[joint];
  }
  return pose;
}

function compose(orbit) {
  const { target, extent } = framing(attempt, clock.time);
  const { size } = attempt;
  const row = attempt.rowAt(clock.time, clock.period / 4);
  const spacing = reference && !isPressed(overlayButton) ? FIGURE_SPACING_M * size : 0;
  const badge = (text, colour) => spacing && { text, colour };
  const figures = [];
  if (row >= 0) {
    const colourOf = (bones) => bonesColour(bones, clock.time);
    figures.push({ pose: attempt.poseAt(row), size, colourOf, badge: badge("Attempt", PLAIN) });
  }
  const pose = reference && referencePose(add((row >= 0 && attempt.centreOf(row)) || target, orbit.right, spacing));
  if (pose)
    figures.push({ pose, size, colourOf: () => REFERENCE, ghost: !spacing, badge: badge("Reference", REFERENCE) });
  return {
    target: add(target, orbit.right, spacing / 2),
    extent: [extent[0] + spacing, extent[1]],
    absent: row < 0,
    figures,
  };
}

const STYLES = {
  attempt: (_, time) => ({
    bold: true,
    colourOf(proximal, distal) {
      const isBone = attempt.joints[attempt.parents[attempt.joints.indexOf(distal)]] === proximal;
      return isBone ? bonesColour([distal], time) : PLAIN;
    },
  }),
  reference: () => ({ bold: true, colourOf: () => PLAIN }),
};

const views = {};
for (const pane of document.querySelectorAll(".footage")) {
  const { role } = pane.dataset;
  const view = data.views[role];
  const paneOptions = {
    style: STYLES[role],
    selectedId: () => view.tracks[0].id,
    mirrored: data.mirrored && role === "reference",
  };
  views[role] = new VideoPane(pane, view, clock, paneOptions);
}
clock.driver = views.attempt?.player ?? null;

const scene = new Scene(
  document.querySelector(".scene"),
  initialAzimuth(data.views.attempt, attempt, clock.time),
  compose,
);
onToggle(overlayButton, () => scene.repaint());

const controls = document.querySelector(".timeline");
if (controls) {
  const timeline = new Timeline(controls, clock);
  timeline.setRows([
    deviationRow(comparison, data.moments, clock),
    ...data.lanes.map(marksRow),
    ...heatRows(comparison),
  ]);
  connectPlaybackControls(controls, clock, timeline);
}
for (const bar of document.querySelectorAll("[data-deviation]")) {
  const { marks, deviation } = bar.dataset;
  bar.style.setProperty("--heat", css(marks ? marksColour(parseFloat(marks)) : heatColour(parseFloat(deviation))));
}
clock.watch((jumped) => {
  views.attempt?.follow(clock.time, 1, jumped);
  if (views.reference) {
    const { time, pace } = comparison.referenceAt(clock.time);
    views.reference.follow(time, pace, jumped);
  }
  document.querySelectorAll(".moments button").forEach((button, index) => {
    const [start, end] = data.moments[index];
    button.ariaCurrent = start - clock.period / 2 <= clock.time && clock.time <= end + clock.period / 2;
  });
  scene.repaint();
});
document.body.classList.add("ready");
