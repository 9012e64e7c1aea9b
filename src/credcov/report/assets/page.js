"use strict";

const VISIBLE_ROW_COUNT = Number(document.body.dataset.visibleRowCount);
const MAX_FILTER_OPTION_COUNT = 30;
const collator = new Intl.Collator("en", { numeric: true });

/** Return the leading number of a cell such as "-1,200.5 (0.3)", or NaN if there is none. */
function parseNumber(text) {
  const plain = text.replace(/^[<>≤≥([]\s?/, "").replace("−", "-").replace("∞", "Infinity");
  const power = plain.match(/^10([⁰¹²³⁴-⁹⁻]+)/);
  if (power) return 10 ** Number(power[1].normalize("NFKC").replace("−", "-"));
  return parseFloat(plain.replace(/,(?=\d{3})/g, ""));
}

function createElement(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/** Add sorting, filtering and paging to the table in `details`. */
function enhanceTable(details) {
  const table = details.querySelector("table");
  const body = table.tBodies[0];
  const elements = [...body.rows, ...details.querySelector("template").content.children];
  if (elements.length < 2) return;
  let rows = elements.map((element) => ({
    element,
    cells: Array.from(element.children, (cell) => cell.textContent),
  }));
  const headings = [...table.querySelector(".columns").cells];
  const filters = new Map();
  let rowLimit = VISIBLE_ROW_COUNT;

  const search = createElement("input", { type: "search", placeholder: "Filter rows" });
  search.ariaLabel = "Filter rows";
  const status = createElement("span", { role: "status" });
  const showAll = createElement("button", { textContent: "Show all" });

  function renderRows() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = rows.filter(
      ({ cells }) =>
        [...filters].every(([column, value]) => cells[column] === value) &&
        words.every((word) => cells.some((cell) => cell.toLowerCase().includes(word))),
    );
    const visible = matches.slice(0, rowLimit);
    body.replaceChildren(...visible.map((row) => row.element));
    showAll.hidden = visible.length === matches.length;
    const [shown, matched, total] = [visible, matches, rows].map((list) =>
      list.length.toLocaleString("en"),
    );
    status.textContent = `${matched} of ${total} rows${showAll.hidden ? "" : `; ${shown} shown`}`;
  }

  function sortRows(column) {
    const sign = headings[column].ariaSort === "ascending" ? -1 : 1;
    for (const heading of headings) heading.ariaSort = null;
    headings[column].ariaSort = sign > 0 ? "ascending" : "descending";
    if (table.classList.contains(`numeric-${column + 1}`)) {
      for (const row of rows) row.key = parseNumber(row.cells[column]);
      // Missing values go last in both directions.
      rows = rows.toSorted((a, b) => isNaN(a.key) - isNaN(b.key) || sign * (a.key - b.key) || 0);
    } else {
      rows = rows.toSorted((a, b) => sign * collator.compare(a.cells[column], b.cells[column]));
    }
    renderRows();
  }

  /** Return a menu of a column's values if it is a factor or a verdict, and otherwise null. */
  function createFilter(column) {
    const values = [...new Set(rows.map((row) => row.cells[column]))];
    const isMeasure =
      values.some((value) => /\d \([\d.]/.test(value)) ||
      (table.querySelector(".groups") && column >= keyColumnCount);
    const maxCount = Math.min(MAX_FILTER_OPTION_COUNT, rows.length / 2);
    if (isMeasure || values.length < 2 || values.length > maxCount) return null;
    const select = createElement("select", { ariaLabel: `Filter ${headings[column].textContent}` });
    select.append(new Option("all"), ...values.map((value) => new Option(value)));
    select.addEventListener("change", () => {
      if (select.selectedIndex) filters.set(column, values[select.selectedIndex - 1]);
      else filters.delete(column);
      renderRows();
    });
    return select;
  }

  const keyColumnCount = table.querySelector(".groups th:first-child:empty")?.colSpan ?? 0;
  headings.forEach((heading, column) => {
    const button = createElement("button", { textContent: heading.textContent, title: "Sort" });
    button.addEventListener("click", () => sortRows(column));
    heading.replaceChildren(button);
  });
  if (rows.length < 6) return;

  const selects = headings.map((_, column) => createFilter(column));
  if (selects.some(Boolean)) {
    const filterRow = Object.assign(table.tHead.insertRow(), { className: "filters" });
    for (const select of selects) filterRow.insertCell().append(select ?? "");
  }
  search.addEventListener("input", renderRows);
  showAll.addEventListener("click", () => {
    rowLimit = Infinity;
    renderRows();
  });
  const controls = createElement("div", { className: "controls" });
  controls.append(search, status, showAll);
  details.querySelector("summary").after(controls);
  renderRows();
}

// A closed table costs nothing until it is opened.
for (const details of document.querySelectorAll("details.table")) {
  if (details.open) enhanceTable(details);
  else details.addEventListener("toggle", () => enhanceTable(details), { once: true });
}
