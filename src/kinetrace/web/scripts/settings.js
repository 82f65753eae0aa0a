// The settings of the open recording: person, height, reference and cameras.

import { css, element } from "../../report/scripts/dom.js";
import { showAnalysis } from "./analysis.js";
import { $, renderChildren } from "./elements.js";
import { parseCutoff, parseFrameRate, parseHeight } from "./quantities.js";
import { currentPage, openPage, peopleOf, peopleUrl, recordingById, sendChange, showError, state } from "./store.js";

const PARSERS = { height: parseHeight, fps: parseFrameRate, cutoff: parseCutoff, mirror: JSON.parse, rotate: Number };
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

/** Saves a control's value to the recording that was shown while it was entered. */
async function commit(control) {
  const [recording, text] = [shownRecording, control.value.trim()];
  control.typing = false;
  let value;
  try {
    if (control.type === "checkbox") value = control.checked;
    else value = text ? (PARSERS[control.name] ?? String)(text) : null;
  } catch (error) {
    control.refused = true;
    return showError(error.message);
  }
  if (control.refused) $("#error").hidden = true;
  control.refused = false;
  const page = { reference: "score", before: "changes" }[control.name];
  if ((await saveSettings(recording, { [control.name]: value })) && page) openPage(recording.id, page);
}

export function connectSettings() {
  for (const control of controls) {
    control.addEventListener("input", () => (control.typing = Boolean(control.inputMode)));
    control.addEventListener("blur", () => control.typing && commit(control));
    control.addEventListener("change", () => (control.typing || !control.inputMode) && commit(control));
  }
}

/** Shows the people of `source`, as the choices for the setting `name` of `recording`. */
function showPeople(group, recording, name, source, label) {
  const people = peopleOf(source);
  renderChildren(group, [recording.id, people && peopleUrl(source)], () => {
    if (!people?.length)
      return [
        element(
          "p",
          { className: "hint" },
          people ? "Nobody was detected." : "Thumbnails appear after the video has been tracked.",
        ),
      ];
    return people.map(({ id, colour, portrait }) => {
      const onchange = () => saveSettings(recording, { [name]: id });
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
    radio.checked = recording[`${name}_known`] && Number(radio.value) === (recording.settings[name] ?? people[0].id);
}

function showReference(recording) {
  const others = state.recordings.filter((other) => other !== recording).map((other) => [other.title, other.id]);
  const options = [["No reference", ""], ...others, ...state.targets.map((name) => [`Target angles: ${name}`, name])];
  renderChildren($("[name=reference]"), options, () => options.map((option) => new Option(...option)));
  const rubrics = Object.entries(state.rubrics);
  renderChildren($("[name=rubric]"), rubrics, () => rubrics.map(([name, label]) => new Option(label, name)));
  const reference = recordingById(recording.settings.reference);
  $("#no-reference").hidden = Boolean(recording.settings.reference);
  $("#scoring").hidden = !recording.settings.reference;
  $("[name=mirror]").hidden = $("[name=parts]").hidden = !reference;
  $("#reference-people").hidden = !(peopleOf(reference)?.length > (recording.reference_person_known ? 1 : 0));
  if (reference) showPeople($("#reference-people"), recording, "reference_person", reference, "Reference person");
}

function showViews(recording) {
  const { id, views, unused_views: unused } = recording;
  const remover = (stored) => () => sendChange("DELETE", `recordings/${id}/views/${stored}`);
  renderChildren($("#views"), [views, unused], () =>
    views.map(({ name, stored }) => {
      const button = { className: "remove", ariaLabel: `Remove ${name}`, hidden: !views[1], onclick: remover(stored) };
      const mark = unused[stored] ? [element("small", {}, "not used")] : [];
      return element("li", {}, element("span", { title: name }, name), ...mark, element("button", button, "×"));
    }),
  );
  const used = views.filter(({ stored }) => !unused[stored]).map(({ name }) => name);
  for (const name of ["rotate", "mirrored"]) $(`[name=${name}]`).disabled = used.length > 1;
  renderChildren($("#unused-views"), [views, unused], () =>
    views
      .filter(({ stored }) => unused[stored])
      .map(({ name, stored }) => {
        const reason = `${unused[stored]} The result is from ${used.join(", ")}.`;
        const text = element("span", {}, element("b", {}, `${name} is not used.`), reason);
        const button = element("button", { className: "button", onclick: remover(stored) }, "Remove this camera");
        return element("p", { className: "banner" }, text, button);
      }),
  );
}

export function showSettings() {
  const { recording } = currentPage();
  if (!recording) return;
  const switched = recording.id !== shownRecording?.id;
  if (switched) {
    for (const control of controls.filter((control) => control.typing)) commit(control);
    if (controls.includes(document.activeElement)) document.activeElement.blur();
  }
  shownRecording = recording;
  showPeople($("#people"), recording, "person", recording, "Person");
  $("[name=height]").disabled = Boolean(peopleOf(recording)?.length && !recording.person_known);
  showReference(recording);
  showViews(recording);
  showAnalysis(recording, saveSettings, pendingRequests > 0);
  for (const control of controls.filter((control) => switched || !(pendingRequests || control.typing))) {
    const value = recording.settings[control.name];
    if (control.type === "checkbox") control.checked = value;
    else if (control.value !== String(value ?? "")) control.value = value ?? "";
  }
}
