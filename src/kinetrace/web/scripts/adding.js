// Files that are dropped or chosen, sent one at a time.

import { element } from "../../report/scripts/dom.js";
import { upload } from "./requests.js";
import { $ } from "./nodes.js";
import { change, complain, go, hurry, place, refresh, state } from "./store.js";

let queue = Promise.resolve();

/** A browser that is refused in the middle of sending hears no reason, so what can be is checked here too. */
function objectionTo(file) {
  const { bytes, suffixes } = state.limits;
  if (!suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix)))
    return "this is not a video, a photo or a motion file. Give one such as .mp4 or .mov.";
  return file.size > bytes && `it is larger than the limit of ${bytes / 1e9} GB. Cut it shorter.`;
}

/** Calls `arrived(id, number)` with the take that each file has gone into. */
function send(files, url, arrived = () => {}) {
  [...files].forEach((file, number) => {
    const objection = objectionTo(file);
    if (objection) return complain(`${file.name}: ${objection}`);
    const bar = element("progress", { value: 0 });
    const words = [element("b", {}, file.name), element("span", { className: "hint" }, "Copying")];
    const entry = element("li", { className: "entry" }, element("i"), ...words, bar);
    $("#arriving").append(entry);
    queue = queue
      .then(() => upload(url, file, (share) => (bar.value = share)))
      .then(({ id }) => refresh().then(() => arrived(id, number)))
      .catch((error) => complain(error.message))
      .finally(() => (entry.remove(), hurry()));
  });
}

const sendAsTakes = (files) => send(files, "takes", (id, number) => number || go(id));

function onChosen(selector, chosen) {
  $(selector).addEventListener("change", ({ target }) => {
    chosen(target.files, place().take);
    target.value = "";
  });
}

export function connectAdding() {
  onChosen("#new-takes", sendAsTakes);
  onChosen("#new-views", (files, take) => send(files, `takes/${take.id}/views`));
  onChosen("#new-reference", (files, take) => {
    go(take.id, place().page); // or the new take, being first in the list, would be the one that is open
    send(files, "takes", (reference) =>
      change("PATCH", `takes/${take.id}`, { reference }).then(() => go(take.id, "score")),
    );
  });
  addEventListener("beforeunload", (event) => $("#arriving li") && event.preventDefault());
  acceptDrops(document);
}

/** Anywhere in this document, which may be the report's. */
export function acceptDrops(page) {
  const mark = (dragging) => document.body.classList.toggle("dragging", dragging);
  page.addEventListener("dragover", (event) => (event.preventDefault(), mark(true)));
  page.addEventListener("dragleave", () => mark(false));
  page.addEventListener("drop", (event) => {
    event.preventDefault();
    mark(false);
    sendAsTakes(event.dataTransfer.files);
  });
}
