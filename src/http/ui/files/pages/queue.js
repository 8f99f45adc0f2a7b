import { get, remove } from "../api/client.js";
import { go } from "../app/address.js";
import { Feed } from "../app/feed.js";
import { bytes, count, counted, dateTime, quoted } from "../lib/format.js";
import { adviceCard } from "../parts/advice.js";
import { sourcesCard } from "../parts/bindings.js";
import { badge, button, card, figures, grid, link, name, row } from "../parts/blocks.js";
import { detailPage } from "../parts/detail.js";
import { ask, confirm } from "../parts/dialog.js";
import { flag } from "../parts/fields.js";
import { queueCharts, queueFigures, rangeChoice, sampledFeed } from "../parts/history.js";
import { latencyChart, percentiles } from "../parts/latency.js";
import { messagesCard } from "../parts/messages.js";
import { publishButton } from "../parts/publish.js";
import { declaredFacts } from "../parts/values.js";
import { consumersCard } from "./consumers.js";
import { queueBadges } from "./queues.js";

/** @import { Latency, Queue } from "../api/types.js" */

/**
 * @param {string} vhost
 * @param {string} title
 */
export function queuePage(vhost, title) {
  const path = ["queues", vhost, title];
  /** @type {Feed<Queue>} */
  const feed = sampledFeed(path);
  /** @type {Feed<Latency>} */
  const latency = new Feed(() => get(["latency", vhost, title]));
  const messages = messagesCard(vhost, title);
  function showMessages() {
    messages.scrollIntoView();
    messages.querySelector("select")?.focus();
  }
  const actions = [
    rangeChoice(),
    button("Purge", () => purge(path, feed.value), "danger"),
    button("Delete", () => deleteQueue(path, feed.value), "danger"),
    button("Read messages", showMessages),
    publishButton(vhost, "", title),
  ];
  return detailPage(
    { kind: "queue", title, vhost, feed, summary: (queue) => row(queueBadges(queue)), actions },
    feed.show((queue) =>
      queue.message_stats
        ? figures(
            ...queueFigures(queue, queue.message_stats),
            ["Consumers", count(queue.consumers)],
            ["Bodies", bytes(queue.message_bytes)],
            ["Memory", bytes(queue.memory)],
          )
        : card("Not served", "No node serves this queue. Start its node, or most of its replicas."),
    ),
    adviceCard(vhost, title),
    grid(queueCharts(feed), latencyChart([vhost, title])),
    grid(
      card("Latency by percentile", [latency.problem, latency.show(percentiles)]),
      card("Details", feed.show(details)),
    ),
    messages,
    consumersCard(feed, "Queue", title),
    sourcesCard("queue", vhost, title),
  );
}

/** @param {Queue} queue */
function details(queue) {
  const { leader, members, online, delivery_limit, owner_pid_details: owner, idle_since } = queue;
  const member = (/** @type {string} */ node) =>
    online?.includes(node) ? badge(name(node), "good") : badge([name(node), " is offline"], "bad");
  return declaredFacts(
    queue,
    ["Node", name(queue.node)],
    ["Shard", queue.shard],
    leader && ["Leader", name(leader)],
    members && ["Members", row(members.map(member))],
    delivery_limit !== undefined && ["Delivery limit", String(delivery_limit)],
    owner && ["Exclusive to", link(["connections", owner.name])],
    idle_since && ["Idle since", dateTime(idle_since)],
  );
}

/**
 * @param {string[]} path
 * @param {Queue} queue
 */
function purge(path, { name, messages_ready }) {
  confirm({
    action: "Purge",
    subject: quoted(name),
    explanation: `All ready messages will be lost for good: ${count(messages_ready)} at last count.`,
    run: () => remove([...path, "contents"]).then(() => `Purged ${quoted(name)}.`),
  });
}

/**
 * @param {string[]} path
 * @param {Queue} queue
 */
function deleteQueue(path, { name, messages, consumers }) {
  const contents = `${counted(messages, "message")} and ${counted(consumers, "consumer")}`;
  ask({
    title: `Delete the queue ${quoted(name)}?`,
    explanation: `It has ${contents}. Its messages and bindings will be lost for good.`,
    action: "Delete",
    isDestructive: true,
    fields: {
      "if-empty": flag("Only if it is empty"),
      "if-unused": flag("Only if it has no consumers"),
    },
    async run(query) {
      await remove(path, { query });
      go(["queues"]);
      return `Deleted the queue ${quoted(name)}.`;
    },
  });
}
