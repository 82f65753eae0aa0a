// The list of takes, each with how far it has got.

import { element } from "../../report/scripts/dom.js";
import { $, fill } from "./nodes.js";
import { go, peopleOf, place, state, titleOf } from "./store.js";

export const scoreText = (step) => step.score.toFixed(step.full_marks > 10 ? 1 : 2);

/** With no total, the bar only says that work goes on. */
export function showProgress(bar, progress) {
  bar.hidden = !progress;
  if (progress?.[2]) bar.value = progress[1] / progress[2];
  else bar.removeAttribute("value");
}

function statusOf(take) {
  const { tracking, report, score } = take.steps;
  if (tracking.failure || report.failure) return "Failed";
  if (!report.url) return (tracking.progress ?? report.progress)?.[0] ?? "Waiting";
  const count = peopleOf(take)?.length;
  return score?.url
    ? `Score ${scoreText(score)}`
    : count === 1
      ? "1 person"
      : count
        ? `${count} people`
        : "Nobody in view";
}

const portraitOf = (take) => peopleOf(take)?.find(({ id }) => id === (take.settings.person ?? id))?.portrait;

function entryOf(take) {
  const picture = portraitOf(take) ? element("img", { src: portraitOf(take), alt: "" }) : element("i");
  const parts = [picture, element("b", {}, titleOf(take)), element("span"), element("progress")];
  return element(
    "li",
    {},
    element("button", { className: "entry", title: titleOf(take), onclick: () => go(take.id) }, ...parts),
  );
}

export function showTakes() {
  const key = state.takes.map((take) => [take.id, titleOf(take), portraitOf(take)?.length]);
  fill($("#takes"), key, () => state.takes.map(entryOf));
  document.querySelectorAll("#takes .entry").forEach((entry, at) => {
    const take = state.takes[at];
    const textContent = statusOf(take);
    entry.ariaCurrent = take === place().take;
    Object.assign(entry.querySelector("span"), {
      textContent,
      className: textContent === "Failed" ? "hint failed" : "hint",
    });
    showProgress(entry.querySelector("progress"), take.steps.tracking.progress ?? take.steps.report.progress);
  });
}
