// The page of one capture.

import { Body } from "./body.js";
import { Clock } from "./clock.js";
import { data } from "./data.js";
import { Footage } from "./footage.js";
import { PLAIN, sideColour } from "./palette.js";
import { personRows } from "./person-rows.js";
import { drawPortrait } from "./portrait.js";
import { rowBefore } from "./rows.js";
import { Scene, framing, homeAzimuth } from "./scene.js";
import { Timeline } from "./timeline.js";
import { connectTransport } from "./transport.js";
import { lerp } from "./vectors.js";

const LONGEST_SPAN_S = 30;
const TRAIL_S = 2;

const clock = new Clock(data.times);
const people = data.people.map((person) => ({ ...person, body: new Body(person.body) }));
const several = people.length > 1;
let chosen = people[0];

function trackStyle(track) {
  const bold = track.id === chosen.id;
  const bySide = (near, far) => (sideColour(near) === sideColour(far) ? sideColour(far) : PLAIN);
  return { bold, numbered: several, colourOf: bold ? bySide : () => track.colour };
}

function figureOf(person) {
  const { body, colour, id } = person;
  const row = body.rowAt(clock.time, clock.period / 4);
  if (row < 0) return [];
  const figure = { pose: body.poseAt(row), size: body.size, badge: several && { text: String(id), colour } };
  if (person !== chosen) return [{ ...figure, colourOf: () => lerp(colour, [120, 128, 150], 0.75) }];
  const footprints = ["left", "right"].flatMap((side, foot) => {
    const [ankle, toe] = [figure.pose.points[`${side}_ankle`], figure.pose.points[`${side}_toe`]];
    return body.contacts?.[2 * row + foot] && ankle ? [[lerp(ankle, toe ?? ankle, 0.35), sideColour(side)]] : [];
  });
  const trail = [];
  for (let past = rowBefore(body.times, clock.time - TRAIL_S); past <= row; past++) trail.push(body.centreOf(past));
  return [{ ...figure, footprints, trail: trail.filter(Boolean), colourOf: ([bone]) => sideColour(bone) }];
}

function compose() {
  const absent = chosen.body.rowAt(clock.time, clock.period / 4) < 0;
  return { ...framing(chosen.body, clock.time), absent, figures: people.flatMap(figureOf) };
}

function choose(person) {
  chosen = person;
  for (const panel of document.querySelectorAll("[data-person]"))
    panel.hidden = Number(panel.dataset.person) !== person?.id;
  timeline?.setRows(person ? personRows(person, clock) : []);
  const times = person?.body.times ?? [];
  if (times.length && (clock.time < times[0] || clock.time > times.at(-1))) clock.seek(times[0]);
  for (const pane of [...views, scene]) pane?.repaint();
}

const look = { style: trackStyle, chosen: () => chosen?.id };
const views = [...document.querySelectorAll(".footage")].map(
  (pane, at) => new Footage(pane, data.views[at], clock, look),
);
clock.leader = views[0]?.player ?? null;

const scene =
  chosen && new Scene(document.querySelector(".scene"), homeAzimuth(data.views[0], chosen.body, clock.time), compose);

const controls = document.querySelector(".timeline");
const timeline = controls && new Timeline(controls, clock, LONGEST_SPAN_S);
if (controls) connectTransport(controls, clock, timeline);

document.querySelectorAll(".person").forEach((label, at) => {
  label.addEventListener("change", () => choose(people[at]));
  const canvas = label.querySelector("canvas");
  if (canvas) drawPortrait(canvas, people[at], scene.orbit);
});
clock.watch((jumped) => {
  for (const view of views) view.follow(clock.time, 1, jumped);
  scene?.repaint();
});
choose(chosen);
document.body.classList.add("ready");
