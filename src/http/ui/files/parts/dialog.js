// Forms and questions that open above the page.

import { refresh } from "../app/feed.js";
import { h, uniqueId } from "../lib/dom.js";
import { button } from "./blocks.js";
import { form } from "./form.js";
import { toast } from "./toast.js";

/** @import { Content } from "../lib/dom.js" */
/** @import { Fields } from "./fields.js" */
/**
 * @template {Fields} Group
 * @typedef {import("./form.js").Form<Group> & Frame} Dialog
 */
/**
 * @typedef {object} Frame
 * @property {string} title
 * @property {Content} [explanation]
 * @property {boolean} [staysOpen] For an action that is often repeated.
 */

/**
 * Gives a function that opens the dialog, with whatever was typed the last time.
 * @template {Fields} Group
 * @param {Dialog<Group>} options
 */
export function dialog({ title, explanation, staysOpen, run, ...options }) {
  const cancel = button(staysOpen ? "Close" : "Cancel", () => element.close());
  // Pressing Enter twice must destroy nothing.
  cancel.autofocus = Boolean(options.isDestructive);
  const body = form({
    ...options,
    otherButtons: cancel,
    async run(values) {
      const address = location.hash;
      const outcome = await run(values).catch((error) => {
        if (!element.isConnected) toast(`${title}: ${error.message}`, "bad");
        throw error;
      });
      if (location.hash === address) void refresh();
      if (staysOpen) return outcome;
      element.close();
      if (typeof outcome === "string") toast(outcome);
    },
  });
  const heading = h("h2", { id: uniqueId() }, title);
  const element = h(
    "dialog",
    {
      class: "form",
      "aria-labelledby": heading.id,
      onclose: () => element.open || element.remove(),
    },
    heading,
    explanation && h("p", {}, explanation),
    body,
  );
  return () => {
    document.body.append(element);
    element.showModal();
  };
}

/**
 * @template {Fields} Group
 * @param {Dialog<Group>} options
 */
export const ask = (options) => dialog(options)();

/**
 * Asks before something is destroyed.
 * @param {object} question
 * @param {string} question.action A verb.
 * @param {string} question.subject
 * @param {Content} question.explanation
 * @param {() => Promise<string | void>} question.run
 */
export function confirm({ subject, ...question }) {
  ask({ ...question, title: `${question.action} ${subject}?`, fields: {}, isDestructive: true });
}

export function closeDialogs() {
  for (const open of document.querySelectorAll("dialog.form")) open.remove();
}
