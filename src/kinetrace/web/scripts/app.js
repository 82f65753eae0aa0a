// The entry point of the app's page.

import { connectDownloads, showDownloads } from "./downloads.js";
import { $ } from "./elements.js";
import { connectRecordings, showRecordings } from "./recording-list.js";
import { request } from "./requests.js";
import { connectResult, showResult } from "./result.js";
import { connectSettings, showSettings } from "./settings.js";
import { currentPage, notify, poll, refresh, scoredAgainst, sendChange, state, watch } from "./store.js";
import { cancelUploads, connectUploads, pendingUploads } from "./uploads.js";

function showPage() {
  const closed = Boolean(state.closed || state.quit);
  document.body.classList.toggle("closed", closed);
  document.body.classList.toggle("empty", !state.recordings.length);
  $("#closed").hidden = !closed;
  $("#recording").hidden = !state.recordings.length;
}

function deleteRecording() {
  const { recording } = currentPage();
  const attempts = scoredAgainst(recording).map((attempt) => attempt.title);
  const users = state.recordings
    .filter((other) => other !== recording)
    .filter(({ settings }) => [settings.standing, settings.before, ...settings.pooled].includes(recording.id))
    .map((other) => other.title);
  const question = [
    `Delete ${recording.title} and its results from kinetrace? Your original file is not affected.`,
    ...(attempts.length
      ? [`It is a reference, so the scores of these will be deleted too: ${attempts.join(", ")}.`]
      : []),
    ...(users.length ? [`The analysis of these uses it, and will change: ${users.join(", ")}.`] : []),
  ];
  if (confirm(question.join("\n\n"))) sendChange("DELETE", `recordings/${recording.id}`);
}

function quit() {
  const names = pendingUploads().join(", ");
  if (names && !confirm(`Still copying: ${names}. If you quit now, you will have to add them again. Quit anyway?`))
    return;
  state.quit = true;
  cancelUploads();
  notify();
  request("POST", "quit").catch(() => {}); // The server may have stopped already.
}

connectRecordings();
for (const listener of [showPage, showRecordings, showSettings, showResult, showDownloads]) watch(listener);
await refresh();
connectUploads();
connectSettings();
connectResult();
connectDownloads();
addEventListener("popstate", notify);
$("#error button").addEventListener("click", () => ($("#error").hidden = true));
$("#delete").addEventListener("click", deleteRecording);
$("#quit").addEventListener("click", quit);
document.body.classList.add("ready");
poll();
