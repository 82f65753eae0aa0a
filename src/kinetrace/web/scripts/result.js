// Shows the open recording's report, score or editor, or the progress towards it.

import { element } from "../../report/scripts/dom.js";
import { onPlaybackKey } from "../../report/scripts/playback.js";
import { $, renderChildren, setText } from "./elements.js";
import { scoreText, showProgress } from "./recording-list.js";
import { captureStep, currentPage, isCorrectable, openPage, pollNow, recordingById, refresh, sendChange } from "./store.js";
import { acceptDrops } from "./uploads.js";

// The app supplies the heading and margins, and sizes the iframe to its content.
const EMBEDDED_STYLE = `@media screen { html { overflow: hidden } }
  body { padding: 0 0 12px; max-width: none }
  @media screen { .masthead, footer > :last-child { display: none } }
  .stage:not(.editing), .stage.compare { --pane-height: 430px }`;

const editorRequests = new Set(); // The IDs of recordings.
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
    if (title === "correct") frame.contentWindow.focus(); // Its keys then work at once.
  });
  return frame;
}

/** Returns [recording, step] for the first unfinished step that this page depends on. */
function blockingStep(recording, page) {
  if (page === "correct") return recording.steps.footage?.url ? [] : [recording, recording.steps.footage ?? {}];
  const reference = page === "score" && recordingById(recording.settings.reference);
  const { standing, pooled, before } = recording.settings;
  const trials = [standing, ...(page === "gait" || page === "changes" ? pooled : []), page === "changes" && before];
  const steps = [
    [recording, captureStep(recording)],
    ...(reference ? [[reference, captureStep(reference)]] : []),
    ...trials.map(recordingById).flatMap((trial) => (trial ? [[trial, captureStep(trial)]] : [])),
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
      hidden: tabPage === "correct" ? !isCorrectable(recording) : !recording.steps[tabPage],
      onclick: () => openPage(recording.id, tabPage),
    });
  }
  $("[data-page=score] b").textContent = recording.steps.score?.url ? scoreText(recording.steps.score) : "";
  showWaiting(recording, page);
  showEditCounts(recording);
  const url = page === "correct" ? editorUrl(recording) : recording.steps[page].url;
  renderChildren($("#result"), url, () => (url ? [embedPage(url, page)] : []));
  informEditor();
}

/** Edits belong to one tracking result. The user is told when those of another are not in use. */
function showEditCounts({ tracked, edit_counts: counts }) {
  const others = Object.entries(counts).reduce((sum, [name, count]) => sum + (name === tracked ? 0 : count), 0);
  setText("[data-page=correct] b", counts[tracked] || "");
  $("#other-edits").hidden = !others;
  setText(
    "#other-edits",
    `${others === 1 ? "1 correction was" : `${others} corrections were`} made with other settings under “Cameras”. ` +
      "Change those settings back to get the corrected result.",
  );
}

/** Asks for the editor's videos when it is first opened. There is no URL until they are ready. */
function editorUrl({ id, steps }) {
  if (!steps.footage && !editorRequests.has(id)) {
    editorRequests.add(id);
    sendChange("PUT", `recordings/${id}/editor`);
  }
  return steps.footage?.url && `editor?${new URLSearchParams({ views: steps.footage.url })}`;
}

/** The editor gets its recording's state from this page, and sends a message whenever it needs that anew. */
function informEditor() {
  $("#result iframe[title=correct]")?.contentWindow.postMessage(currentPage().recording, location.origin);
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
  addEventListener("message", async ({ origin, data, ports }) => {
    if (origin !== location.origin) return;
    await refresh();
    pollNow();
    ports[0].postMessage(currentPage().recording);
    if (data === "opened") $(".bar").scrollIntoView(); // The video and the timeline must be in view together.
  });
  const embeddedBody = () => $("#result iframe")?.contentDocument?.querySelector("body:has(.timeline)");
  const forward = ({ key, shiftKey }) =>
    embeddedBody().dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));
  onPlaybackKey(forward, embeddedBody);
}
