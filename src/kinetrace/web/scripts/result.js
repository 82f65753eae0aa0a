// Shows the open recording's report or score, or the progress towards it.

import { element } from "../../report/scripts/dom.js";
import { onPlaybackKey } from "../../report/scripts/playback.js";
import { $, renderChildren } from "./elements.js";
import { scoreText, showProgress } from "./recording-list.js";
import { currentPage, openPage, recordingById, sendChange } from "./store.js";
import { acceptDrops } from "./uploads.js";

// The app supplies the heading and margins, and sizes the iframe to its content.
const EMBEDDED_STYLE = `@media screen { html { overflow: hidden } }
  body { padding: 0 0 12px; max-width: none }
  @media screen { .masthead, footer > :last-child { display: none } }
  .stage, .stage.compare { --pane-height: 430px }`;

let renaming = null; // The recording whose name is being edited.

function embedPage(url, title) {
  const frame = element("iframe", { src: url, title });
  frame.addEventListener("load", () => {
    const page = frame.contentDocument;
    if (!page) return; // The server has stopped.
    page.head.append(Object.assign(page.createElement("style"), { textContent: EMBEDDED_STYLE }));
    const fit = () => (frame.style.height = `${page.body.offsetHeight}px`);
    new frame.contentWindow.ResizeObserver(() => requestAnimationFrame(fit)).observe(page.body);
    fit();
    acceptDrops(page);
  });
  return frame;
}

/** Returns [recording, step] for the first unfinished step that this page depends on. */
function blockingStep(recording, page) {
  const reference = page === "score" && recordingById(recording.settings.reference);
  const { standing, pooled, before } = recording.settings;
  const trials = [standing, ...(page === "gait" || page === "changes" ? pooled : []), page === "changes" && before];
  const steps = [
    [recording, recording.steps.tracking],
    ...(reference ? [[reference, reference.steps.tracking]] : []),
    ...trials.map(recordingById).flatMap((trial) => (trial ? [[trial, trial.steps.tracking]] : [])),
    [recording, recording.steps[page]],
  ];
  return steps.find(([, step]) => !step.url) ?? [];
}

function showWaiting(recording, page) {
  const [owner, step] = blockingStep(recording, page);
  $("#waiting").hidden = !step;
  if (!step) return;
  const [stage, done, total] = step.progress ?? [];
  const percentage = total ? `${Math.min(100, Math.floor((100 * done) / total))} % · ` : "";
  const referenceLost =
    page === "score" && recordingById(recording.settings.reference) && !recording.reference_person_known;
  const needsPerson = step === recording.steps[page] && (!recording.person_known || referenceLost);
  const failed = needsPerson ? "Select the person again" : "Processing failed";
  $("#waiting b").textContent = step.failure ? failed : (stage ?? "Queued");
  $("#waiting p").textContent = step.failure ?? percentage + owner.title;
  showProgress($("#waiting progress"), step.progress);
  Object.assign($("#retry"), {
    hidden: !step.failure || needsPerson,
    onclick: () => sendChange("DELETE", `recordings/${owner.id}/failures`),
  });
}

export function showResult() {
  const { recording, page } = currentPage();
  if (!recording) return renderChildren($("#result"), null, () => []);
  $("#title").textContent = recording.title;
  document.title = `${recording.title} · kinetrace`;
  if (renaming && renaming.id !== recording.id) finishRenaming(true);
  for (const tab of document.querySelectorAll("[role=tab]")) {
    const tabPage = tab.dataset.page;
    Object.assign(tab, {
      ariaSelected: tabPage === page,
      hidden: !recording.steps[tabPage],
      onclick: () => openPage(recording.id, tabPage),
    });
  }
  $("[data-page=score] b").textContent = recording.steps.score?.url ? scoreText(recording.steps.score) : "";
  showWaiting(recording, page);
  const { url } = recording.steps[page];
  renderChildren($("#result"), url, () => (url ? [embedPage(url, page)] : []));
}

function startRenaming() {
  renaming = currentPage().recording;
  Object.assign($("#name"), { hidden: false, value: renaming.title, placeholder: renaming.views[0].name }).select();
  $("#title").hidden = true;
}

function finishRenaming(save) {
  const [recording, name] = [renaming, $("#name").value];
  renaming = null;
  [$("#name").hidden, $("#title").hidden] = [true, false];
  if (recording && save && name !== recording.title) sendChange("PUT", `recordings/${recording.id}/name`, { name });
}

export function connectResult() {
  for (const selector of ["#rename", "#title"]) $(selector).addEventListener("click", startRenaming);
  $("#name").addEventListener("blur", () => finishRenaming(true));
  $("#name").addEventListener("keydown", ({ key, isComposing }) => {
    if (!isComposing && (key === "Enter" || key === "Escape")) finishRenaming(key === "Enter");
  });
  const embeddedBody = () => $("#result iframe")?.contentDocument?.querySelector("body:has(.timeline)");
  const forward = ({ key, shiftKey }) =>
    embeddedBody().dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));
  onPlaybackKey(forward, embeddedBody);
}
