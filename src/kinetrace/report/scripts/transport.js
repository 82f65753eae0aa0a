// The buttons and keys that move the clock.

import { clockText, element, onToggle } from "./dom.js";
import { rowNear } from "./rows.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2];

export function connectTransport(root, clock, timeline) {
  const [play, scrubber] = [root.querySelector(".play"), root.querySelector(".scrubber")];
  const [now, whole] = root.querySelector(".time").children;
  const last = clock.times.length - 1;
  const decimals = clock.period < 0.009 ? 3 : 2;
  const toggle = () => (clock.playing ? clock.pause() : clock.play());

  play.addEventListener("click", toggle);
  scrubber.max = last;
  scrubber.addEventListener("input", () => clock.show(scrubber.valueAsNumber));
  whole.textContent = `/ ${clockText(clock.times[last], decimals)}`;
  clock.watch(() => {
    now.textContent = clockText(clock.time, decimals);
    scrubber.value = clock.row;
    scrubber.setAttribute("aria-valuetext", now.textContent);
    scrubber.style.setProperty("--share", clock.row / last);
    play.setAttribute("aria-label", clock.playing ? "Pause" : "Play");
  });
  connectSpeed(root.querySelector(".speed"), clock);
  connectSound(root.querySelector(".sound"), clock.leader);
  connectKeys(clock, timeline, toggle);
  document.addEventListener("click", (event) => {
    const time = event.target.closest("[data-time]")?.dataset.time;
    if (time === undefined) return;
    clock.pause();
    clock.seek(Number(time));
    document.querySelector(".stage").scrollIntoView({ block: "nearest" });
  });
}

/** Speeds are of real time, and slow motion starts as slow as it was stored. */
function connectSpeed(select, clock) {
  const stored = Number((1 / (clock.leader?.slowdown ?? 1)).toPrecision(3));
  const speeds = [...new Set([...SPEEDS, stored])].sort((a, b) => a - b);
  select.append(...speeds.map((speed) => element("option", { value: speed, selected: speed === stored }, `${speed}×`)));
  select.addEventListener("change", () => clock.setSpeed(Number(select.value)));
  clock.setSpeed(stored);
}

function connectSound(button, leader) {
  button.hidden = !leader?.hasSound;
  onToggle(button, (on) => (leader.element.muted = !on));
}

function connectKeys(clock, timeline, toggle) {
  function step(way, far) {
    const row = far ? rowNear(clock.times, clock.time + way) : clock.row;
    if (!far) clock.pause();
    clock.show(row === clock.row ? row + way : row);
  }
  const actions = {
    " ": toggle,
    ArrowLeft: (event) => step(-1, event.shiftKey),
    ArrowRight: (event) => step(1, event.shiftKey),
    Home: () => clock.show(0),
    End: () => clock.show(Infinity),
    "+": () => timeline.zoom(0.5),
    "=": () => timeline.zoom(0.5),
    "-": () => timeline.zoom(2),
  };
  document.addEventListener("keydown", (event) => {
    const owners = event.key === " " ? "select, button, summary" : "select, [type=radio]";
    const taken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
    if (taken || !Object.hasOwn(actions, event.key) || event.target.closest(owners)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}
