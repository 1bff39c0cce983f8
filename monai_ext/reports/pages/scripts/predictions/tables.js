// Tables. A column has a `title` and perhaps a `unit`. It shows `value(item)`, with so many `digits` if that is a
// number, or else `cell(item)`.
"use strict";

const alignment = (column) => (column.digits == null ? null : "number");
const words = (text) => element("span", { class: "words" }, text);
const heading = (column) => [words(column.title), column.unit && element("small", {}, column.unit)];

function tableCell(column, item) {
  if (column.cell) return element("td", { class: alignment(column) }, column.cell(item));
  const value = column.value(item);
  if (column.digits == null) return element("td", {}, words(value ?? DASH));
  return element("td", { class: value ? "number" : "number nothing" }, format(value, column.digits));
}

const tableRow = (columns, item) => element("tr", {}, columns.map((column) => tableCell(column, item)));

function table(columns, items) {
  return element("table", {},
    element("thead", {}, element("tr", {}, columns.map((column) => element("th", { class: alignment(column) }, heading(column))))),
    element("tbody", {}, items.map((item) => tableRow(columns, item))));
}

// A table that sorts and filters, and whose rows lead to the link in them.
class List {
  // `row(columns, item)` makes a row.
  constructor(node, items, row = tableRow) {
    Object.assign(this, { node, row, items: [...items], keep: () => true });
    node.addEventListener("click", ({ target }) => {
      if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a")?.click();
    });
    onKeys(node, { ArrowDown: () => this.moveFocus(1), ArrowUp: () => this.moveFocus(-1) });
  }

  get shown() {
    return this.items.filter(this.keep);
  }

  setColumns(columns) {
    this.rows = new Map(this.items.map((item) => [item, this.row(columns, item)]));
    this.body = element("tbody");
    this.headings = columns.map((column) => element("th", { class: alignment(column) },
      element("button", { onclick: (event) => this.sortBy(column, event.target.closest("th")) }, heading(column))));
    fill(this.node, element("table", {}, element("thead", {}, element("tr", {}, this.headings)), this.body));
    this.draw();
  }

  filter(keep) {
    this.keep = keep;
    this.draw();
  }

  // Numbers start with the largest. What has no value comes last either way, in the order of its `fallback`.
  sortBy(column, cell) {
    const descending = cell.ariaSort ? cell.ariaSort === "ascending" : column.digits != null;
    for (const other of this.headings) other.removeAttribute("aria-sort");
    cell.ariaSort = descending ? "descending" : "ascending";
    const compare = (a, b) => {
      if (a == null || b == null) return Number(a == null) - Number(b == null);
      const order = typeof a === "number" ? a - b : collator.compare(a, b);
      return descending ? -order : order;
    };
    this.items.sort((a, b) => compare(column.value(a), column.value(b)) || compare(column.fallback?.(a), column.fallback?.(b)));
    this.draw();
  }

  draw() {
    fill(this.body, this.shown.map((item) => this.rows.get(item)));
    this.node.scrollTop = 0;
  }

  linkOf(item) {
    return this.rows.get(item)?.querySelector("a");
  }

  focus(item) {
    this.linkOf(item)?.focus();
  }

  moveFocus(step) {
    const linked = this.shown.filter((item) => this.linkOf(item));
    this.focus(linked[linked.findIndex((item) => this.rows.get(item).contains(document.activeElement)) + step]);
  }
}
