// Uploads the files that the user drops or chooses, one at a time.

import { element } from "../../report/scripts/dom.js";
import { $ } from "./elements.js";
import { ServerError, upload } from "./requests.js";
import { currentPage, openPage, pollNow, refresh, sendChange, showError, state } from "./store.js";

const cancellation = new AbortController();
let queue = Promise.resolve();
let userActions = 0; // The number of clicks and keys so far, which shows whether the user has gone on working.

export const pendingUploads = () => [...document.querySelectorAll("#uploads b")].map((name) => name.textContent);
export const cancelUploads = () => cancellation.abort();

/** The browser does not say why an upload broke off, so this asks the server how it is. */
async function describeFailure(file, error) {
  if (error instanceof ServerError) return error.message;
  if (!state.quit) await refresh();
  if (state.quit || state.closed) return `${file.name} was not added, because kinetrace has stopped. Add it again.`;
  if (file.size > state.limits.free_bytes)
    return `${file.name}: there is not enough disk space. Delete some recordings or other files.`;
  return `${file.name}: it could not be read to the end. Check that it is still there, and add it again.`;
}

/** Repeats the server's checks, because a browser gets no error message if it is refused during an upload. */
function validationError(file) {
  const { bytes, suffixes } = state.limits;
  if (!suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix)))
    return "this is not a video, photo or motion file. Use a format such as .mp4 or .mov.";
  return file.size > bytes && `the file is larger than the limit of ${bytes / 1e9} GB. Trim the video.`;
}

/** Calls `onUploaded(id, index)` for each file, with the ID of the recording that it was added to. */
function enqueue(files, url, onUploaded = () => {}) {
  [...files].forEach((file, index) => {
    const problem = validationError(file);
    if (problem) return showError(`${file.name}: ${problem}`);
    const bar = element("progress", { value: 0 });
    const labels = [element("b", {}, file.name), element("span", { className: "hint" }, "Copying")];
    const entry = element("li", { className: "entry" }, element("i"), element("span", {}, ...labels), bar);
    $("#uploads").append(entry);
    queue = queue
      .then(() => upload(url, file, (fraction) => (bar.value = fraction), cancellation.signal))
      .then(({ id }) => refresh().then(() => onUploaded(id, index)))
      .catch(async (error) => showError(await describeFailure(file, error)))
      .finally(() => (entry.remove(), pollNow()));
  });
}

/** Returns a function like `openPage`, which does nothing if the user has clicked or typed in the meantime. */
function openUnlessBusy() {
  const actions = userActions;
  return (id, page) => actions === userActions && openPage(id, page);
}

function uploadAsRecordings(files) {
  const open = openUnlessBusy();
  enqueue(files, "recordings", (id, index) => index || open(id));
}

function onFilesChosen(selector, onFiles) {
  $(selector).addEventListener("change", ({ target }) => {
    onFiles(target.files, currentPage().recording);
    target.value = "";
  });
}

export function connectUploads() {
  onFilesChosen("#new-recordings", uploadAsRecordings);
  onFilesChosen("#new-views", (files, recording) => enqueue(files, `recordings/${recording.id}/views`));
  onFilesChosen("#new-reference", (files, recording) => {
    const open = openUnlessBusy();
    enqueue(files, "recordings", (reference) =>
      sendChange("PATCH", `recordings/${recording.id}`, { reference }).then(() => open(recording.id, "score")),
    );
  });
  addEventListener("beforeunload", (event) => $("#uploads li") && event.preventDefault());
  acceptDrops(document);
}

/** Accepts dropped files anywhere in this document, which may be the embedded report, and counts its user's actions. */
export function acceptDrops(page) {
  const setDragging = (dragging) => document.body.classList.toggle("dragging", dragging);
  for (const type of ["pointerdown", "keydown", "input"])
    page.addEventListener(type, ({ target }) => target.type === "file" || userActions++, { capture: true });
  page.addEventListener("dragover", (event) => (event.preventDefault(), setDragging(true)));
  page.addEventListener("dragleave", () => setDragging(false));
  page.addEventListener("drop", (event) => {
    event.preventDefault();
    setDragging(false);
    uploadAsRecordings(event.dataTransfer.files);
  });
}
