// The Analysis panel: the filter, the standing trial, pooled trials, the earlier session and the overlay's angles.

import { element } from "../../report/scripts/dom.js";
import { $, renderChildren } from "./elements.js";
import { state } from "./store.js";

const ANGLES = {
  knee: "Knee",
  hip: "Hip",
  ankle: "Ankle",
  trunk: "Trunk",
  shoulder: "Shoulder",
  elbow: "Elbow",
  knee_valgus: "Knee valgus",
  hip_shoulder_separation: "Hip-shoulder separation",
  knee_2d: "Knee, 2D",
  hip_2d: "Hip, 2D",
};

function showMenu(name, options) {
  renderChildren($(`[name=${name}]`), options, () => options.map((option) => new Option(...option)));
}

function showCheckboxes(name, recording, options, save, isSaving) {
  const group = $(`#${name}`);
  const onchange = () => save(recording, { [name]: [...group.querySelectorAll(":checked")].map((box) => box.value) });
  renderChildren(group, [recording.id, options], () =>
    options.length
      ? options.map(([label, value]) =>
          element("label", { className: "field" }, element("input", { type: "checkbox", value, onchange }), label),
        )
      : [element("span", { className: "hint" }, "Add more recordings of this person.")],
  );
  if (isSaving) return;
  for (const box of group.querySelectorAll("input")) box.checked = recording.settings[name].includes(box.value);
}

/** Fills the panel's menus and checkboxes. `showSettings` sets and saves the controls that have a name. */
export function showAnalysis(recording, save, isSaving) {
  const others = state.recordings.filter((other) => other !== recording).map((other) => [other.title, other.id]);
  showMenu("standing", [["None", ""], ["This recording", recording.id], ...others]);
  showMenu("before", [["None", ""], ...others]);
  showCheckboxes("pooled", recording, others, save, isSaving);
  const angles = Object.entries(ANGLES).map(([value, label]) => [label, value]);
  showCheckboxes("angles", recording, angles, save, isSaving);
  const { cutoff, standing, pooled } = recording.settings;
  const active = [cutoff && `filtered at ${cutoff} Hz`, standing && "zeroed", pooled.length && "pooled"];
  $("#analysis summary span").textContent = active.filter(Boolean).join(", ") || "filter, pool, before and after";
}
