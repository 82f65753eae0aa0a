// The entry point of the live session's page.

import { element, isPressed } from "../../report/scripts/dom.js";
import { PLAIN, sideColour } from "../../report/scripts/palette.js";
import { Scene, framing, initialAzimuth } from "../../report/scripts/scene.js";
import { VideoPane } from "../../report/scripts/video-pane.js";
import { $, setText } from "./elements.js";
import { showCards } from "./live-cards.js";
import { LiveHistory } from "./live-history.js";
import { collectLinks } from "./live-links.js";
import { request, sleep } from "./requests.js";

const MIN_CONFIDENCE = 0.5;
const HIDDEN_POLL_MS = 1000;
const HEADINGS = {
  saving: "Saving.",
  saved: "Finished.",
  failed: "Not everything was saved.",
  gone: "kinetrace has stopped.",
};

const session = await request("GET", "about");
const liveHistory = new LiveHistory($(".timeline"), session);
const view = { size: session.size, direction: [0, 1, 0], tracks: [], frames: [], times: [] };
const bySide = (proximal, distal) => (sideColour(proximal) === sideColour(distal) ? sideColour(distal) : PLAIN);
const paneOptions = {
  style: () => ({ bold: true, colourOf: bySide }),
  selectedId: () => 1,
  mirrored: session.mirrored,
};
const videoPane = new VideoPane($(".footage"), view, null, paneOptions);

function compose() {
  const { motion, pose } = liveHistory;
  const absent = !Object.keys(pose.points).length;
  const figures = absent ? [] : [{ pose, size: motion.size, colourOf: ([bone]) => sideColour(bone) }];
  return { ...framing(motion, liveHistory.clock.time), absent, figures };
}
const scene = new Scene($(".scene"), initialAzimuth(view), compose);

function trackOf({ frame, keypoints_px: keypoints, bones }) {
  const joints = Object.keys(keypoints).filter((joint) => !bones.length || bones.flat().includes(joint));
  const values = joints.map((joint) => keypoints[joint] ?? [NaN, NaN, 0]);
  return {
    id: 1,
    joints,
    bones: bones.map((bone) => bone.map((joint) => joints.indexOf(joint))),
    frames: [frame],
    points: values.flatMap((point) => point.slice(0, 2)),
    confident: values.map((point) => point[2] >= MIN_CONFIDENCE),
  };
}

async function show(instant) {
  const image = element("img");
  await new Promise((done) => Object.assign(image, { onload: done, onerror: done, src: instant.image }));
  const tracks = instant.keypoints_px ? [trackOf(instant)] : [];
  videoPane.present(image, { ...view, frames: [instant.frame], times: [instant.time_s], tracks });
  liveHistory.add(instant);
  liveHistory.timeline.repaint();
  scene.repaint();
  showCards(instant, session.reference);
}

function showStatus(phase, [first = "", ...rest] = []) {
  Object.assign($("#status"), {
    hidden: phase === "running" && !first,
    className: `banner ${phase === "failed" ? "bad" : phase}`,
  });
  setText("#status b", HEADINGS[phase] ?? "");
  setText("#status span", first);
  $("#status ul").replaceChildren(...rest.map((text) => element("li", {}, text)));
  document.body.classList.toggle("ended", phase !== "running");
}

setText("#name", session.name);
setText("#size", session.size.join(" × "));
$("#score").hidden = !session.reference;
$(".footage").style.setProperty("--aspect", session.size[0] / session.size[1]);
$(".mirror").ariaPressed = session.mirrored;
$(".mirror").addEventListener("click", () => ((paneOptions.mirrored = isPressed($(".mirror"))), videoPane.repaint()));
const send = (path, body) => request("POST", path, body).catch(() => {}); // The loop below reports a lost connection.
$("#stop").addEventListener("click", () => send("stop"));
$(".footage canvas").addEventListener("click", (event) => send("follow", videoPane.pixelUnder(event)));
document.body.classList.add("ready");

for (let [version, phase] = [-1, "running"]; phase === "running" || phase === "saving";) {
  const response = await request("GET", `next?after=${version}`).catch(() => ({ phase: "gone" }));
  ({ version, phase } = response);
  if (response.instant) await show(response.instant);
  showStatus(phase, response.messages);
  if (response.links?.length) {
    $("#status nav").replaceChildren(...(await collectLinks(response.links)));
    send("collected");
  }
  // A hidden page gets no animation frames, so it polls only often enough to see the session end.
  if (phase === "running") await Promise.race([new Promise(requestAnimationFrame), sleep(HIDDEN_POLL_MS)]);
}
