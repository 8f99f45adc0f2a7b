// A tile for each shard, with its load and its busiest queues.

import { get } from "../api/client.js";
import { Feed } from "../app/feed.js";
import { h } from "../lib/dom.js";
import { counted, ifKnown, millis, percent, rate } from "../lib/format.js";
import { card, link, linkTo, meter, muted } from "./blocks.js";

/** @import { Page, Queue, Shard } from "../api/types.js" */

const RATE = "message_stats.publish_details.rate";
const QUEUES_ON_TILE = 3;
/** From here the advisor blames the shard. */
const SATURATED = 0.9;

export function shardsCard() {
  const busiest = { sort: RATE, sort_reverse: true, page: 1, page_size: 200 };
  /** @type {Feed<[Shard[], Page<Queue>]>} */
  const feed = new Feed(() =>
    Promise.all([
      get(["shards"]),
      get(["queues"], { ...busiest, columns: `name,vhost,shard,${RATE}` }),
    ]),
  );
  const view = feed.show(([shards, { items }]) => {
    const busy = items.filter((queue) => publishRate(queue) > 0);
    const tiles = shards.map((shard) => tile(shard, busy));
    return h("ul", { class: "tiles" }, tiles);
  });
  return card("Shards", [feed.problem, view]);
}

/**
 * @param {Shard} shard
 * @param {Queue[]} busy Of all shards, the busiest first.
 */
function tile({ shard, busy_share, queues, connections, turn }, busy) {
  const own = busy.filter((queue) => queue.shard === shard).slice(0, QUEUES_ON_TILE);
  const lines = own.map((queue) =>
    h("div", {}, linkTo("queue", queue.vhost, queue.name), muted(rate(publishRate(queue)))),
  );
  const all = link(["queues"], counted(queues, "queue"), { shard: String(shard) });
  return h(
    "li",
    {},
    h("div", {}, h("h3", {}, `Shard ${shard}`), h("strong", {}, `${percent(busy_share)} busy`)),
    meter(busy_share, busy_share >= SATURATED ? "bad" : ""),
    h("small", {}, all, ` · ${counted(connections, "connection")}`),
    h("small", {}, `p99 of a turn: ${ifKnown(turn.p99, millis)}`),
    lines,
  );
}

/** @param {Queue} queue */
function publishRate(queue) {
  return queue.message_stats?.publish_details.rate ?? 0;
}
