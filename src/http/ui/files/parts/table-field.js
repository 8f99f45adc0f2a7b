// The field for arguments, headers and a policy's definition: lines of a key, a type and a value.

import { h } from "../lib/dom.js";
import { quoted } from "../lib/format.js";
import { isJson, isNumber, parseTyped } from "../lib/json.js";
import { button, row } from "./blocks.js";
import { input, select } from "./fields.js";
import { asText } from "./values.js";

/** @import { Table } from "../api/types.js" */
/** @typedef {keyof typeof TYPES} Type */
/** @typedef {[key: string, type: Type, example: string]} Suggestion */

/** For each type, what it takes and whether a value is of it. */
const TYPES = {
  String: { wanted: "text", fits: (/** @type {unknown} */ it) => typeof it === "string" },
  Number: { wanted: "a number", fits: isNumber },
  Boolean: {
    wanted: "true or false",
    fits: (/** @type {unknown} */ it) => typeof it === "boolean",
  },
  JSON: { wanted: 'JSON, such as ["a", 1]', fits: () => true },
};
const TYPE_NAMES = /** @type {Type[]} */ (Object.keys(TYPES));

/**
 * @param {string} key
 * @param {Type} type
 * @param {string} text
 */
function parse(key, type, text) {
  if (type === "String") return text;
  const value = isJson(text) ? parseTyped(text) : undefined;
  if (value !== undefined && TYPES[type].fits(value)) return value;
  throw new Error(`The value of ${quoted(key)} must be ${TYPES[type].wanted}.`);
}

/**
 * @param {string} label
 * @param {{ initial?: Table, suggestions?: Suggestion[] }} [options]
 * @returns {import("./fields.js").Field<Table>}
 */
export function tableField(label, { initial = {}, suggestions = [] } = {}) {
  /** @type {Set<{ key: HTMLInputElement, type: HTMLSelectElement, value: HTMLInputElement }>} */
  const lines = new Set();
  const list = h("div", { class: "lines" });

  /** @param {{ key?: string, type?: Type, value?: string, example?: string }} start */
  function addLine({ key, type, value, example }) {
    const line = {
      key: input({ "aria-label": "Key", placeholder: "Key", value: key }),
      type: select(TYPE_NAMES, type),
      value: input({ "aria-label": "Value", placeholder: example ?? "Value", value }),
    };
    line.type.ariaLabel = "Type of the value";
    const remove = button("×", () => {
      lines.delete(line);
      element.remove();
      add.focus();
      list.dispatchEvent(new Event("input", { bubbles: true }));
    });
    remove.ariaLabel = "Remove the line";
    const element = h("div", {}, line.key, line.type, line.value, remove);
    lines.add(line);
    list.append(element);
    return line;
  }

  function value() {
    const table = new Map();
    for (const line of lines) {
      const [key, text] = [line.key.value, line.value.value];
      if (!key && !text) continue;
      if (!key) throw new Error(`${label}: the value ${quoted(text)} has no key.`);
      if (table.has(key)) throw new Error(`${label}: the key ${quoted(key)} is there twice.`);
      table.set(key, parse(key, /** @type {Type} */ (line.type.value), text));
    }
    return Object.fromEntries(table);
  }

  for (const [key, given] of Object.entries(initial)) {
    addLine({ key, type: TYPE_NAMES.find((it) => TYPES[it].fits(given)), value: asText(given) });
  }
  const add = button("Add a line", () => addLine({}).key.focus(), "small");
  const offers = suggestions.map(([key, type, example]) =>
    button(key, () => addLine({ key, type, example }).value.focus(), "small offer"),
  );
  return { element: h("fieldset", {}, h("legend", {}, label), list, row(add, offers)), value };
}
