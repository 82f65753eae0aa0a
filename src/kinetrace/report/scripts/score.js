// The page of one score.

import { Body } from "./body.js";
import { Clock } from "./clock.js";
import { Comparison } from "./comparison.js";
import { data } from "./data.js";
import { css, isPressed, onToggle } from "./dom.js";
import { Footage } from "./footage.js";
import { marksRow } from "./lanes.js";
import { PLAIN, REFERENCE, heatColour } from "./palette.js";
import { Scene, framing, homeAzimuth } from "./scene.js";
import { deviationRow, heatRows } from "./score-rows.js";
import { Timeline } from "./timeline.js";
import { connectTransport } from "./transport.js";
import { add, scale, subtract, turnAboutZ } from "./vectors.js";

const APART = 1.3; // metres between the figures

const clock = new Clock(data.times);
const attempt = new Body(data.bodies.attempt);
const reference = data.bodies.reference && new Body(data.bodies.reference);
const comparison = new Comparison(data.compared, attempt.joints, clock.period);
const overlayButton = document.querySelector(".overlay");

function bonesColour(bones, time) {
  const columns = comparison.columnsOf(bones);
  return columns.length ? heatColour(comparison.worstOf(comparison.rowAt(time), columns)) : PLAIN;
}

const otherSide = (joint) => joint.replace(/^(left|right)/, (side) => (side === "left" ? "right" : "left"));

/** The reference as it was compared: mirrored if asked, turned, and of the attempt's size, over the point `over`. */
function referencePose(over) {
  const { time, heading } = comparison.referenceAt(clock.time);
  const row = reference.rowAt(time, 2 * reference.period);
  const centre = row >= 0 && reference.centreOf(row);
  if (!centre) return null;
  const { points, filled } = reference.poseAt(row);
  const pose = { points: {}, filled: {} };
  for (const [joint, point] of Object.entries(points)) {
    const [x, y, z] = scale(subtract(point, [centre[0], centre[1], 0]), attempt.size / reference.size);
    const name = data.mirrored ? otherSide(joint) : joint;
    pose.points[name] = add(turnAboutZ([x, data.mirrored ? -y : y, z], heading), [over[0], over[1], 0]);
    pose.filled[name] = filled[joint];
  }
  return pose;
}

function compose(orbit) {
  const { target, room } = framing(attempt, clock.time);
  const { size } = attempt;
  const row = attempt.rowAt(clock.time, clock.period / 4);
  const apart = reference && !isPressed(overlayButton) ? APART * size : 0;
  const badge = (text, colour) => apart && { text, colour };
  const figures = [];
  if (row >= 0) {
    const colourOf = (bones) => bonesColour(bones, clock.time);
    figures.push({ pose: attempt.poseAt(row), size, colourOf, badge: badge("Attempt", PLAIN) });
  }
  const pose = reference && referencePose(add((row >= 0 && attempt.centreOf(row)) || target, orbit.right, apart));
  if (pose)
    figures.push({ pose, size, colourOf: () => REFERENCE, ghost: !apart, badge: badge("Reference", REFERENCE) });
  return { target: add(target, orbit.right, apart / 2), room: [room[0] + apart, room[1]], absent: row < 0, figures };
}

const STYLES = {
  attempt: (_, time) => ({
    bold: true,
    colourOf(near, far) {
      const isBone = attempt.joints[attempt.parents[attempt.joints.indexOf(far)]] === near;
      return isBone ? bonesColour([far], time) : PLAIN;
    },
  }),
  reference: () => ({ bold: true, colourOf: () => PLAIN }),
};

const views = {};
for (const pane of document.querySelectorAll(".footage")) {
  const { role } = pane.dataset;
  const view = data.views[role];
  const look = {
    style: STYLES[role],
    chosen: () => view.tracks[0].id,
    mirrored: data.mirrored && role === "reference",
  };
  views[role] = new Footage(pane, view, clock, look);
}
clock.leader = views.attempt?.player ?? null;

const scene = new Scene(
  document.querySelector(".scene"),
  homeAzimuth(data.views.attempt, attempt, clock.time),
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
  connectTransport(controls, clock, timeline);
}
for (const bar of document.querySelectorAll("[data-deviation]")) {
  bar.style.setProperty("--heat", css(heatColour(parseFloat(bar.dataset.deviation))));
}
clock.watch((jumped) => {
  views.attempt?.follow(clock.time, 1, jumped);
  if (views.reference) {
    const { time, pace } = comparison.referenceAt(clock.time);
    views.reference.follow(time, pace, jumped);
  }
  document.querySelectorAll(".moments button").forEach((button, at) => {
    const [start, end] = data.moments[at];
    button.ariaCurrent = start - clock.period / 2 <= clock.time && clock.time <= end + clock.period / 2;
  });
  scene.repaint();
});
document.body.classList.add("ready");
