// Browsing and getting a queue's messages. What was read stays until the user reads again.

import { get, post } from "../api/client.js";
import { refresh } from "../app/feed.js";
import { fill, h } from "../lib/dom.js";
import { counted, quoted } from "../lib/format.js";
import { card, empty } from "./blocks.js";
import { PREVIEW_BYTES } from "./body.js";
import { confirm } from "./dialog.js";
import { choice, text } from "./fields.js";
import { form } from "./form.js";
import { pager } from "./list.js";
import { messageView } from "./message.js";
import { attempt } from "./toast.js";

/** @import { Message } from "../api/types.js" */

const MAX_COUNT = 500;
const REQUEUED = "Put back, and marked as redelivered.";
/** @type {Record<string, { label: string, outcome: string, warning?: string }>} */
const ACK_MODES = {
  ack_requeue_true: { label: "Get, then nack and requeue", outcome: REQUEUED },
  reject_requeue_true: { label: "Get, then reject and requeue", outcome: REQUEUED },
  ack_requeue_false: {
    label: "Get and ack: removes them",
    outcome: "Removed from the queue. Download what you need before you leave.",
    warning: "They will be acknowledged, and this page will have the only copy.",
  },
  reject_requeue_false: {
    label: "Get and reject: dead-letters them",
    outcome: "Rejected, and no longer in this queue.",
    warning: "They will go to the dead-letter exchange, or be dropped if there is none.",
  },
};

/**
 * @param {string} vhost
 * @param {string} queue
 */
export function messagesCard(vhost, queue) {
  const path = ["queues", vhost, queue];
  const results = h("div", { class: "messages", tabindex: -1 });

  /**
   * @param {import("../lib/dom.js").Content[]} views
   * @param {string} outcome
   * @param {import("../lib/dom.js").Content} [footer]
   */
  function show(views, outcome, footer) {
    const summary = h("p", { class: "muted" }, `${counted(views.length, "message")}. ${outcome}`);
    const none = empty("No ready messages", "Publish one. Unacked messages are not shown here.");
    fill(results, views.length ? [summary, views, footer] : none);
  }

  /** @type {(offset: number, count: number, truncate?: number) => Promise<Message[]>} */
  const peek = (offset, count, truncate) =>
    get([...path, "messages"], { offset, count, truncate, encoding: "base64" });

  /**
   * @param {number} offset
   * @param {Message} seen The start of the message that was there.
   */
  async function wholeBody(offset, seen) {
    const [{ payload, ...rest } = { payload: "" }] = await peek(offset, 1);
    const identity = (/** @type {Partial<Message>} */ it) =>
      JSON.stringify([it.payload_bytes, it.routing_key, it.properties]);
    if (payload.startsWith(seen.payload) && identity(rest) === identity(seen)) return payload;
    throw new Error("That message has moved on. Browse again.");
  }

  /**
   * @param {number} skipped
   * @param {number} count
   */
  async function browse(skipped, count) {
    const messages = await peek(skipped, count, PREVIEW_BYTES);
    const views = messages.map((message, index) => {
      const [position, isOpen] = [skipped + index, index === 0];
      const loadRest = () => wholeBody(position, message);
      return messageView({ vhost, message, position, isOpen, loadRest });
    });
    const shown = messages.length;
    const total = skipped + shown + (messages.at(-1)?.message_count ?? 0);
    const turnTo = (/** @type {number} */ target) =>
      attempt(() => browse(target, count).then(() => results.focus()))();
    show(
      views,
      "Left untouched.",
      total > shown && pager({ skipped, shown, total }, count, turnTo),
    );
  }

  /**
   * Takes whole bodies, since they may be nowhere else afterwards.
   * @param {string} ackmode
   * @param {number} count
   */
  async function take(ackmode, count) {
    /** @type {Message[]} */
    const messages = await post([...path, "get"], { ackmode, count, encoding: "base64" });
    const views = messages.map((message, position) =>
      messageView({ vhost, message, position, isOpen: position === 0 }),
    );
    show(views, ACK_MODES[ackmode].outcome);
  }

  /** @type {[string, string][]} */
  const modes = Object.entries(ACK_MODES).map(([mode, { label }]) => [mode, label]);
  const controls = form({
    action: "Read",
    fields: {
      mode: choice("Mode", [["", "Browse: leaves them untouched"], ...modes]),
      amount: text("Count", { type: "number", min: 1, max: MAX_COUNT, value: 10, required: true }),
    },
    async run({ mode, amount }) {
      const [count, explanation] = [Number(amount), ACK_MODES[mode]?.warning];
      if (!mode) return browse(0, count);
      if (!explanation) return take(mode, count).then(refresh);
      const subject = `up to ${counted(count, "message")} from ${quoted(queue)}`;
      confirm({ action: "Remove", subject, explanation, run: () => take(mode, count) });
    },
  });
  controls.classList.add("inline");
  return card("Messages", [controls, results]);
}
