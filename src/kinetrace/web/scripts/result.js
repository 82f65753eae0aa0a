// Shows the open recording's report or score, or the progress towards it.

import { element } from "../../report/scripts/dom.js";
import { $, renderChildren } from "./elements.js";
import { scoreText, showProgress } from "./recording-list.js";
import { currentPage, openPage, recordingById, sendChange, titleOf } from "./store.js";
import { acceptDrops } from "./uploads.js";

// The app supplies the heading and margins, and sizes the iframe to its content.
const EMBEDDED_STYLE = `html { overflow: hidden }
  body { padding: 0 0 12px; max-width: none }
  .masthead, footer > :last-child { display: none }
  .stage, .stage.compare { --pane-height: 430px }`;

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
  const steps = [
    [recording, recording.steps.tracking],
    ...(reference ? [[reference, reference.steps.tracking]] : []),
    [recording, recording.steps[page]],
  ];
  return steps.find(([, step]) => !step.url) ?? [];
}

function showWaiting(recording, page) {
  const [owner, step] = blockingStep(recording, page);
  $("#waiting").hidden = !step;
  if (!step) return;
  const [stage, done, total] = step.progress ?? [];
  const percentage = total ? `${Math.min(100, Math.floor((100 * done) / total))} % of ` : "";
  $("#waiting b").textContent = step.failure ? "Processing failed" : (stage ?? "Queued");
  $("#waiting p").textContent = step.failure ?? percentage + titleOf(owner);
  showProgress($("#waiting progress"), step.progress);
  Object.assign($("#retry"), {
    hidden: !step.failure,
    onclick: () => sendChange("DELETE", `recordings/${owner.id}/failures`),
  });
}

export function showResult() {
  const { recording, page } = currentPage();
  if (!recording) return renderChildren($("#result"), null, () => []);
  $("#title").textContent = titleOf(recording);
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
