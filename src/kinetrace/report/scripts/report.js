// The entry point of report.html.

import { data } from "./data.js";
import { lerp, rowBefore } from "./math.js";
import { Motion } from "./motion.js";
import { PLAIN, sideColour } from "./palette.js";
import { personRows } from "./person-rows.js";
import { Clock, connectPlaybackControls } from "./playback.js";
import { Scene, drawThumbnail, framing, initialAzimuth } from "./scene.js";
import { Timeline } from "./timeline.js";
import { VideoPane } from "./video-pane.js";

const INITIAL_SPAN_S = 30;
const TRAIL_S = 2;

const clock = new Clock(data.times);
const people = data.people.map((person) => ({ ...person, motion: new Motion(person.motion) }));
const several = people.length > 1;
const linkedId = Number(new URLSearchParams(location.hash.slice(1)).get("person")); // As in report.html#person=2.
let selected = people.find(({ id }) => id === linkedId) ?? people[0];

function trackStyle(track) {
  const bold = track.id === selected.id;
  const bySide = (proximal, distal) => (sideColour(proximal) === sideColour(distal) ? sideColour(distal) : PLAIN);
  return { bold, numbered: several, colourOf: bold ? bySide : () => track.colour };
}

function figureOf(person) {
  const { motion, colour, id } = person;
  const row = motion.rowAt(clock.time, clock.period / 4);
  if (row < 0) return [];
  const figure = { pose: motion.poseAt(row), size: motion.size, badge: several && { text: String(id), colour } };
  if (person !== selected) return [{ ...figure, colourOf: () => lerp(colour, [120, 128, 150], 0.75) }];
  const footprints = ["left", "right"].flatMap((side, foot) => {
    const [ankle, toe] = [figure.pose.points[`${side}_ankle`], figure.pose.points[`${side}_toe`]];
    return motion.contacts?.[2 * row + foot] && ankle ? [[lerp(ankle, toe ?? ankle, 0.35), sideColour(side)]] : [];
  });
  const trail = [];
  for (let past = rowBefore(motion.times, clock.time - TRAIL_S); past <= row; past++) trail.push(motion.centreOf(past));
  return [{ ...figure, footprints, trail: trail.filter(Boolean), colourOf: ([bone]) => sideColour(bone) }];
}

function compose() {
  const absent = selected.motion.rowAt(clock.time, clock.period / 4) < 0;
  return { ...framing(selected.motion, clock.time), absent, figures: people.flatMap(figureOf) };
}

function selectPerson(person) {
  selected = person;
  for (const panel of document.querySelectorAll("[data-person]"))
    panel.hidden = Number(panel.dataset.person) !== person?.id;
  timeline?.setRows(person ? personRows(person, clock) : []);
  const times = person?.motion.times ?? [];
  if (times.length && (clock.time < times[0] || clock.time > times.at(-1))) clock.seek(person.motion.firstWholeTime());
  for (const pane of [...views, scene]) pane?.repaint();
}

const paneOptions = { style: trackStyle, selectedId: () => selected?.id };
const views = [...document.querySelectorAll(".footage")].map(
  (pane, index) => new VideoPane(pane, data.views[index], clock, paneOptions),
);
clock.driver = views[0]?.player ?? null;

const scene =
  selected &&
  new Scene(document.querySelector(".scene"), initialAzimuth(data.views[0], selected.motion, clock.time), compose);

const controls = document.querySelector(".timeline");
const timeline = controls && new Timeline(controls, clock, INITIAL_SPAN_S);
if (controls) connectPlaybackControls(controls, clock, timeline);

document.querySelectorAll(".person").forEach((label, index) => {
  label.addEventListener("change", () => selectPerson(people[index]));
  label.querySelector("input").checked = people[index] === selected;
  const canvas = label.querySelector("canvas");
  if (canvas) drawThumbnail(canvas, people[index], scene.orbit);
});
clock.watch((jumped) => {
  for (const view of views) view.follow(clock.time, 1, jumped);
  scene?.repaint();
});
if (selected?.motion.times.length && !views.length) clock.seek(selected.motion.firstWholeTime());
selectPerson(selected);
document.body.classList.add("ready");
