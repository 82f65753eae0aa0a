// The page of a live session.

import { element, isPressed } from "../../report/scripts/dom.js";
import { Footage } from "../../report/scripts/footage.js";
import { PLAIN, sideColour } from "../../report/scripts/palette.js";
import { Scene, framing, homeAzimuth } from "../../report/scripts/scene.js";
import { showFigures } from "./figures.js";
import { $, write } from "./nodes.js";
import { Recent } from "./recent.js";
import { ask } from "./requests.js";

const CONFIDENT = 0.5;
const HEADINGS = {
  saving: "Saving.",
  saved: "Done.",
  failed: "Not everything was saved.",
  gone: "kinetrace has stopped.",
};

const about = await ask("GET", "about");
const recent = new Recent($(".timeline"), about);
const view = { size: about.size, sight: [0, 1, 0], tracks: [], frames: [], times: [] };
const bySide = (near, far) => (sideColour(near) === sideColour(far) ? sideColour(far) : PLAIN);
const look = { style: () => ({ bold: true, colourOf: bySide }), chosen: () => 1, mirrored: about.mirrored };
const footage = new Footage($(".footage"), view, null, look);

function compose() {
  const { body, pose } = recent;
  const absent = !Object.keys(pose.points).length;
  const figures = absent ? [] : [{ pose, size: body.size, colourOf: ([bone]) => sideColour(bone) }];
  return { ...framing(body, recent.clock.time), absent, figures };
}
const scene = new Scene($(".scene"), homeAzimuth(view), compose);

function trackOf({ frame, keypoints_px: keypoints, bones }) {
  const joints = Object.keys(keypoints).filter((joint) => !bones.length || bones.flat().includes(joint));
  const found = joints.map((joint) => keypoints[joint] ?? [NaN, NaN, 0]);
  return {
    id: 1,
    joints,
    bones: bones.map((bone) => bone.map((joint) => joints.indexOf(joint))),
    frames: [frame],
    points: found.flatMap((point) => point.slice(0, 2)),
    sure: found.map((point) => point[2] >= CONFIDENT),
  };
}

async function show(instant) {
  const picture = element("img");
  await new Promise((done) => Object.assign(picture, { onload: done, onerror: done, src: instant.picture }));
  const tracks = instant.keypoints_px ? [trackOf(instant)] : [];
  footage.present(picture, { ...view, frames: [instant.frame], times: [instant.time_s], tracks });
  recent.add(instant);
  recent.timeline.repaint();
  scene.repaint();
  showFigures(instant, about.reference);
}

function tell(phase, [first = "", ...rest] = []) {
  Object.assign($("#word"), {
    hidden: phase === "running" && !first,
    className: `banner ${phase === "failed" ? "bad" : phase}`,
  });
  write("#word b", HEADINGS[phase] ?? "");
  write("#word span", first);
  $("#word ul").replaceChildren(...rest.map((text) => element("li", {}, text)));
  document.body.classList.toggle("over", phase !== "running");
}

write("#name", about.name);
write("#size", about.size.join(" × "));
$("#score").hidden = !about.reference;
$(".footage").style.setProperty("--aspect", about.size[0] / about.size[1]);
$(".mirror").ariaPressed = about.mirrored;
$(".mirror").addEventListener("click", () => ((look.mirrored = isPressed($(".mirror"))), footage.repaint()));
const send = (path, body) => ask("POST", path, body).catch(() => {}); // the loop below says so if the server has gone
$("#stop").addEventListener("click", () => send("stop"));
$(".footage canvas").addEventListener("click", (event) => send("follow", footage.pixelUnder(event)));
document.body.classList.add("ready");

for (let [version, phase] = [-1, "running"]; phase === "running" || phase === "saving";) {
  const answer = await ask("GET", `next?after=${version}`).catch(() => ({ phase: "gone" }));
  ({ version, phase } = answer);
  if (answer.instant) await show(answer.instant);
  tell(phase, answer.words);
  // A hidden page gets no animation frames, and so asks for no pictures.
  if (phase === "running") await new Promise(requestAnimationFrame);
}
