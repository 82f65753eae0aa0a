// The entry point of index.html: filters and sorts the table of a batch.

import { data } from "./data.js";

const TEXT_COLUMNS = 2;

const [search, body, more] = ["input", "tbody", ".clips > button"].map((name) => document.querySelector(name));
const headings = [...document.querySelectorAll("th")];
const rows = [...body.rows].map((node) => ({ node, cells: [...node.cells].map((cell) => cell.textContent) }));
const compareText = new Intl.Collator(undefined, { numeric: true }).compare;
let limit = data.rowsPerPage;

function show() {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = rows.filter(({ cells }) =>
    words.every((word) => `${cells[0]} ${cells[1]}`.toLowerCase().includes(word)),
  );
  body.replaceChildren(...found.slice(0, limit).map(({ node }) => Object.assign(node, { hidden: false })));
  more.hidden = found.length <= limit;
  more.textContent = `Show more (${(found.length - limit).toLocaleString("en")} remaining)`;
}

/** The first click sorts numbers in descending order and text in ascending order. Missing values come last. */
function sortBy(column) {
  const [heading, isText] = [headings[column], column < TEXT_COLUMNS];
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  for (const row of rows) row.key = isText ? row.cells[column] : parseFloat(row.cells[column].replaceAll(",", ""));
  const order = (a, b) => (ascending ? 1 : -1) * (isText ? compareText(a, b) : a - b);
  rows.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || order(a.key, b.key) || 0);
  show();
}

headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(column)));
search.addEventListener("input", show);
more.addEventListener("click", () => {
  limit += data.rowsPerPage;
  show();
});
show();
document.body.classList.add("ready");
