// The entry point of the app's page.

import { connectDownloads, showDownloads } from "./downloads.js";
import { $ } from "./elements.js";
import { showRecordings } from "./recording-list.js";
import { request } from "./requests.js";
import { showResult } from "./result.js";
import { connectSettings, showSettings } from "./settings.js";
import { currentPage, notify, poll, refresh, sendChange, state, titleOf, watch } from "./store.js";
import { connectUploads } from "./uploads.js";

function showPage() {
  const closed = Boolean(state.closed || state.quit);
  document.body.classList.toggle("closed", closed);
  document.body.classList.toggle("empty", !state.recordings.length);
  $("#closed").hidden = !closed;
  $("#recording").hidden = !state.recordings.length;
}

for (const listener of [showPage, showRecordings, showSettings, showResult, showDownloads]) watch(listener);
await refresh();
connectUploads();
connectSettings();
connectDownloads();
$("#error button").addEventListener("click", () => ($("#error").hidden = true));
$("#delete").addEventListener("click", () => {
  const { recording } = currentPage();
  const question = `Delete ${titleOf(recording)} and its results from kinetrace? Your original file is not affected.`;
  if (confirm(question)) sendChange("DELETE", `recordings/${recording.id}`);
});
$("#quit").addEventListener("click", () => {
  state.quit = true;
  notify();
  request("POST", "quit").catch(() => {}); // The server may have stopped already.
});
document.body.classList.add("ready");
poll();
