// The fields of forms.

import { namesIn, reasonOf } from "../api/client.js";
import { currentAddress } from "../app/address.js";
import { fill, h, uniqueId } from "../lib/dom.js";
import { afterTyping } from "../lib/timing.js";

/** @import { Attribute, Content } from "../lib/dom.js" */
/**
 * @template Value
 * @typedef {object} Field
 * @property {Content} element
 * @property {() => Value} value Throws an error that tells the user what to correct.
 */
/** @typedef {string | [value: string, label: string]} Option */

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Content} [hint]
 */
export function labelled(label, control, hint) {
  control.id = uniqueId();
  const note = h("small", { id: uniqueId() }, hint);
  control.setAttribute("aria-describedby", note.id);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, note);
}

/** @param {Record<string, Attribute>} attributes */
export const input = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/**
 * @param {string} label
 * @param {{ hint?: string } & Record<string, Attribute>} [options] The others are attributes.
 * @returns {Field<string>}
 */
export function text(label, { hint, ...attributes } = {}) {
  const control = input(attributes);
  return { element: labelled(label, control, hint), value: () => control.value };
}

/**
 * A text that suggests the names in a list, however long that is.
 * @param {string} label
 * @param {() => string[]} listPath
 * @returns {Field<string>}
 */
export function nameFrom(label, listPath) {
  const list = h("datalist", { id: uniqueId() });
  async function suggest() {
    const query = { name: control.value, page: 1, page_size: 20 };
    // Typing the name still works, and sending the form shows what is wrong.
    const names = await namesIn(listPath(), query).catch(() => []);
    if (query.name === control.value) fill(list, names.filter(Boolean).map(option));
  }
  const control = input({
    required: true,
    list: list.id,
    oninput: afterTyping(suggest),
    onfocus: suggest,
  });
  return { element: [labelled(label, control), list], value: () => control.value };
}

/**
 * @param {string} label
 * @param {{ checked?: boolean, hint?: string, onchange?: () => void }} [options]
 * @returns {Field<boolean>}
 */
export function flag(label, { hint, ...attributes } = {}) {
  const control = h("input", { type: "checkbox", ...attributes });
  const element = labelled(label, control, hint);
  element.className = "flag";
  return { element, value: () => control.checked };
}

/** @param {Option} entry */
function option(entry) {
  const [value, label] = typeof entry === "string" ? [entry, entry] : entry;
  return h("option", { value }, label);
}

/**
 * Options that are still loading join those that are known at once.
 * @param {Option[]} options
 * @param {string} [initial]
 * @param {(value: string) => void} [onChange]
 * @param {Promise<Option[]>} [loading]
 */
export function select(options, initial, onChange, loading) {
  const control = h("select", { onchange: () => onChange?.(control.value) });
  /** @param {Option[]} all */
  const offer = (all, chosen = initial) => {
    fill(control, all.map(option));
    if ([...control.options].some(({ value }) => value === chosen)) control.value = chosen ?? "";
  };
  offer(options);
  loading?.then(
    (loaded) => offer(loaded, control.options.length ? control.value : initial),
    (error) => control.append(h("option", { disabled: true }, reasonOf(error))),
  );
  return control;
}

/**
 * The initial option is there while the others load, since a quick typist can beat them.
 * @param {string} label
 * @param {Option[] | Promise<Option[]>} options
 * @param {{ initial?: string, hint?: string }} [settings]
 * @returns {Field<string>}
 */
export function choice(label, options, { initial, hint } = {}) {
  const control = Array.isArray(options)
    ? select(options, initial)
    : select(initial ? [initial] : [], initial, undefined, options);
  function value() {
    if (control.selectedIndex < 0) throw new Error(`${label}: there is none to choose from.`);
    return control.value;
  }
  return { element: labelled(label, control, hint), value };
}

/** Starts with the vhost that the list is filtered by. */
export function vhostChoice() {
  const initial = currentAddress().query.get("vhost") ?? "/";
  return choice("Vhost", namesIn(["vhosts"]), { initial });
}

/**
 * @param {string} label
 * @param {{ hint?: string } & Record<string, Attribute>} [options]
 * @returns {Field<File | undefined>}
 */
export function file(label, { hint, ...attributes } = {}) {
  const control = h("input", { type: "file", ...attributes });
  return { element: labelled(label, control, hint), value: () => control.files?.[0] };
}

/**
 * For what the page has already settled.
 * @template Value
 * @param {Value} value
 * @returns {Field<Value>}
 */
export const fixed = (value) => ({ element: null, value: () => value });

/** @typedef {Record<string, Field<unknown>>} Fields */
/**
 * @template {Fields} Group
 * @typedef {{ [Name in keyof Group]: ReturnType<Group[Name]["value"]> }} Values
 */

/**
 * @template {Fields} Group
 * @param {Group} fields
 * @param {(elements: Content) => Content} [wrap]
 * @returns {Field<Values<Group>>}
 */
export function group(fields, wrap = (elements) => elements) {
  const values = () => Object.entries(fields).map(([name, field]) => [name, field.value()]);
  const element = wrap(Object.values(fields).map((field) => field.element));
  return { element, value: () => Object.fromEntries(values()) };
}
