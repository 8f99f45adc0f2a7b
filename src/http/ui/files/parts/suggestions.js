// The keys that arguments and policies are known to take.

/** @import { Suggestion } from "./table-field.js" */

/** @type {Suggestion[]} */
const LIMITS = [
  ["message-ttl", "Number", "Milliseconds"],
  ["expires", "Number", "Milliseconds unused"],
  ["max-length", "Number", "Messages"],
  ["max-length-bytes", "Number", "Bytes"],
  ["overflow", "String", "drop-head or reject-publish"],
  ["delivery-limit", "Number", "Returns to a quorum queue"],
];

/** @type {Suggestion[]} */
const QUEUE_KEYS = [
  ...LIMITS,
  ["dead-letter-exchange", "String", "An exchange"],
  ["dead-letter-routing-key", "String", "A routing key"],
  ["dead-letter-strategy", "String", "at-least-once"],
  ["consumer-timeout", "Number", "Milliseconds"],
];

/** @type {Suggestion} */
const ALTERNATE = ["alternate-exchange", "String", "An exchange"];

/** @type {Record<"queue" | "exchange" | "binding" | "policy" | "operator policy", Suggestion[]>} */
export const SUGGESTIONS = {
  queue: [
    ...QUEUE_KEYS.map(([key, ...rest]) => /** @type {Suggestion} */ ([`x-${key}`, ...rest])),
    ["x-max-priority", "Number", "Up to 255"],
    ["x-single-active-consumer", "Boolean", "true"],
  ],
  exchange: [
    ALTERNATE,
    ["x-delayed-type", "String", "direct, topic, fanout or headers"],
    ["hash-header", "String", "A header"],
  ],
  binding: [["x-match", "String", "all or any"]],
  policy: [...QUEUE_KEYS, ALTERNATE],
  "operator policy": LIMITS,
};
