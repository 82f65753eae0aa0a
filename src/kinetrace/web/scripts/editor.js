// The entry point of the editor, in which the user corrects keypoints and IDs. The app's page embeds it.

import { unpackAll } from "../../report/scripts/data.js";
import { css } from "../../report/scripts/dom.js";
import { clamp, rowNear } from "../../report/scripts/math.js";
import { Motion } from "../../report/scripts/motion.js";
import { PLAIN, sideColour } from "../../report/scripts/palette.js";
import { personRows } from "../../report/scripts/person-rows.js";
import { Clock, connectPlaybackControls } from "../../report/scripts/playback.js";
import { forEachColumn } from "../../report/scripts/plots.js";
import { Scene, framing, initialAzimuth } from "../../report/scripts/scene.js";
import { Timeline } from "../../report/scripts/timeline.js";
import { VideoPane } from "../../report/scripts/video-pane.js";
import { KeypointHandles } from "./editor-handles.js";
import { connectTools, showTools } from "./editor-tools.js";
import { $, setText } from "./elements.js";
import { ServerError, request } from "./requests.js";

const INITIAL_SPAN_S = 30;
const MAX_PERSON_LANES = 8;

const viewsUrl = new URLSearchParams(location.search).get("views");
const [, recordingId] = viewsUrl.split("/");
const fetchData = async (url) => unpackAll(await request("GET", url));
const [views, keypoints] = await Promise.all([viewsUrl, `recordings/${recordingId}/keypoints`].map(fetchData));
const clock = new Clock(views[0].times);

/** `range` is null, or the clock's first and last selected row. `camera` is an index into `views`. */
const editor = {
  views,
  keypoints,
  clock,
  person: null,
  joint: null,
  range: null,
  camera: 0,
  update,
  send,
  get view() {
    return views[this.camera];
  },
  get pane() {
    return panes[this.camera];
  },
  get track() {
    return this.pane.tracks.find(({ id }) => id === this.person);
  },
  onPress() {
    if (!clock.playing) return;
    clock.pause();
    clock.seek(displayedTime());
  },
  onSelectJoint: (joint) => update({ joint }),
  onSelectPerson: (person) => enqueue(() => request("PATCH", `recordings/${recordingId}`, { person })),
  onMove(joint, frame, point) {
    const view = views[1] ? editor.camera + 1 : null;
    const span = { first_frame: frame, last_frame: frame };
    return send({ kind: "move", person: editor.person, ...span, joints: [joint], points: [point], view });
  },
};
let recording = null; // As the app's page last described it.
let fitted = null; // The selected person's motion and angles.
let [requestedKey, shownKey] = [null, null]; // These name the results that `fitted` is to be from, and is from.
let [queue, pendingRequests] = [Promise.resolve(), 0];
let scene = null;

const displayedTime = () => editor.view.times[rowNear(editor.view.frames, Number(editor.pane.pane.dataset.frame))];

function trackStyle(track) {
  const bold = track.id === editor.person;
  const bySide = (proximal, distal) => (sideColour(proximal) === sideColour(distal) ? sideColour(distal) : PLAIN);
  return { bold, numbered: editor.keypoints.ids.length > 1, colourOf: bold ? bySide : () => track.colour };
}

const panes = views.map((view, index) => {
  const node = $("#camera-pane").content.firstElementChild.cloneNode(true);
  node.querySelector(".tag").textContent = view.name;
  $(".scene").before(node);
  if (view.video) view.video.url = new URL(view.video.url, new URL(viewsUrl, location)).href;
  const options = { style: trackStyle, selectedId: () => editor.person, annotate: (...args) => handles.draw(...args) };
  const pane = new VideoPane(node, { ...view, tracks: keypoints.tracks[index] }, clock, options);
  const handles = new KeypointHandles(pane, editor);
  return pane;
});

const timeline = clock.times.length > 1 ? new Timeline($(".timeline"), clock, INITIAL_SPAN_S) : null;

/** Shades the selected frames. It is a row so that it follows the timeline's zoom. */
const selectionRow = {
  kind: "empty",
  label: "",
  paint() {},
  update() {
    $(".selection").hidden = !editor.range;
    const edges = (editor.range ?? []).map((row) => clamp((clock.times[row] - timeline.from) / timeline.span, 0, 1));
    Object.assign($(".selection").style, { left: `${100 * edges[0]}%`, right: `${100 * (1 - edges[1])}%` });
  },
};

/** Shows in which frames a person is, and so where an ID breaks off. */
function presenceRow(track) {
  const times = Float64Array.from(track.times, (time) => clock.times[rowNear(clock.times, time)]);
  function paint(context, width, height) {
    context.fillStyle = css(track.colour, track.id === editor.person ? 1 : 0.5);
    forEachColumn(times, timeline, width, (pixel) => context.fillRect(pixel, 0, 1, height));
  }
  return { kind: "lane strip", label: `Person ${track.id}`, paint };
}

function showTimeline() {
  const distance = ({ id }) => Math.abs(id - editor.person);
  const nearest = editor.pane.tracks.toSorted((a, b) => distance(a) - distance(b)).slice(0, MAX_PERSON_LANES);
  const lanes = editor.pane.tracks.filter((track) => nearest.includes(track)).map(presenceRow);
  timeline?.setRows([selectionRow, ...lanes, ...(fitted ? personRows(fitted, clock) : [])]);
}

