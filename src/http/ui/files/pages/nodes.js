import { get, put } from "../api/client.js";
import { hasTag } from "../api/session.js";
import { Feed } from "../app/feed.js";
import { h } from "../lib/dom.js";
import { bytes, count, ifKnown, millis } from "../lib/format.js";
import { badge, button, card, code, facts, figures } from "../parts/blocks.js";
import { grid, link, meter, muted } from "../parts/blocks.js";
import { detailPage } from "../parts/detail.js";
import { ask } from "../parts/dialog.js";
import { text } from "../parts/fields.js";
import { rangeChoice, ratesCard, sampledFeed } from "../parts/history.js";
import { shardsCard } from "../parts/shards.js";
import { table, textColumn } from "../parts/table.js";
import { asText } from "../parts/values.js";

/** @import { BrokerNode, Overview, Table } from "../api/types.js" */
/** @import { Format } from "../lib/format.js" */
/** @import { Column } from "../parts/table.js" */

/** @param {BrokerNode} node */
function health({ running, mem_alarm, disk_free_alarm }) {
  if (!running) return badge("stopped", "bad");
  const alarms = [mem_alarm && "memory alarm", disk_free_alarm && "disk alarm"].filter(Boolean);
  return alarms.length ? alarms.map((it) => badge(it, "bad")) : badge("running, no alarms", "good");
}

/**
 * A node that is down has no figures.
 * @param {string} title
 * @param {Format} show
 * @param {(node: BrokerNode) => [value: number, note: string, limit: number, share: number]} read
 * @returns {Column<BrokerNode>}
 */
const gauge = (title, show, read) => ({
  title,
  cell(node) {
    const [value, note, limit, share] = read(node);
    const text = h("div", {}, ifKnown(value, show), muted(` ${note} ${ifKnown(limit, show)}`));
    return [text, meter(share, share >= 1 ? "bad" : share >= 0.8 ? "warn" : "")];
  },
});

const GAUGES = [
  gauge("Memory", bytes, (it) => [it.mem_used, "of", it.mem_limit, it.mem_used / it.mem_limit]),
  gauge("Free disk", bytes, ({ disk_free: free, disk_free_limit: least }) => {
    return [free, "alarm at", least, least / free];
  }),
  gauge("Open files", count, (it) => [it.fd_used, "of", it.fd_total, it.fd_used / it.fd_total]),
];

export function nodesCard() {
  /** @type {Feed<BrokerNode[]>} */
  const feed = new Feed(() => get(["nodes"]));
  /** @type {Column<BrokerNode>[]} */
  const columns = [
    { title: "Node", cell: ({ name }) => link(["nodes", name]) },
    { title: "State", cell: health },
    ...GAUGES.map((column) => ({ ...column, isMinor: true })),
    { title: "Up for", kind: "number", cell: ({ uptime }) => ifKnown(uptime, millis) },
  ];
  return card("Nodes", [feed.problem, feed.show((nodes) => table(columns, nodes))]);
}

/** @param {string} name */
export function nodePage(name) {
  /** @type {Feed<BrokerNode>} */
  const feed = new Feed(() => get(["nodes", name]));
  /** @type {Feed<Overview>} */
  const overview = sampledFeed(["overview"]);
  const details = feed.show((node) =>
    facts(
      ["Version", node.product_version],
      ["Up for", ifKnown(node.uptime, millis)],
      ["Shards", node.processors],
      ["Process", node.os_pid],
      ["Data folder", node.db_dir && code(node.db_dir)],
    ),
  );
  const listeners = overview.show((it) =>
    table(
      [
        textColumn("Protocol", "protocol"),
        textColumn("IP", "ip_address"),
        textColumn("Port", "port"),
      ],
      it.listeners.filter(({ node }) => node === name),
    ),
  );
  const churn = ratesCard("Churn of all nodes", overview, {
    "Connections opened": "churn_rates.connection_created",
    "Channels opened": "churn_rates.channel_created",
    "Queues created": "churn_rates.queue_created",
    "Queues deleted": "churn_rates.queue_deleted",
  });
  const summary = health;
  // The API has these only of the node that answers.
  const ownParts = h("div", { class: "stack" }, shardsCard(), grid(churn, batchingCard()));
  overview.listen((it) => (ownParts.hidden = it.node !== name));
  return detailPage(
    { kind: "node", parent: ["", "Overview"], title: name, feed, summary, actions: rangeChoice() },
    feed.show((node) =>
      figures(...GAUGES.map((it) => /** @type {const} */ ([it.title, it.cell(node)]))),
    ),
    grid(card("Details", details), card("Listeners", listeners)),
    ownParts,
  );
}

function batchingCard() {
  const path = ["node", "batching"];
  /** @type {Feed<Table>} */
  const feed = new Feed(() => get(path));
  /** @type {Record<string, string>} */
  let settings = {};
  feed.listen((all) => {
    const texts = Object.entries(all).map(([key, it]) => [key.replace("leveret.", ""), asText(it)]);
    settings = Object.fromEntries(texts);
  });
  const edit = () =>
    ask({
      title: "Change the batching",
      explanation: "This acts at once, and holds until the next start.",
      action: "Apply",
      fields: Object.fromEntries(
        Object.entries(settings).map(([key, value]) => [key, text(key, { value, required: true })]),
      ),
      run: (values) => put(path, values).then(() => "Changed the batching."),
    });
  const changer = feed.show(() => hasTag("administrator") && button("Change", edit));
  const view = feed.show(() => facts(...Object.entries(settings)));
  return card("Batching", [feed.problem, view], changer);
}
