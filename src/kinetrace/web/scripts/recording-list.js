// The list of recordings, with the status of each.

import { element } from "../../report/scripts/dom.js";
import { $, renderChildren } from "./elements.js";
import { currentPage, openPage, peopleOf, state, titleOf } from "./store.js";

export const scoreText = (step) => step.score.toFixed(step.full_marks > 10 ? 1 : 2);

/** Without a total, the progress bar is indeterminate. */
export function showProgress(bar, progress) {
  bar.hidden = !progress;
  if (progress?.[2]) bar.value = progress[1] / progress[2];
  else bar.removeAttribute("value");
}

function statusOf(recording) {
  const { tracking, report, score } = recording.steps;
  if (tracking.failure || report.failure) return "Failed";
  if (!report.url) return (tracking.progress ?? report.progress)?.[0] ?? "Queued";
  const count = peopleOf(recording)?.length;
  return score?.url
    ? `Score ${scoreText(score)}`
    : count === 1
      ? "1 person"
      : count
        ? `${count} people`
        : "Nobody in view";
}

const thumbnailOf = (recording) =>
  peopleOf(recording)?.find(({ id }) => id === (recording.settings.person ?? id))?.portrait;

function entryOf(recording) {
  const image = thumbnailOf(recording) ? element("img", { src: thumbnailOf(recording), alt: "" }) : element("i");
  const parts = [image, element("b", {}, titleOf(recording)), element("span"), element("progress")];
  return element(
    "li",
    {},
    element(
      "button",
      { className: "entry", title: titleOf(recording), onclick: () => openPage(recording.id) },
      ...parts,
    ),
  );
}

export function showRecordings() {
  const key = state.recordings.map((recording) => [recording.id, titleOf(recording), thumbnailOf(recording)?.length]);
  renderChildren($("#recordings"), key, () => state.recordings.map(entryOf));
  document.querySelectorAll("#recordings .entry").forEach((entry, index) => {
    const recording = state.recordings[index];
    const textContent = statusOf(recording);
    entry.ariaCurrent = recording === currentPage().recording;
    Object.assign(entry.querySelector("span"), {
      textContent,
      className: textContent === "Failed" ? "hint failed" : "hint",
    });
    showProgress(entry.querySelector("progress"), recording.steps.tracking.progress ?? recording.steps.report.progress);
  });
}
