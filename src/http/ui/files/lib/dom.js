// The only way in which elements are made. A string becomes a text node, never markup.

/** @typedef {Node | string | number | false | null | undefined | Content[]} Content */
/** @typedef {string | number | boolean | undefined | ((event: any) => void)} Attribute */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, Attribute>} [attributes] A function is a handler, as in `onclick`.
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  append(element, content);
  return element;
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
function append(parent, content) {
  if (Array.isArray(content)) content.forEach((part) => append(parent, part));
  else if (content instanceof Node) parent.append(content);
  else if (content || content === 0) parent.append(String(content));
}

/**
 * @param {Element} parent
 * @param {Content[]} content
 */
export function fill(parent, ...content) {
  parent.replaceChildren();
  append(parent, content);
}

/**
 * Like `fill`, but changes only what differs, so that focus, selection and scrolling survive. The
 * content is new each time, and has no state and no handlers other than `onclick`.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  patchChildren(parent, h("div", {}, content));
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function patchChildren(parent, model) {
  const [present, wanted] = [[...parent.childNodes], [...model.childNodes]];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement) patchElement(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
}

/**
 * @param {HTMLElement} element
 * @param {HTMLElement} model
 */
function patchElement(element, model) {
  for (const name of element.getAttributeNames()) {
    if (!model.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
  element.onclick = model.onclick;
  patchChildren(element, model);
}

let lastId = 0;

export const uniqueId = () => `id-${++lastId}`;
