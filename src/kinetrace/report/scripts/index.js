// The page of a batch: finding and sorting its rows.

import { data } from "./data.js";

const TEXT_COLUMNS = 2;

const [search, body, more] = ["input", "tbody", ".clips > button"].map((name) => document.querySelector(name));
const headings = [...document.querySelectorAll("th")];
const rows = [...body.rows].map((node) => ({ node, cells: [...node.cells].map((cell) => cell.textContent) }));
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;
let limit = data.page;

function show() {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = rows.filter(({ cells }) => words.every((word) => `${cells[0]} ${cells[1]}`.toLowerCase().includes(word)));
  body.replaceChildren(...found.slice(0, limit).map(({ node }) => Object.assign(node, { hidden: false })));
  more.hidden = found.length <= limit;
  more.textContent = `Show more: ${(found.length - limit).toLocaleString("en")} to come`;
}

/** Figures go from the greatest at the first press, and what is missing stays last. */
function sortBy(column) {
  const [heading, text] = [headings[column], column < TEXT_COLUMNS];
  const rising = heading.ariaSort ? heading.ariaSort === "descending" : text;
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = rising ? "ascending" : "descending";
  for (const row of rows) row.key = text ? row.cells[column] : parseFloat(row.cells[column].replaceAll(",", ""));
  const order = (a, b) => (rising ? 1 : -1) * (text ? inOrder(a, b) : a - b);
  rows.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || order(a.key, b.key) || 0);
  show();
}

headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(column)));
search.addEventListener("input", show);
more.addEventListener("click", () => {
  limit += data.page;
  show();
});
show();
document.body.classList.add("ready");