function compose() {
  const { motion } = fitted;
  const row = motion.rowAt(clock.time, clock.period / 4);
  const colourOf = ([bone]) => sideColour(bone);
  const figures = row < 0 ? [] : [{ pose: motion.poseAt(row), size: motion.size, colourOf }];
  return { ...framing(motion, clock.time), absent: row < 0, figures };
}

function update(changes) {
  Object.assign(editor, changes);
  if ("keypoints" in changes) panes.forEach((pane, index) => pane.setTracks(editor.keypoints.tracks[index]));
  if ("camera" in changes) {
    clock.pause();
    panes.forEach((pane, index) => (pane.pane.hidden = index !== editor.camera));
    clock.driver = editor.camera ? null : editor.pane.player; // Only the first camera's rows are the clock's.
    editor.pane.follow(clock.time, 1, true);
  }
  if (["keypoints", "camera", "person"].some((name) => name in changes)) showTimeline();
  if (timeline) selectionRow.update();
  editor.pane.repaint();
  showTools(editor);
}

function showStatus() {
  const failure = recording?.steps.corrected?.failure;
  const isCurrent = !pendingRequests && shownKey === resultKey();
  setText("#status", failure ? "Not updated" : !editor.person ? "" : isCurrent ? "Up to date" : "Updating…");
  if (failure) showError(`${failure} Undo the last correction.`);
}

function showError(text) {
  setText("#error", text ?? "");
  $("#error").hidden = !text;
}

/** Sends requests one at a time, so that quick edits arrive in order. The app's page then sends the new state. */
function enqueue(sendRequest) {
  pendingRequests++;
  showStatus();
  queue = queue.then(async () => {
    try {
      await sendRequest();
      showError(null);
    } catch (error) {
      showError(error instanceof ServerError ? error.message : "kinetrace is not running, so this was not saved.");
    }
    await askForState("changed");
    pendingRequests--;
    showStatus();
  });
  return queue;
}

/** `change` is an edit, "undo" or "redo". */
function send(change) {
  return enqueue(async () => {
    await request("POST", `recordings/${recordingId}/edits`, { tracked: recording.tracked, change });
    update({ keypoints: await fetchData(`recordings/${recordingId}/keypoints`) });
  });
}

/** Resolves when the app's page has fetched the state anew, and passed it on. */
function askForState(occasion) {
  const { port1, port2 } = new MessageChannel();
  parent.postMessage(occasion, location.origin, [port2]);
  return new Promise((resolve) => (port1.onmessage = ({ data }) => resolve(receiveState(data))));
}

/** Everything that the selected person's angles depend on. It is undefined while the bodies are being fitted. */
function resultKey() {
  if (!recording?.person_known) return undefined;
  const { tracking, parts = tracking, corrected = parts } = recording.steps;
  const { person, height, cutoff, standing } = recording.settings;
  return corrected.url && JSON.stringify([corrected.url, person, height, cutoff, standing]);
}

async function loadFitted(key) {
  requestedKey = key;
  const data = await fetchData(`recordings/${recordingId}/motion`).catch(() => null);
  if (key !== requestedKey) return;
  if (!data) return (requestedKey = null); // A later edit, or a standing trial, is not processed yet.
  if (data.angles && fitted?.angles?.plots.length === data.angles.plots.length) data.angles.initial = fitted.angles.initial;
  [fitted, shownKey] = [{ ...data, motion: new Motion(data.motion) }, key];
  scene ??= new Scene($(".scene"), initialAzimuth(views[0], fitted.motion, clock.time), compose);
  scene.repaint();
  showTimeline();
  showStatus();
}

function receiveState(state) {
  if (state?.id !== recordingId) return;
  recording = state;
  const { ids, edits } = editor.keypoints;
  const person = recording.person_known ? (recording.settings.person ?? ids[0]) : null;
  if (person !== editor.person) {
    update({ person });
    const times = editor.track?.times ?? [];
    if (clock.time < times[0] || clock.time > times.at(-1)) clock.seek(times[0]);
  }
  if (!pendingRequests && (recording.edit_counts[recording.tracked] ?? 0) !== edits.length) {
    // The recording was corrected in another window.
    fetchData(`recordings/${recordingId}/keypoints`).then((keypoints) => update({ keypoints }), () => {});
  }
  if (resultKey() && resultKey() !== requestedKey) loadFitted(resultKey());
  showStatus();
}

$("#camera").hidden = !views[1];
$("#camera").append(...views.map(({ name }, index) => new Option(name, index)));
$("#camera").addEventListener("change", ({ target }) => update({ camera: Number(target.value) }));
$(".timeline").hidden = !timeline;
update({ camera: 0 });
if (timeline) connectPlaybackControls($(".timeline"), clock, timeline);
connectTools(editor);
clock.watch((jumped) => {
  editor.pane.follow(clock.time, 1, jumped);
  scene?.repaint();
  showTools(editor);
});
addEventListener("message", ({ origin, data }) => origin === location.origin && receiveState(data));
await askForState("opened");
document.body.classList.add("ready");
