// The app's page.

import { connectAdding } from "./adding.js";
import { connectChoices, showChoices } from "./choices.js";
import { connectDownloads, showDownloads } from "./downloads.js";
import { ask } from "./requests.js";
import { showResult } from "./result.js";
import { $ } from "./nodes.js";
import { announce, change, keepFresh, place, refresh, state, titleOf, watch } from "./store.js";
import { showTakes } from "./take-list.js";

function showPage() {
  const closed = Boolean(state.closed || state.quit);
  document.body.classList.toggle("closed", closed);
  document.body.classList.toggle("empty", !state.takes.length);
  $("#closed").hidden = !closed;
  $("#take").hidden = !state.takes.length;
}

for (const listener of [showPage, showTakes, showChoices, showResult, showDownloads]) watch(listener);
await refresh();
connectAdding();
connectChoices();
connectDownloads();
$("#trouble button").addEventListener("click", () => ($("#trouble").hidden = true));
$("#delete").addEventListener("click", () => {
  const { take } = place();
  const question = `Delete ${titleOf(take)} from kinetrace, with its results? Your own copy stays where it is.`;
  if (confirm(question)) change("DELETE", `takes/${take.id}`);
});
$("#quit").addEventListener("click", () => {
  state.quit = true;
  announce();
  ask("POST", "quit").catch(() => {}); // it may have gone already
});
document.body.classList.add("ready");
keepFresh();
