// The menu of exports. Each is made when it is first asked for.

import { element } from "../../report/scripts/dom.js";
import { $, fill } from "./nodes.js";
import { announce, change, complain, isPending, place, takeOf } from "./store.js";

const FORMATS = {
  report: ["Report", "to send on; opens in any browser"],
  score: ["Score", "the page and its figures"],
  csv: ["Tables", "angles and joints, for a spreadsheet"],
  overlay: ["Video", "with the skeleton drawn on"],
  bvh: ["BVH", "for Blender and game engines"],
  glb: ["GLB", "an animated 3D figure"],
  trc: ["TRC", "markers for OpenSim"],
  mot: ["MOT", "angles for OpenSim"],
  c3d: ["C3D", "for laboratory software"],
  coco: ["COCO", "2D keypoints"],
  openpose: ["OpenPose", "2D keypoints"],
  capture: ["Capture", "everything, for kinetrace itself"],
};

let wanted = [];

async function want(take, format) {
  if (await change("PUT", `takes/${take.id}/downloads/${format}`)) wanted.push({ id: take.id, format });
  announce();
}

/** Says whether it is still to come. */
function deliver({ id, format }) {
  const take = takeOf(id);
  const step = take?.steps[`download-${format}`];
  if (step?.failure) complain(step.failure);
  if (step?.url) {
    const [stem, suffix] = [take.views[0].name.replace(/\.[^.]*$/, ""), step.url.split(".").at(-1)];
    element("a", { href: step.url, download: `${stem}${suffix === format ? "" : `-${format}`}.${suffix}` }).click();
  }
  return step && isPending(step);
}

export function showDownloads() {
  wanted = wanted.filter(deliver);
  const { take } = place();
  if (!take) return;
  $(".menu").hidden = !take.steps.report.url;
  const notes = [...new Set(Object.values(take.steps).flatMap((step) => step.notes ?? []))];
  Object.assign($("#download-notes"), { hidden: !notes.length, textContent: notes.join(" ") });
  const formats = Object.keys(FORMATS).filter((format) => format !== "score" || take.steps.score?.url);
  fill($("#downloads"), [take.id, formats], () =>
    formats.map((format) => {
      const words = [element("b", {}, FORMATS[format][0]), element("span", { className: "hint" })];
      return element("li", {}, element("button", { onclick: () => want(take, format) }, ...words));
    }),
  );
  document.querySelectorAll("#downloads .hint").forEach((hint, at) => {
    const step = take.steps[`download-${formats[at]}`];
    const [, done, total] = step?.progress ?? [];
    const making = step && isPending(step);
    hint.textContent = making
      ? `being made${total ? `, ${Math.floor((100 * done) / total)} %` : ""}`
      : FORMATS[formats[at]][1];
  });
}

export function connectDownloads() {
  const close = () => ($(".menu").open = false);
  addEventListener("click", ({ target }) => target.closest(".menu") || close());
  addEventListener("keydown", ({ key }) => key === "Escape" && close());
  addEventListener("blur", () => document.activeElement.tagName === "IFRAME" && close());
}
