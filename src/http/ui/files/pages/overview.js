import { hasTag } from "../api/session.js";
import { count } from "../lib/format.js";
import { bottlenecksCard } from "../parts/advice.js";
import { card, code, empty, figures, grid, link, name, pageHeader } from "../parts/blocks.js";
import { queueCharts, queueFigures, rangeChoice, sampledFeed } from "../parts/history.js";
import { latencyChart } from "../parts/latency.js";
import { shardsCard } from "../parts/shards.js";
import { nodesCard } from "./nodes.js";

/** @import { Overview } from "../api/types.js" */
/** @import { Feed } from "../app/feed.js" */
/** @import { Fact } from "../parts/blocks.js" */

const TOTALS = ["Queues", "Exchanges", "Connections", "Channels", "Consumers"];

export function overviewPage() {
  /** @type {Feed<Overview>} */
  const feed = sampledFeed(["overview"]);
  const summary = feed.show((it) => [name(it.cluster_name), ` · Leveret ${it.product_version}`]);
  const isMonitor = hasTag("monitoring");
  /** @type {Record<string, string>} */
  const dropped = isMonitor ? { Unroutable: "message_stats.drop_unroutable" } : {};
  return [
    pageHeader({ title: "Overview", summary, actions: rangeChoice() }),
    feed.problem,
    feed.show((it) => [
      figures(...queueFigures(it.queue_totals, it.message_stats), ...totals(it.object_totals)),
      it.object_totals.queues + it.object_totals.connections === 0 && firstSteps(),
    ]),
    grid(queueCharts(feed, "queue_totals.", dropped), latencyChart([])),
    isMonitor && shardsCard(),
    bottlenecksCard(),
    isMonitor && nodesCard(),
  ];
}

/**
 * @param {Record<string, number>} amounts
 * @returns {Fact[]}
 */
const totals = (amounts) =>
  TOTALS.map((label) => [label, link([label.toLowerCase()], count(amounts[label.toLowerCase()]))]);

const firstSteps = () =>
  card(
    "First steps",
    empty("No clients and no queues yet", [
      link(["queues"], "Add a queue"),
      ", connect any AMQP 0-9-1 client, or make some traffic with ",
      code("leveret-perf --rate 1000"),
    ]),
  );
