// The entry point of class.html: colours the scores, and sorts the table.

import { css } from "./dom.js";
import { marksColour } from "./palette.js";

const body = document.querySelector("tbody");
const headings = [...document.querySelectorAll("thead th")];
const compareText = new Intl.Collator(undefined, { numeric: true }).compare;

/** The first click sorts names in ascending order, and scores in descending order. */
function sortBy(column) {
  const heading = headings[column];
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : column === 0;
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  const number = (row) => parseFloat(row.cells[column].dataset.value) || 0;
  const order = (a, b) => (column ? number(a) - number(b) : compareText(a.textContent.trim(), b.textContent.trim()));
  body.append(...[...body.rows].sort((a, b) => (ascending ? 1 : -1) * order(a, b)));
}

headings.forEach((heading, column) => heading.querySelector("button")?.addEventListener("click", () => sortBy(column)));
for (const cell of document.querySelectorAll("[data-marks]")) {
  cell.style.setProperty("--heat", css(marksColour(parseFloat(cell.dataset.marks))));
}
document.body.classList.add("ready");
