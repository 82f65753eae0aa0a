// The latest state from the server, and the requests that change it. A reload loses nothing.

import { $ } from "./elements.js";
import { ServerError, request, sleep } from "./requests.js";

const BUSY_POLL_MS = 300;
const IDLE_POLL_MS = 2000;

export const state = { recordings: [], targets: [], rubrics: {}, limits: null, people: new Map(), closed: false };
const listeners = [];
let [lastRequest, lastResponse] = [0, 0];
let wake = () => {};

export const watch = (listener) => listeners.push(listener);
export const notify = () => listeners.forEach((listener) => listener());
export const recordingById = (id) => state.recordings.find((recording) => recording.id === id);
export const scoredAgainst = ({ id }) => state.recordings.filter((other) => other.settings.reference === id);
export const isPending = (step) => !step.url && !step.failure;

/** The people in a recording, or undefined until it has been tracked. */
export const peopleOf = (recording) => state.people.get(peopleUrl(recording));

/** Until the thumbnails of corrected IDs are made, the tracker's are shown. */
export const peopleUrl = (recording) => recording?.steps.people?.url ?? recording?.steps.tracking.url;

/** The step that gives a recording its capture: tracking, and then any corrections. */
export const captureStep = ({ steps }) =>
  [steps.tracking, steps.parts].find((step) => step && !step.url) ?? steps.corrected ?? steps.tracking;

const MOTION_FILE = /\.(bvh|trc|c3d)$/;
export const isCorrectable = (recording) =>
  Boolean(peopleOf(recording)?.length) && !MOTION_FILE.test(recording.views[0].stored);

/** The open recording and its page, read from the URL. */
export function currentPage() {
  const [id, page] = location.hash.slice(1).split("/");
  const recording = recordingById(id) ?? state.recordings[0];
  const isOptional = ["score", "class", "gait", "changes"].includes(page);
  const exists = page === "correct" ? isCorrectable(recording) : isOptional && recording?.steps[page];
  return { recording, page: exists ? page : "report" };
}

/** Adds an entry to the browser's history, so that Back returns to the page before. */
export function openPage(id, page = "report") {
  if (location.hash !== `#${id}/${page}`) history.pushState(null, "", `#${id}/${page}`);
  notify();
}

/** Writes the open recording into the URL. Otherwise the next upload would take its place, as the newest. */
function pinOpenRecording() {
  const { recording } = currentPage();
  if (recording && !location.hash.startsWith(`#${recording.id}/`))
    history.replaceState(null, "", `#${recording.id}/report`);
}

export function showError(text) {
  const message = $("#error span");
  const earlier = $("#error").hidden ? [] : message.textContent.split("\n");
  message.textContent = [...new Set([...earlier, text])].join("\n");
  $("#error").hidden = false;
}

export async function refresh() {
  const number = ++lastRequest;
  try {
    const response = await request("GET", "state");
    const missing = response.recordings.map(peopleUrl).filter((url) => url && !state.people.has(url));
    // A recording may be deleted between the two requests.
    await Promise.allSettled(missing.map(async (url) => state.people.set(url, await request("GET", url))));
    if (number < lastResponse) return;
    Object.assign(state, response, { closed: false });
    pinOpenRecording();
  } catch {
    state.closed = true;
  }
  lastResponse = number;
  notify();
}

/** Sends a change, and returns whether the server accepted it. */
export async function sendChange(method, url, body) {
  let accepted = true;
  try {
    await request(method, url, body);
  } catch (error) {
    if (error instanceof ServerError) showError(error.message);
    accepted = false;
  }
  await refresh();
  wake();
  return accepted;
}

export async function poll() {
  while (!state.quit) {
    await refresh();
    const busy = state.recordings.some(
      (recording) => !captureStep(recording).failure && Object.values(recording.steps).some(isPending),
    );
    await Promise.race([sleep(busy ? BUSY_POLL_MS : IDLE_POLL_MS), new Promise((resolve) => (wake = resolve))]);
  }
}

export const pollNow = () => wake();
