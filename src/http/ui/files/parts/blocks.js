// The small pieces that pages are put together from.

import { href, pathOf } from "../app/address.js";
import { h } from "../lib/dom.js";
import { NOTHING } from "../lib/format.js";

/** @import { Path } from "../api/client.js" */
/** @import { Content } from "../lib/dom.js" */
/** @typedef {"good" | "warn" | "bad" | ""} Tone */
/** @typedef {readonly [label: string, value: Content]} Fact */

/**
 * A text from a client, with its spaces kept and its writing direction contained.
 * @param {string} text
 */
export const name = (text) => h("bdi", { class: "name" }, text);

/** @param {Content} content */
export const muted = (content) => h("span", { class: "muted" }, content);

/** @param {string} text */
export const code = (text) => (text === "" ? muted("(empty)") : h("code", {}, name(text)));

/**
 * @param {Path} path
 * @param {Content} [content] By default the last name of the path.
 * @param {Record<string, string>} [query]
 */
export const link = (path, content = name(path.at(-1) ?? ""), query = {}) =>
  h("a", { href: href(path, query) }, content);

/** @param {string} text The name of a queue or an exchange. */
export const orDefault = (text) => text || "(default exchange)";

/**
 * @param {"queue" | "exchange"} kind
 * @param {string} vhost
 * @param {string} text
 */
export const linkTo = (kind, vhost, text) => link(pathOf(kind, vhost, text), name(orDefault(text)));

/**
 * @param {Content} label
 * @param {() => unknown} onclick
 * @param {string} [style] Of `primary`, `danger` and `small`.
 */
export const button = (label, onclick, style) =>
  h("button", { type: "button", class: style, onclick }, label);

/**
 * @param {Content} content
 * @param {Tone} [tone]
 */
export const badge = (content, tone = "") => h("span", { class: `badge ${tone}` }, content);

/** @param {Content[]} content */
export const row = (...content) => h("div", { class: "row" }, content);

/** @param {Content[]} cards As many side by side as fit. */
export const grid = (...cards) => h("div", { class: "grid" }, cards);

/** @param {string} state Of a queue, connection or channel. */
export function stateBadge(state) {
  if (state === "running") return badge(state, "good");
  return badge(state, ["flow", "blocking"].includes(state) ? "warn" : "bad");
}

/**
 * Goes with a number that says the same.
 * @param {number} share
 * @param {Tone} [tone]
 */
export const meter = (share, tone = "") =>
  h("progress", { class: tone, "aria-hidden": "true", value: share || 0 });

/**
 * @param {object} header
 * @param {Content} header.title
 * @param {Content} [header.trail] The way back.
 * @param {Content} [header.summary]
 * @param {Content} [header.actions]
 */
export function pageHeader({ title, trail, summary, actions }) {
  const heading = h(
    "div",
    {},
    trail && h("p", { class: "trail" }, trail),
    h("h1", { tabindex: -1 }, title),
    summary && h("div", { class: "summary" }, summary),
  );
  return h("div", { class: "page-header" }, heading, row(actions));
}

/**
 * @param {string} title
 * @param {Content} content
 * @param {Content} [actions]
 */
export const card = (title, content, actions) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("div", { class: "card-header" }, h("h2", {}, title), row(actions)),
    content,
  );

/**
 * @param {Content} finding
 * @param {Content} nextStep
 */
export const empty = (finding, nextStep) =>
  h("div", { class: "empty" }, h("strong", {}, finding), h("p", {}, nextStep));

/**
 * @param {string} style
 * @returns {(...entries: (Fact | false | undefined | "")[]) => HTMLElement}
 */
const definitionList =
  (style) =>
  (...entries) =>
    h(
      "dl",
      { class: style },
      entries.map(
        (entry) => entry && h("div", {}, h("dt", {}, entry[0]), h("dd", {}, entry[1] ?? NOTHING)),
      ),
    );

/** Labels and values, in lines. */
export const facts = definitionList("facts");

/** Labels and large values, side by side. */
export const figures = definitionList("figures");
