// The open take's report or score, or why there is none yet.

import { element } from "../../report/scripts/dom.js";
import { acceptDrops } from "./adding.js";
import { $, fill } from "./nodes.js";
import { change, go, place, takeOf, titleOf } from "./store.js";
import { scoreText, showProgress } from "./take-list.js";

// The page has this one's heading and margins already, and its frame is as tall as it is.
const FRAMED = `html { overflow: hidden } body { padding: 0 0 12px; max-width: none } .masthead, footer > :last-child { display: none }
  .stage, .stage.compare { --tall: 430px }`;

function framed(url, title) {
  const frame = element("iframe", { src: url, title });
  frame.addEventListener("load", () => {
    const page = frame.contentDocument;
    if (!page) return; // the server has gone
    page.head.append(Object.assign(page.createElement("style"), { textContent: FRAMED }));
    const fit = () => (frame.style.height = `${page.body.offsetHeight}px`);
    new frame.contentWindow.ResizeObserver(() => requestAnimationFrame(fit)).observe(page.body);
    fit();
    acceptDrops(page);
  });
  return frame;
}

/** The first step on the way to this page that is not done, and its take. */
function holdUp(take, page) {
  const reference = page === "score" && takeOf(take.settings.reference);
  const steps = [
    [take, take.steps.tracking],
    ...(reference ? [[reference, reference.steps.tracking]] : []),
    [take, take.steps[page]],
  ];
  return steps.find(([, step]) => !step.url) ?? [];
}

function showWaiting(take, page) {
  const [owner, step] = holdUp(take, page);
  $("#waiting").hidden = !step;
  if (!step) return;
  const [stage, done, total] = step.progress ?? [];
  const share = total ? `${Math.min(100, Math.floor((100 * done) / total))} % of ` : "";
  $("#waiting b").textContent = step.failure ? "That did not work" : (stage ?? "Waiting for its turn");
  $("#waiting p").textContent = step.failure ?? share + titleOf(owner);
  showProgress($("#waiting progress"), step.progress);
  Object.assign($("#again"), { hidden: !step.failure, onclick: () => change("DELETE", `takes/${owner.id}/failures`) });
}

export function showResult() {
  const { take, page } = place();
  if (!take) return fill($("#result"), null, () => []);
  $("#title").textContent = titleOf(take);
  for (const tab of document.querySelectorAll("[role=tab]")) {
    const own = tab.dataset.page;
    Object.assign(tab, { ariaSelected: own === page, hidden: !take.steps[own], onclick: () => go(take.id, own) });
  }
  $("[data-page=score] b").textContent = take.steps.score?.url ? scoreText(take.steps.score) : "";
  showWaiting(take, page);
  const { url } = take.steps[page];
  fill($("#result"), url, () => (url ? [framed(url, page)] : []));
}
