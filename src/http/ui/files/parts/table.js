// Tables, and the columns that several have.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { button, name } from "./blocks.js";

/** @import { Content } from "../lib/dom.js" */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Content} cell
 * @property {string} [sort] The API's field to sort by.
 * @property {"number" | "buttons"} [kind]
 * @property {boolean} [isMinor] Left out on a narrow screen.
 */
/**
 * @typedef {object} Order
 * @property {string} field
 * @property {boolean} isReversed
 * @property {(field: string, isReversed: boolean) => void} change
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {Order} [order]
 */
export function table(columns, rows, order) {
  const styles = columns.map(({ kind, isMinor }) => [kind, isMinor ? "minor" : ""].join(" "));
  const head = columns.map((column, index) => heading(column, styles[index], order));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      columns.map(({ cell }, index) => h("td", { class: styles[index] }, cell(row))),
    ),
  );
  const element = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
  return h("div", { class: "scroller" }, element);
}

/**
 * @param {Column<any>} column
 * @param {string} style
 * @param {Order} [order]
 */
function heading({ title, sort, kind }, style, order) {
  const attributes = { scope: "col", class: style };
  if (!sort || !order) return h("th", attributes, h("span", {}, title));
  const isSorted = order.field === sort;
  const direction = isSorted && (order.isReversed ? "descending" : "ascending");
  // Of numbers, the largest are the interesting ones.
  const onclick = () => order.change(sort, isSorted ? !order.isReversed : kind === "number");
  return h("th", { ...attributes, "aria-sort": direction }, button(title, onclick));
}

/**
 * @param {any} row
 * @param {string} field With dots, as in `message_stats.ack`.
 */
export const valueAt = (row, field) => field.split(".").reduce((value, key) => value?.[key], row);

/**
 * @param {string} title
 * @param {string} field
 * @param {Partial<Column<any>>} [options]
 * @returns {Column<any>}
 */
export const textColumn = (title, field, options) => ({
  title,
  sort: field,
  cell: (row) => name(valueAt(row, field)),
  ...options,
});

/**
 * @param {string} title
 * @param {string} field
 * @param {{ show?: format.Format, isMinor?: boolean }} [options]
 * @returns {Column<any>}
 */
export function numberColumn(title, field, { show = format.count, isMinor } = {}) {
  /** @param {unknown} row */
  function cell(row) {
    const value = valueAt(row, field);
    return h("span", { class: !value && "muted" }, format.ifKnown(value, show));
  }
  return { title, sort: field, kind: "number", isMinor, cell };
}

/**
 * @param {string} title
 * @param {string} counter In `message_stats`.
 */
export const rateColumn = (title, counter) =>
  numberColumn(title, `message_stats.${counter}_details.rate`, {
    show: format.rate,
    isMinor: true,
  });

/**
 * @template Row
 * @param {(row: Row) => Content} cell
 * @returns {Column<Row>}
 */
export const buttonsColumn = (cell) => ({ title: "Actions", kind: "buttons", cell });

/**
 * @template Row
 * @param {(row: Row) => void} edit
 * @param {(row: Row) => void} remove
 * @returns {Column<Row>}
 */
export const editColumn = (edit, remove) =>
  buttonsColumn((row) => [
    button("Edit", () => edit(row), "small"),
    button("Delete", () => remove(row), "small danger"),
  ]);

export const VHOST_COLUMN = textColumn("Vhost", "vhost");
