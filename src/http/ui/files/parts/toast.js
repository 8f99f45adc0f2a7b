// Short notes on what an action came to.

import { reasonOf } from "../api/client.js";
import { h } from "../lib/dom.js";

const SHOWN_MILLIS = 6000;

export const toasts = h("div", { class: "toasts", role: "status" });

/**
 * @param {string} text
 * @param {import("./blocks.js").Tone} [tone]
 */
export function toast(text, tone = "") {
  const note = h("p", { class: tone }, text);
  toasts.replaceChildren(note);
  setTimeout(() => note.remove(), SHOWN_MILLIS);
}

/**
 * For an action that has no form to show its error in.
 * @param {() => Promise<unknown>} action
 */
export const attempt = (action) => () => action().catch((error) => toast(reasonOf(error), "bad"));
