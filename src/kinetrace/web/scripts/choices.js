// The open take's settings: who, how tall, against what, and from which cameras.

import { css, element } from "../../report/scripts/dom.js";
import { $, fill } from "./nodes.js";
import { change, complain, go, peopleOf, place, state, takeOf, titleOf } from "./store.js";

const LARGEST_METRES = 3;
const controls = [...document.querySelectorAll(".choices [name]")];
let [shownTake, underWay] = [null, 0];

/** Until the server has answered, its older word must not undo what the user has just set. */
async function set(take, settings) {
  underWay++;
  const taken = await change("PATCH", `takes/${take.id}`, settings);
  underWay--;
  showChoices();
  return taken;
}

function valueOf(control) {
  if (control.name === "mirror") return JSON.parse(control.value || "null");
  if (!control.inputMode || !control.value.trim()) return control.value.trim() || null;
  const number = Number(control.value.replace(",", "."));
  return control.name === "height" && number > LARGEST_METRES ? number / 100 : number; // centimetres
}

export function connectChoices() {
  for (const control of controls) {
    control.addEventListener("input", () => (control.typing = Boolean(control.inputMode)));
    control.addEventListener("blur", () => (control.typing = false));
    control.addEventListener("change", async () => {
      const [take, value] = [shownTake, valueOf(control)];
      control.typing = false;
      if (Number.isNaN(value)) return complain(`“${control.value}” is not a number.`);
      if ((await set(take, { [control.name]: value })) && control.name === "reference") go(take.id, "score");
    });
  }
}

function showPeople(group, take, label) {
  const people = peopleOf(take);
  fill(group, [take.id, people && take.steps.tracking.url], () => {
    if (!people?.length)
      return [
        element(
          "p",
          { className: "hint" },
          people ? "Nobody was found." : "Thumbnails come once the video is tracked.",
        ),
      ];
    return people.map(({ id, colour, portrait }) => {
      const onchange = () => set(take, { person: id });
      const radio = element("input", {
        type: "radio",
        name: group.id,
        value: id,
        ariaLabel: `${label} ${id}`,
        onchange,
      });
      const picture = portrait ? [element("img", { src: portrait, alt: "" })] : [];
      const tile = element("label", { className: "person" }, radio, ...picture, element("b", {}, id));
      tile.style.setProperty("--own", css(colour));
      return tile;
    });
  });
  if (underWay) return;
  for (const radio of group.querySelectorAll("input"))
    radio.checked = Number(radio.value) === (take.settings.person ?? people[0].id);
}

function showReference(take) {
  const others = state.takes.filter((other) => other !== take).map((other) => [titleOf(other), other.id]);
  const options = [["Nothing", ""], ...others, ...state.targets.map((name) => [`Target angles: ${name}`, name])];
  fill($("[name=reference]"), options, () => options.map((option) => new Option(...option)));
  const reference = takeOf(take.settings.reference);
  $("#no-reference").hidden = Boolean(take.settings.reference);
  $("#scoring").hidden = !take.settings.reference;
  $("[name=mirror]").hidden = !reference;
  $("#their-people").hidden = !(peopleOf(reference)?.length > 1);
  if (reference) showPeople($("#their-people"), reference, "Reference person");
}

function showViews(take) {
  fill($("#views"), take.views, () =>
    take.views.map(({ name, stored }) => {
      const onclick = () => change("DELETE", `takes/${take.id}/views/${stored}`);
      const cross = element(
        "button",
        { className: "cross", ariaLabel: `Remove ${name}`, hidden: !take.views[1], onclick },
        "×",
      );
      return element("li", {}, element("span", { title: name }, name), cross);
    }),
  );
}

export function showChoices() {
  const { take } = place();
  if (!take) return;
  const another = take.id !== shownTake?.id;
  shownTake = take;
  showPeople($("#people"), take, "Person");
  showReference(take);
  showViews(take);
  for (const control of controls.filter((control) => another || !(underWay || control.typing))) {
    const value = take.settings[control.name];
    if (control.value !== String(value ?? "")) control.value = value ?? "";
  }
}
