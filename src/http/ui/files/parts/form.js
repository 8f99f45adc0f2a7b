// A form that runs an action. If that fails, it shows the reason and keeps what was typed.

import { reasonOf } from "../api/client.js";
import { fill, h } from "../lib/dom.js";
import { group } from "./fields.js";

/** @import { Content } from "../lib/dom.js" */
/** @import { Fields, Values } from "./fields.js" */
/**
 * @template {Fields} Group
 * @typedef {object} Form
 * @property {string} action The label of its button.
 * @property {Group} fields
 * @property {(values: Values<Group>) => Promise<Content | void>} run Gives a note on its outcome.
 * @property {boolean} [isDestructive]
 * @property {Content} [otherButtons]
 */

addEventListener("beforeunload", (event) => {
  if (document.querySelector("dialog[open]:not(.login) form.unsent")) event.preventDefault();
});

/**
 * @template {Fields} Group
 * @param {Form<Group>} options
 */
export function form({ action, fields, run, isDestructive, otherButtons }) {
  const all = group(fields);
  const problem = h("p", { class: "notice bad", role: "alert" });
  const outcome = h("p", { class: "notice", role: "status" });
  const submit = h("button", { class: isDestructive ? "primary danger" : "primary" }, action);

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    // A button that is really disabled would lose the focus.
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    [problem, outcome].forEach((note) => fill(note));
    try {
      fill(outcome, (await run(all.value())) ?? null);
      element.classList.remove("unsent");
    } catch (error) {
      fill(problem, reasonOf(error));
    } finally {
      submit.ariaDisabled = null;
    }
  }

  const oninput = () => element.classList.add("unsent");
  const footer = h(
    "footer",
    {},
    problem,
    outcome,
    h("div", { class: "row" }, otherButtons, submit),
  );
  const element = h("form", { onsubmit, oninput }, all.element, footer);
  return element;
}
