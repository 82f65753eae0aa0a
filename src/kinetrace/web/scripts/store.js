// What the server last said, and the ways to change it. The page keeps nothing that a reload would lose.

import { $ } from "./nodes.js";
import { Refusal, ask, nap } from "./requests.js";

const BUSY_MS = 300;
const IDLE_MS = 2000;

export const state = { takes: [], targets: [], limits: null, portraits: new Map(), closed: false };
const listeners = [];
let [asked, answered] = [0, 0];
let wake = () => {};

export const watch = (listener) => listeners.push(listener);
export const announce = () => listeners.forEach((listener) => listener());
export const takeOf = (id) => state.takes.find((take) => take.id === id);
export const titleOf = (take) => take.views.map((view) => view.name).join(", ");
export const isPending = (step) => !step.url && !step.failure;

/** Undefined until the take is tracked. */
export const peopleOf = (take) => state.portraits.get(take?.steps.tracking.url);

/** The take that is open and its page, from the address. */
export function place() {
  const [id, page] = location.hash.slice(1).split("/");
  const take = takeOf(id) ?? state.takes[0];
  return { take, page: page === "score" && take?.steps.score ? "score" : "report" };
}

export function go(id, page = "report") {
  history.replaceState(null, "", `#${id}/${page}`);
  announce();
}

export function complain(text) {
  const shown = $("#trouble span");
  shown.textContent = $("#trouble").hidden ? text : `${shown.textContent}\n${text}`;
  $("#trouble").hidden = false;
}

export async function refresh() {
  const number = ++asked;
  try {
    const answer = await ask("GET", "state");
    const missing = answer.takes
      .map((take) => take.steps.tracking.url)
      .filter((url) => url && !state.portraits.has(url));
    // A take may be deleted between the two requests.
    await Promise.allSettled(missing.map(async (url) => state.portraits.set(url, await ask("GET", url))));
    if (number < answered) return;
    Object.assign(state, answer, { closed: false });
  } catch {
    state.closed = true;
  }
  answered = number;
  announce();
}

/** Says whether the server took it. */
export async function change(method, url, body) {
  let taken = true;
  try {
    await ask(method, url, body);
  } catch (error) {
    if (error instanceof Refusal) complain(error.message);
    taken = false;
  }
  await refresh();
  wake();
  return taken;
}

export async function keepFresh() {
  while (!state.quit) {
    await refresh();
    const busy = state.takes.some((take) => !take.steps.tracking.failure && Object.values(take.steps).some(isPending));
    await Promise.race([nap(busy ? BUSY_MS : IDLE_MS), new Promise((resolve) => (wake = resolve))]);
  }
}

export const hurry = () => wake();
