// Arguments, headers and other tables from clients.

import { h } from "../lib/dom.js";
import { badge, code, facts, link, muted, name, row } from "./blocks.js";

/** @import { Declared, Table } from "../api/types.js" */
/** @import { Content } from "../lib/dom.js" */
/** @import { Fact } from "./blocks.js" */

/** What a list shows of the arguments that change how a queue or an exchange behaves. */
const FEATURES = [
  ["message-ttl", "TTL"],
  ["expires", "expires"],
  ["max-length", "max length"],
  ["max-length-bytes", "max bytes"],
  ["max-priority", "priority"],
  ["dead-letter-exchange", "dead letters"],
  ["single-active-consumer", "single consumer"],
  ["alternate-exchange", "alternate"],
];

/**
 * @param {unknown} value
 * @returns {value is Table}
 */
export const isTable = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * A string has quotes, since "1" and 1 are different values to the broker.
 * @param {unknown} value
 * @returns {Content}
 */
function typed(value) {
  if (isTable(value)) return entries(value);
  return typeof value === "string"
    ? h("code", { class: "string" }, name(value))
    : code(asText(value));
}

/** @param {Table} table */
export function entries(table) {
  const lines = Object.entries(table).map(([key, value]) =>
    h("li", {}, name(key), ": ", typed(value)),
  );
  return lines.length ? h("ul", { class: "entries" }, lines) : muted("None");
}

/** @param {{ tags: string[] }} tagged */
export const tagBadges = ({ tags }) =>
  tags.length ? row(tags.map((tag) => badge(name(tag)))) : muted("No tags");

/** @param {Declared} declared */
export function featureBadges(declared) {
  const { durable, auto_delete, exclusive, internal, policy } = declared;
  const flags = { durable, "auto-delete": auto_delete, exclusive, internal };
  const given = FEATURES.filter(
    ([key]) => declared.arguments[`x-${key}`] ?? declared.arguments[key],
  );
  return [
    Object.entries(flags).map(([label, isSet]) => isSet && badge(label)),
    given.map(([, label]) => badge(label)),
    policy && badge(["policy ", name(policy)]),
  ];
}

/**
 * @param {Declared} declared
 * @param {(Fact | false | undefined | "")[]} more
 */
export function declaredFacts(declared, ...more) {
  const { vhost, policy, operator_policy, effective_policy_definition } = declared;
  const policyLink = (/** @type {string} */ text) => link(["policies"], name(text), { vhost });
  return facts(
    ["Arguments", entries(declared.arguments)],
    ["Policy", policy ? policyLink(policy) : muted("None")],
    operator_policy && ["Operator policy", policyLink(operator_policy)],
    (policy || operator_policy) && ["Set by policy", entries(effective_policy_definition)],
    ...more,
  );
}
