// Uploads the files that the user drops or chooses, one at a time.

import { element } from "../../report/scripts/dom.js";
import { $ } from "./elements.js";
import { upload } from "./requests.js";
import { currentPage, openPage, pollNow, refresh, sendChange, showError, state } from "./store.js";

let queue = Promise.resolve();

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
    const entry = element("li", { className: "entry" }, element("i"), ...labels, bar);
    $("#uploads").append(entry);
    queue = queue
      .then(() => upload(url, file, (fraction) => (bar.value = fraction)))
      .then(({ id }) => refresh().then(() => onUploaded(id, index)))
      .catch((error) => showError(error.message))
      .finally(() => (entry.remove(), pollNow()));
  });
}

const uploadAsRecordings = (files) => enqueue(files, "recordings", (id, index) => index || openPage(id));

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
    openPage(recording.id, currentPage().page); // Otherwise the new recording would open, as it is first in the list.
    enqueue(files, "recordings", (reference) =>
      sendChange("PATCH", `recordings/${recording.id}`, { reference }).then(() => openPage(recording.id, "score")),
    );
  });
  addEventListener("beforeunload", (event) => $("#uploads li") && event.preventDefault());
  acceptDrops(document);
}

/** Accepts dropped files anywhere in this document, which may be the embedded report. */
export function acceptDrops(page) {
  const setDragging = (dragging) => document.body.classList.toggle("dragging", dragging);
  page.addEventListener("dragover", (event) => (event.preventDefault(), setDragging(true)));
  page.addEventListener("dragleave", () => setDragging(false));
  page.addEventListener("drop", (event) => {
    event.preventDefault();
    setDragging(false);
    uploadAsRecordings(event.dataTransfer.files);
  });
}
