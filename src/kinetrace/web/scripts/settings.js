// The settings of the open recording: person, height, reference and cameras.

import { css, element } from "../../report/scripts/dom.js";
import { $, renderChildren } from "./elements.js";
import { currentPage, openPage, peopleOf, recordingById, sendChange, showError, state, titleOf } from "./store.js";

const MAX_HEIGHT_M = 3;
const controls = [...document.querySelectorAll(".options [name]")];
let [shownRecording, pendingRequests] = [null, 0];

/** While a request is pending, stale state from the server must not overwrite what the user has just set. */
async function saveSettings(recording, settings) {
  pendingRequests++;
  const accepted = await sendChange("PATCH", `recordings/${recording.id}`, settings);
  pendingRequests--;
  showSettings();
  return accepted;
}

function valueOf(control) {
  if (control.name === "mirror") return JSON.parse(control.value || "null");
  if (!control.inputMode || !control.value.trim()) return control.value.trim() || null;
  const number = Number(control.value.replace(",", "."));
  return control.name === "height" && number > MAX_HEIGHT_M ? number / 100 : number; // It is in centimetres.
}

export function connectSettings() {
  for (const control of controls) {
    control.addEventListener("input", () => (control.typing = Boolean(control.inputMode)));
    control.addEventListener("blur", () => (control.typing = false));
    control.addEventListener("change", async () => {
      const [recording, value] = [shownRecording, valueOf(control)];
      control.typing = false;
      if (Number.isNaN(value)) return showError(`“${control.value}” is not a number.`);
      if ((await saveSettings(recording, { [control.name]: value })) && control.name === "reference")
        openPage(recording.id, "score");
    });
  }
}

function showPeople(group, recording, label) {
  const people = peopleOf(recording);
  renderChildren(group, [recording.id, people && recording.steps.tracking.url], () => {
    if (!people?.length)
      return [
        element(
          "p",
          { className: "hint" },
          people ? "Nobody was detected." : "Thumbnails appear after the video has been tracked.",
        ),
      ];
    return people.map(({ id, colour, portrait }) => {
      const onchange = () => saveSettings(recording, { person: id });
      const radio = element("input", {
        type: "radio",
        name: group.id,
        value: id,
        ariaLabel: `${label} ${id}`,
        onchange,
      });
      const image = portrait ? [element("img", { src: portrait, alt: "" })] : [];
      const tile = element("label", { className: "person" }, radio, ...image, element("b", {}, id));
      tile.style.setProperty("--person-colour", css(colour));
      return tile;
    });
  });
  if (pendingRequests) return;
  for (const radio of group.querySelectorAll("input"))
    radio.checked = Number(radio.value) === (recording.settings.person ?? people[0].id);
}

function showReference(recording) {
  const others = state.recordings.filter((other) => other !== recording).map((other) => [titleOf(other), other.id]);
  const options = [["No reference", ""], ...others, ...state.targets.map((name) => [`Target angles: ${name}`, name])];
  renderChildren($("[name=reference]"), options, () => options.map((option) => new Option(...option)));
  const reference = recordingById(recording.settings.reference);
  $("#no-reference").hidden = Boolean(recording.settings.reference);
  $("#scoring").hidden = !recording.settings.reference;
  $("[name=mirror]").hidden = !reference;
  $("#reference-people").hidden = !(peopleOf(reference)?.length > 1);
  if (reference) showPeople($("#reference-people"), reference, "Reference person");
}

function showViews(recording) {
  renderChildren($("#views"), recording.views, () =>
    recording.views.map(({ name, stored }) => {
      const onclick = () => sendChange("DELETE", `recordings/${recording.id}/views/${stored}`);
      const removeButton = element(
        "button",
        { className: "remove", ariaLabel: `Remove ${name}`, hidden: !recording.views[1], onclick },
        "×",
      );
      return element("li", {}, element("span", { title: name }, name), removeButton);
    }),
  );
}

export function showSettings() {
  const { recording } = currentPage();
  if (!recording) return;
  const switched = recording.id !== shownRecording?.id;
  shownRecording = recording;
  showPeople($("#people"), recording, "Person");
  showReference(recording);
  showViews(recording);
  for (const control of controls.filter((control) => switched || !(pendingRequests || control.typing))) {
    const value = recording.settings[control.name];
    if (control.value !== String(value ?? "")) control.value = value ?? "";
  }
}
