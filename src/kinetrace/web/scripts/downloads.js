// The download menu. The server creates each export when it is first requested.

import { element } from "../../report/scripts/dom.js";
import { $, renderChildren } from "./elements.js";
import { currentPage, isPending, notify, recordingById, sendChange, showError, state } from "./store.js";

const FORMATS = {
  report: ["Report", "to share; opens in any browser"],
  score: ["Score", "the score page and its data"],
  class: ["Class table", "the page, and a table for a spreadsheet"],
  gait: ["Pooled gait", "the page, its tables and figure"],
  changes: ["Before and after", "the page, its table and figures"],
  csv: ["Tables", "angles and joints, for a spreadsheet"],
  overlay: ["Video", "with the skeleton and chosen angles"],
  figures: ["Figures", "curves as PNG and SVG"],
  bvh: ["BVH", "for Blender and game engines"],
  glb: ["GLB", "an animated 3D figure"],
  fbx: ["FBX", "for Unity, Unreal and Maya"],
  scene: ["Scene", "everyone and the camera, as GLB and FBX"],
  trc: ["TRC", "markers for OpenSim"],
  mot: ["MOT", "angles for OpenSim"],
  c3d: ["C3D", "for laboratory software"],
  coco: ["COCO", "2D keypoints"],
  dataset: ["Dataset", "images and labels, to correct and train on"],
  dlc: ["DeepLabCut", "2D keypoints"],
  openpose: ["OpenPose", "2D keypoints"],
  capture: ["Capture", "all results, in kinetrace's format"],
};
const PAGES = ["score", "class", "gait", "changes"]; // A recording has these only if its settings ask for them.

// The downloads that were requested and have not started. They are stored, so that they survive a reload.
let requested = JSON.parse(sessionStorage.getItem("downloads") ?? "[]");

async function requestDownload({ id }, format) {
  const isRequested = () => requested.some((other) => other.id === id && other.format === format);
  if ((await sendChange("PUT", `recordings/${id}/downloads/${format}`)) && !isRequested())
    requested.push({ id, format });
  notify();
}

/** The recording's title, without the suffix of its file. */
const fileStem = ({ name, title }) => (name ? title : title.replace(/\.[^.]*?( \(\d+\))?$/, "$1"));

/** Starts the download if it is ready. Returns whether it is still pending. */
function deliver({ id, format }) {
  const recording = recordingById(id);
  const step = recording?.steps[`download-${format}`];
  if (recording && !step) showError(`${recording.title} has changed, so its download was cancelled. Request it again.`);
  if (step?.failure) showError(step.failure);
  if (step?.url) {
    const [stem, suffix] = [fileStem(recording), step.url.split(".").at(-1)];
    element("a", { href: step.url, download: `${stem}${suffix === format ? "" : `-${format}`}.${suffix}` }).click();
  }
  return step && isPending(step);
}

export function showDownloads() {
  if (state.closed) return;
  requested = requested.filter(deliver);
  sessionStorage.setItem("downloads", JSON.stringify(requested));
  const { recording } = currentPage();
  if (!recording) return;
  $(".menu").hidden = !recording.steps.report.url;
  $(".menu summary").textContent = requested.some(({ id }) => id === recording.id) ? "Preparing…" : "Download";
  const notes = [...new Set(Object.values(recording.steps).flatMap((step) => step.notes ?? []))];
  Object.assign($("#download-notes"), { hidden: !notes.length, textContent: notes.join(" ") });
  const formats = Object.keys(FORMATS).filter((format) => !PAGES.includes(format) || recording.steps[format]?.url);
  renderChildren($("#downloads"), [recording.id, formats], () =>
    formats.map((format) => {
      const labels = [element("b", {}, FORMATS[format][0]), element("span", { className: "hint" })];
      return element("li", {}, element("button", { onclick: () => requestDownload(recording, format) }, ...labels));
    }),
  );
  document.querySelectorAll("#downloads .hint").forEach((hint, index) => {
    const step = recording.steps[`download-${formats[index]}`];
    const [, done, total] = step?.progress ?? [];
    const pending = step && isPending(step);
    hint.textContent = pending
      ? `preparing${total ? `, ${Math.floor((100 * done) / total)} %` : ""}`
      : FORMATS[formats[index]][1];
  });
}

export function connectDownloads() {
  const close = () => ($(".menu").open = false);
  addEventListener("click", ({ target }) => target.closest(".menu") || close());
  addEventListener("keydown", ({ key }) => key === "Escape" && close());
  addEventListener("blur", () => document.activeElement.tagName === "IFRAME" && close());
}
