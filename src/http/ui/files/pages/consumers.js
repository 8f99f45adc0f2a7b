import { Refusal, get } from "../api/client.js";
import { Feed } from "../app/feed.js";
import { h } from "../lib/dom.js";
import { count, counted, ifKnown, millis } from "../lib/format.js";
import { adviceCard } from "../parts/advice.js";
import { badge, card, empty, facts, link, linkTo, name, pageHeader, row } from "../parts/blocks.js";
import { detailPage } from "../parts/detail.js";
import { mainList } from "../parts/list.js";
import { numberColumn, table, textColumn } from "../parts/table.js";
import { entries } from "../parts/values.js";

/** @import { Consumer, Queue } from "../api/types.js" */

const SHOWN_IN_CARD = 20;
const NEXT_STEP = "A client starts one with basic.consume.";

/** @param {number} limit */
export const prefetch = (limit) => (limit ? count(limit) : "no limit");

/** @param {Consumer} consumer */
const state = ({ activity_status: status, ack_required, exclusive }) =>
  row(
    badge(status.replace("_", " "), status === "waiting" ? "" : "good"),
    !ack_required && badge("no acks"),
    exclusive && badge("exclusive"),
  );

/** @param {Consumer} consumer */
const queueLink = ({ queue }) => linkTo("queue", queue.vhost, queue.name);

/** @param {Consumer} consumer */
const channelLink = ({ channel_details }) => link(["channels", channel_details.name]);

/** @type {import("../parts/table.js").Column<Consumer>[]} */
const COLUMNS = [
  {
    title: "Tag",
    sort: "consumer_tag",
    // A tag is unique only on its channel.
    cell: ({ queue, channel_details, consumer_tag }) =>
      link(["consumers", queue.vhost, queue.name, channel_details.name, consumer_tag]),
  },
  { title: "Queue", sort: "queue.name", cell: queueLink },
  textColumn("Vhost", "queue.vhost"),
  { title: "Channel", sort: "channel_details.name", isMinor: true, cell: channelLink },
  { title: "State", sort: "activity_status", cell: state },
  numberColumn("Prefetch", "prefetch_count", { show: prefetch, isMinor: true }),
];

export const consumerList = () => [
  pageHeader({ title: "Consumers" }),
  mainList({
    path: ["consumers"],
    vhostIn: "path",
    noun: "consumers",
    search: "consumer_tag,queue.name,channel_details.name",
    layout: COLUMNS,
    nextStep: () => NEXT_STEP,
  }),
];

/**
 * @template {{ vhost: string, consumer_details: Consumer[] }} Owner
 * @param {Feed<Owner>} feed
 * @param {"Queue" | "Channel"} owner Its column would say the same in each row.
 * @param {string} search Its name.
 */
export function consumersCard(feed, owner, search) {
  const columns = COLUMNS.filter(({ title }) => title !== owner && title !== "Vhost");
  const view = feed.show(({ vhost, consumer_details: all }) => {
    if (!all.length) return empty("No consumers", NEXT_STEP);
    const rest = link(["consumers"], `All ${counted(all.length, "consumer")}`, { vhost, search });
    return [
      table(columns, all.slice(0, SHOWN_IN_CARD)),
      all.length > SHOWN_IN_CARD && h("p", { class: "pager" }, rest),
    ];
  });
  return card("Consumers", view);
}

/**
 * @param {string} vhost
 * @param {string} queue
 * @param {string} channel
 * @param {string} tag
 */
export function consumerPage(vhost, queue, channel, tag) {
  const feed = new Feed(async () => {
    /** @type {Queue} */
    const { consumer_details } = await get(["queues", vhost, queue], {
      columns: "consumer_details",
    });
    const found = consumer_details.find(
      (it) => it.channel_details.name === channel && it.consumer_tag === tag,
    );
    if (found) return found;
    throw new Refusal(404, { reason: "Not Found" });
  });
  const details = feed.show((it) =>
    facts(
      ["Queue", queueLink(it)],
      ["Channel", channelLink(it)],
      ["Connection", link(["connections", it.channel_details.connection_name])],
      ["User", name(it.channel_details.user)],
      ["Prefetch", prefetch(it.prefetch_count)],
      ["Must ack within", ifKnown(it.consumer_timeout, millis)],
      ["Arguments", entries(it.arguments)],
    ),
  );
  return detailPage(
    { kind: "consumer", title: tag, vhost, feed, summary: state },
    card("Details", details),
    adviceCard(vhost, queue),
  );
}
