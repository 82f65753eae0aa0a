// The list of recordings, with the status of each: newest first, or ranked among the scores that are comparable.

import { element } from "../../report/scripts/dom.js";
import { $, renderChildren } from "./elements.js";
import { captureStep, currentPage, notify, openPage, peopleOf, recordingById, scoredAgainst, state } from "./store.js";

const MIN_RANKED_FRACTION = 0.85; // of the reference that an attempt covers, and of the body that was scored
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
let revealedId = null;

/** Without a total, the progress bar is indeterminate. */
export function showProgress(bar, progress) {
  bar.hidden = !progress;
  if (progress?.[2]) bar.value = progress[1] / progress[2];
  else bar.removeAttribute("value");
}

export const scoreText = (score) => `${score.text} / ${score.full_marks}`;
const percent = (fraction) => `${Math.round(100 * fraction)} %`;
const scoreOf = (recording) => (recording.steps.score?.url ? recording.steps.score : null);
const isRanked = (score) => score.matches && Math.min(score.covered, score.seen) >= MIN_RANKED_FRACTION;

/** Names what a score was measured against. Scores are comparable only if this is the same. */
function basisOf(recording) {
  const [score, reference] = [scoreOf(recording), recordingById(recording.settings.reference)];
  const person = peopleOf(reference)?.length > 1 ? `, person ${score.reference_person}` : "";
  const parts = recording.settings.parts ? ` · ${score.parts.join(", ").replaceAll("_", " ")}` : "";
  return `${reference?.title ?? `target angles: ${recording.settings.reference}`}${person} · ${score.rubric}${parts}`;
}

function coverageOf(recording) {
  const { matches, covered, seen } = scoreOf(recording);
  if (!matches) return "A different movement";
  const parts = recordingById(recording.settings.reference) ? [`${percent(covered)} of the reference`] : [];
  return [...parts, ...(seen < MIN_RANKED_FRACTION ? [`${percent(seen)} of the body`] : [])].join(", ");
}

function statusOf(recording) {
  const [tracking, { report, score }] = [captureStep(recording), recording.steps];
  if (report.failure && tracking.url && !recording.person_known) return ["Select the person again", "failed"];
  if (tracking.failure || report.failure) return ["Failed", "failed"];
  if (!report.url) return [(tracking.progress ?? report.progress)?.[0] ?? "Queued"];
  if (score) return score.url ? [scoreText(score), "score"] : score.failure ? ["No score", "failed"] : ["Scoring"];
  const count = peopleOf(recording)?.length;
  return [count === 1 ? "1 person" : count ? `${count} people` : "Nobody in view"];
}

/** The lines below a recording's title, each as [text, class name]. */
function linesOf(recording, withBasis) {
  const [score, attempts] = [scoreOf(recording), scoredAgainst(recording).length];
  const [cameras, unused] = [recording.views.length, Object.keys(recording.unused_views).length];
  return [
    statusOf(recording),
    [Number.isFinite(score?.score_low) && `plausibly ${Math.round(score.score_low)} to ${Math.round(score.score_high)}`],
    [score && withBasis && `against ${basisOf(recording)}`],
    [score && coverageOf(recording), score && !isRanked(score) && "partial"],
    [cameras > 1 && `${unused ? `${cameras - unused} of ` : ""}${cameras} cameras`, unused && "partial"],
    [attempts && `Reference for ${attempts}`],
    [DATE.format(1000 * recording.created)],
  ].filter(([text]) => text);
}

function thumbnailOf(recording) {
  const people = recording.person_known ? peopleOf(recording) : null;
  return people?.find(({ id }) => id === (recording.settings.person ?? id))?.portrait;
}

/** A row is the `heading` of a group of comparable scores, or a `recording` with any `rank`. */
function rankedRows() {
  const rows = [];
  const scored = state.recordings.filter(scoreOf).sort((a, b) => scoreOf(b).score - scoreOf(a).score);
  for (const basis of new Set(scored.map(basisOf).sort())) {
    const group = scored.filter((recording) => basisOf(recording) === basis);
    const ranked = group.filter((recording) => isRanked(scoreOf(recording)));
    const unranked = group.filter((recording) => !ranked.includes(recording));
    const rankOf = (recording) => 1 + ranked.findIndex((other) => scoreOf(other).text === scoreOf(recording).text);
    rows.push({ heading: `Against ${basis}` }, ...ranked.map((recording) => ({ recording, rank: rankOf(recording) })));
    if (unranked.length) rows.push({ heading: "Incomplete or different, so not ranked", minor: true });
    rows.push(...unranked.map((recording) => ({ recording })));
  }
  const others = state.recordings.filter((recording) => !scoreOf(recording));
  return [...rows, ...(others.length ? [{ heading: "No score" }] : []), ...others.map((recording) => ({ recording }))];
}

function itemOf({ recording, heading, minor, rank }) {
  if (heading) return element("li", { className: `group${minor ? " minor" : ""}` }, heading);
  const image = thumbnailOf(recording) ? element("img", { src: thumbnailOf(recording), alt: "" }) : element("i");
  const title = element("b", {}, `${rank ? `${rank}. ` : ""}${recording.title}`);
  const parts = [image, element("span", {}, title, element("span", { className: "lines" })), element("progress")];
  function onclick() {
    openPage(recording.id, rank ? "score" : "report");
    $("#recording").scrollIntoView({ block: $("#recording").getBoundingClientRect().top < 0 ? "start" : "nearest" });
  }
  return element("li", {}, element("button", { className: "entry", title: recording.title, onclick }, ...parts));
}

/** Scrolls the list, but not the page, until the entry is visible. */
function reveal(entry) {
  const list = $("#recordings");
  const [inner, outer] = [entry.getBoundingClientRect(), list.getBoundingClientRect()];
  list.scrollTop += Math.min(inner.top - outer.top, 0) + Math.max(inner.bottom - outer.bottom, 0);
}

export function showRecordings() {
  $("#order").hidden = !state.recordings.some(scoreOf);
  const byScore = !$("#order").hidden && $("#order").value === "score";
  const rows = byScore ? rankedRows() : state.recordings.map((recording) => ({ recording }));
  const key = rows.map(({ recording, ...row }) => [row, recording && [recording.id, recording.title]]);
  const thumbnails = state.recordings.map((recording) => thumbnailOf(recording)?.length);
  renderChildren($("#recordings"), [key, thumbnails], () => rows.map(itemOf));
  const current = currentPage().recording;
  rows.forEach(({ recording }, index) => {
    if (!recording) return;
    const [entry, lines] = [$("#recordings").children[index].firstChild, linesOf(recording, !byScore)];
    entry.ariaCurrent = recording === current;
    renderChildren(entry.querySelector(".lines"), lines, () =>
      lines.map(([text, kind]) => element("span", { className: `hint ${kind || ""}` }, text)),
    );
    showProgress(entry.querySelector("progress"), recording.steps.tracking.progress ?? recording.steps.report.progress);
  });
  if (current && current.id !== revealedId) reveal($("#recordings [aria-current=true]"));
  revealedId = current?.id;
}

export function connectRecordings() {
  $("#order").value = sessionStorage.getItem("order") ?? "newest";
  $("#order").addEventListener("change", () => {
    sessionStorage.setItem("order", $("#order").value);
    notify();
    $("#recordings").scrollTop = 0;
  });
}
