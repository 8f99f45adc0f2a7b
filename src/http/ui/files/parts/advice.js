// The advisor's verdicts.

import { get } from "../api/client.js";
import { Feed } from "../app/feed.js";
import { h } from "../lib/dom.js";
import { capitalised, counted } from "../lib/format.js";
import { badge, card, linkTo, muted } from "./blocks.js";
import { VHOST_COLUMN, table } from "./table.js";

/** @import { Advice, Page } from "../api/types.js" */

const VERDICTS = new Map([
  ["none", "No bottleneck"],
  ["no_consumers", "No consumers"],
  ["shard", "Busy shard"],
  ["prefetch", "Prefetch too low"],
  ["slow_consumers", "Slow consumers"],
  ["consumer_socket", "Slow consumer socket"],
  ["serial_confirms", "One confirm at a time"],
  ["disk", "Waiting for the disk"],
]);

/** @param {Advice} advice */
const verdict = ({ bottleneck }) =>
  badge(VERDICTS.get(bottleneck) ?? bottleneck, bottleneck === "none" ? "good" : "warn");

/** @param {string} clause */
const sentence = (clause) => `${capitalised(clause)}.`;

/**
 * @param {string} vhost
 * @param {string} queue
 */
export function adviceCard(vhost, queue) {
  /** @type {Feed<Advice>} */
  const feed = new Feed(() => get(["advice", vhost, queue]));
  const view = feed.show((advice) =>
    h(
      "div",
      { class: "advice" },
      verdict(advice),
      h("p", {}, sentence(advice.evidence)),
      advice.bottleneck !== "none" && h("p", {}, h("strong", {}, sentence(advice.remedy))),
    ),
  );
  return card("Advisor", [feed.problem, view]);
}

/** The first few queues that something holds back. */
export function bottlenecksCard() {
  const held = { name: "^(?!none$)", use_regex: true, name_fields: "bottleneck" };
  /** @type {Feed<Page<Advice>>} */
  const feed = new Feed(() => get(["advice"], { ...held, page: 1, page_size: 5 }));
  /** @type {import("./table.js").Column<Advice>[]} */
  const columns = [
    { title: "Queue", cell: ({ vhost, name }) => linkTo("queue", vhost, name) },
    VHOST_COLUMN,
    { title: "Verdict", cell: verdict },
    { title: "What to change", isMinor: true, cell: ({ remedy }) => sentence(remedy) },
  ];
  const view = feed.show(({ items, filtered_count }) => {
    const rest = filtered_count - items.length;
    if (!items.length) return muted("Nothing holds any queue back.");
    return [
      table(columns, items),
      rest > 0 && h("p", { class: "pager" }, `And ${counted(rest, "more queue")}.`),
    ];
  });
  return card("Advisor", [feed.problem, view]);
}
