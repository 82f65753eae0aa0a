// The cards beside the live video: score, repetitions and processing speed.

import { css, element, formatDegrees, formatTime } from "../../report/scripts/dom.js";
import { heatColour, marksColour } from "../../report/scripts/palette.js";
import { $, setText } from "./elements.js";

const DASH = "–";
const STATS_PERIOD_S = 1;
const DEGREES_AT_ZERO_SCORE = { 100: 100, 10: 200 }; // By a published rubric's full marks.
let stats = null;

const toLabel = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

function showProcessingSpeed({ time_s: time, frame, dropped, latency_ms: latency }) {
  stats ??= { time, processed: frame - dropped, latencies: [] };
  stats.latencies.push(latency);
  if (time - stats.time < STATS_PERIOD_S) return;
  setText("#rate", Math.round((frame - dropped - stats.processed) / (time - stats.time)));
  setText("#latency", Math.round(stats.latencies.sort((a, b) => a - b)[stats.latencies.length >> 1]));
  setText("#dropped", dropped);
  stats = { time, processed: frame - dropped, latencies: [] };
}

function showParts(list, score, format) {
  const parts = Object.entries(score?.parts ?? {});
  if (score && !list.children.length)
    list.append(
      ...parts.map(([name]) => element("li", {}, element("span", {}, toLabel(name)), element("i"), element("b"))),
    );
  [...list.children].forEach(({ children: [, bar, value] }, index) => {
    const points = (score?.matches && parts[index][1]) ?? null;
    const fraction = points ? points / score.full_marks : 0;
    bar.style.setProperty("--fraction", fraction);
    const degrees = (1 - fraction) * DEGREES_AT_ZERO_SCORE[score?.full_marks];
    bar.style.setProperty("--heat", css(score?.interval ? marksColour(fraction) : heatColour(degrees)));
    value.textContent = typeof points === "number" ? format(points) : DASH;
  });
}

function showScore(score, reference) {
  const format = (points) => points.toFixed(score.full_marks > 10 ? 0 : 1);
  const dial = $(".dial");
  dial.style.setProperty("--fraction", score?.matches ? score.now / score.full_marks : 0);
  setText(".dial b", score?.matches ? format(score.now) : DASH);
  setText(".dial span", score ? `out of ${score.full_marks}` : "");
  const matching = score?.matches ? `${score.deviation_deg.toFixed(1)}° mean deviation from` : "Does not match";
  const side = score?.mirrored ? ", mirrored" : "";
  const range = score?.matches && score.interval ? `Plausibly ${score.interval.map(format).join(" to ")}. ` : "";
  setText("#deviation", `${range}${score ? matching : "Waiting to compare with"} ${reference}${side}`);
  if (score?.mean) setText("#mean", `Mean score so far: ${format(score.mean)}`);
  setText("#feedback", score?.advice ?? "");
  showParts($("#score .bars"), score, format);
}

export function showCards(instant, reference) {
  const last = instant.last_repetition;
  setText("#elapsed", formatTime(Math.floor(instant.time_s), 0));
  setText("#count", instant.repetitions);
  setText("#angle", last ? toLabel(last.angle) : "");
  setText("#range", formatDegrees(last?.range_deg));
  setText("#duration", last ? (last.end_s - last.start_s).toFixed(1) : DASH);
  $("#counting").hidden = Boolean(last);
  showProcessingSpeed(instant);
  if (reference) showScore(instant.score, reference);
}
