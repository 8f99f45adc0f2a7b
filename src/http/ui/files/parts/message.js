// One message: its route, properties, headers, deaths and body.

import { h } from "../lib/dom.js";
import { bytes, count, dateTime } from "../lib/format.js";
import { badge, code, facts, linkTo, muted, name } from "./blocks.js";
import { bodyView, excerpt } from "./body.js";
import { table } from "./table.js";
import { asText, entries, isTable } from "./values.js";

/** @import { Message, Table } from "../api/types.js" */

const CAUSES = new Map([
  ["rejected", "Rejected by a consumer"],
  ["expired", "Expired"],
  ["maxlen", "Pushed out of a full queue"],
  ["delivery_limit", "Returned too often"],
]);
const DEATH_HEADER = /^x-death$|^x-(first|last)-death-/;
/** The last second of the year 9999. */
const LATEST_SECONDS = 253_402_300_799;

/**
 * @param {object} options
 * @param {string} options.vhost
 * @param {Message} options.message
 * @param {number} options.position In the queue, from 0.
 * @param {boolean} options.isOpen
 * @param {() => Promise<string>} [options.loadRest] Gives the whole body of one that was cut.
 */
export function messageView({ vhost, message, position, isOpen, loadRest }) {
  const { headers = {}, ...properties } = message.properties;
  const headersWhere = (/** @type {(key: string) => boolean} */ isKept) =>
    Object.fromEntries(Object.entries(headers).filter(([key]) => isKept(key)));
  const history = headers["x-death"];
  // A client can put anything in that header.
  const deaths = Array.isArray(history) && history.length > 0 && history.every(isTable) && history;
  const summary = h(
    "summary",
    {},
    muted(`#${count(position + 1)}`),
    code(message.routing_key),
    h("span", { class: "excerpt" }, name(excerpt(message))),
    message.redelivered && badge("redelivered"),
    deaths && badge("dead letter", "warn"),
    muted(bytes(message.payload_bytes)),
  );
  const contents = () =>
    h(
      "div",
      {},
      facts(
        ["Exchange", linkTo("exchange", vhost, message.exchange)],
        ["Routing key", code(message.routing_key)],
        "timestamp" in properties && ["Time", time(properties.timestamp)],
        ["Properties", entries(properties)],
        deaths
          ? ["Other headers", entries(headersWhere((key) => !DEATH_HEADER.test(key)))]
          : ["Headers", entries(headers)],
      ),
      deaths && [
        h("h3", {}, "Deaths, the latest first"),
        table(deathColumns(vhost), deaths),
        h(
          "details",
          {},
          h("summary", {}, "As headers"),
          entries(headersWhere((key) => DEATH_HEADER.test(key))),
        ),
      ],
      bodyView(message, `message-${position + 1}`, loadRest),
    );
  // Hundreds may be listed, and few are opened.
  const ontoggle = () => element.childElementCount === 1 && element.append(contents());
  const element = h("details", { class: "message", open: isOpen, ontoggle }, summary);
  return element;
}

/** @param {unknown} seconds */
const time = (seconds) =>
  typeof seconds === "number" && Math.abs(seconds) <= LATEST_SECONDS
    ? dateTime(seconds * 1000)
    : asText(seconds);

/**
 * @param {string} vhost
 * @returns {import("./table.js").Column<Table>[]}
 */
function deathColumns(vhost) {
  /** @type {(kind: "queue" | "exchange") => (death: Table) => import("../lib/dom.js").Content} */
  const place = (kind) => (death) =>
    typeof death[kind] === "string" ? linkTo(kind, vhost, death[kind]) : asText(death[kind]);
  const keys = (/** @type {Table} */ death) =>
    [death["routing-keys"] ?? []].flat().map((key) => [code(asText(key)), " "]);
  /** @param {Table} death */
  function cause({ reason, "original-expiration": expiration }) {
    const limit = expiration !== undefined && muted(` (expiration ${asText(expiration)} ms)`);
    return [CAUSES.get(asText(reason)) ?? asText(reason), limit];
  }
  return [
    { title: "Why", cell: cause },
    { title: "In queue", cell: place("queue") },
    { title: "Times", kind: "number", cell: (death) => asText(death.count) },
    { title: "First at", cell: (death) => time(death.time) },
    { title: "Published to", cell: place("exchange") },
    { title: "With keys", cell: keys },
  ];
}
