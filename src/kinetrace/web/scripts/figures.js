// The cards beside a live picture.

import { clockText, css, degreesText, element } from "../../report/scripts/dom.js";
import { heatColour } from "../../report/scripts/palette.js";
import { $, write } from "./nodes.js";

const DASH = "–";
const [PACE_EVERY_S, DEGREES_AT_NO_MARKS] = [1, { 100: 100, 10: 200 }];
let pace = null;

const words = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

function showPace({ time_s: time, frame, dropped, latency_ms: latency }) {
  pace ??= { time, read: frame - dropped, latencies: [] };
  pace.latencies.push(latency);
  if (time - pace.time < PACE_EVERY_S) return;
  write("#rate", Math.round((frame - dropped - pace.read) / (time - pace.time)));
  write("#latency", Math.round(pace.latencies.sort((a, b) => a - b)[pace.latencies.length >> 1]));
  write("#dropped", dropped);
  pace = { time, read: frame - dropped, latencies: [] };
}

function showParts(list, score, text) {
  const parts = Object.entries(score?.parts ?? {});
  if (score && !list.children.length)
    list.append(
      ...parts.map(([name]) => element("li", {}, element("span", {}, words(name)), element("i"), element("b"))),
    );
  [...list.children].forEach(({ children: [, bar, figure] }, at) => {
    const marks = (score?.matches && parts[at][1]) ?? null;
    const share = marks ? marks / score.full_marks : 0;
    bar.style.setProperty("--share", share);
    bar.style.setProperty("--heat", css(heatColour((1 - share) * DEGREES_AT_NO_MARKS[score?.full_marks])));
    figure.textContent = typeof marks === "number" ? text(marks) : DASH;
  });
}

function showScore(score, reference) {
  const text = (marks) => marks.toFixed(score.full_marks > 10 ? 0 : 1);
  const dial = $(".dial");
  dial.style.setProperty("--share", score?.matches ? score.now / score.full_marks : 0);
  write(".dial b", score?.matches ? text(score.now) : DASH);
  write(".dial span", score ? `out of ${score.full_marks}` : "");
  const matching = score?.matches ? `${score.deviation_deg.toFixed(1)}° from` : "Not the movement in";
  const side = score?.mirrored ? ", as a mirror image" : "";
  write("#verdict", `${score ? matching : "Waiting to compare with"} ${reference}${side}`);
  if (score?.mean) write("#mean", `${text(score.mean)} on average so far`);
  write("#advice", score?.advice ?? "");
  showParts($("#score .bars"), score, text);
}

export function showFigures(instant, reference) {
  const last = instant.last_repetition;
  write("#elapsed", clockText(Math.floor(instant.time_s), 0));
  write("#count", instant.repetitions);
  write("#leading", last ? words(last.angle) : "");
  write("#range", degreesText(last?.range_deg));
  write("#tempo", last ? (last.end_s - last.start_s).toFixed(1) : DASH);
  $("#counting").hidden = Boolean(last);
  showPace(instant);
  if (reference) showScore(instant.score, reference);
}
