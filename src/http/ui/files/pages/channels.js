import { hasTag } from "../api/session.js";
import { count } from "../lib/format.js";
import { badge, card, facts, figures, grid, link } from "../parts/blocks.js";
import { name, pageHeader, row, stateBadge } from "../parts/blocks.js";
import { detailPage } from "../parts/detail.js";
import { TRAFFIC, rangeChoice, ratesCard, sampledFeed } from "../parts/history.js";
import { mainList } from "../parts/list.js";
import { VHOST_COLUMN, numberColumn, rateColumn, textColumn } from "../parts/table.js";
import { consumersCard, prefetch } from "./consumers.js";

/** @import { Channel } from "../api/types.js" */
/** @import { Feed } from "../app/feed.js" */

/** @param {Channel} channel */
const state = ({ state, confirm, transactional }) =>
  row(stateBadge(state), confirm && badge("confirms"), transactional && badge("transactions"));

export const ownClientsOnly = () =>
  !hasTag("monitoring") && "Only your own. The tag monitoring shows everyone's.";

/** @type {import("../parts/list.js").List<Channel>} */
export const CHANNEL_LIST = {
  path: ["channels"],
  noun: "channels",
  search: "name,user",
  nextStep: () => "A client opens a channel before it publishes or consumes.",
  layout: [
    { title: "Channel", sort: "name", cell: (it) => link(["channels", it.name]) },
    VHOST_COLUMN,
    textColumn("User", "user", { isMinor: true }),
    { title: "State", sort: "state", isMinor: true, cell: state },
    numberColumn("Prefetch", "prefetch_count", { show: prefetch, isMinor: true }),
    numberColumn("Unacked", "messages_unacknowledged"),
    rateColumn("Published", "publish"),
    rateColumn("Delivered", "deliver_get"),
    rateColumn("Acked", "ack"),
  ],
};

export const channelList = () => [
  pageHeader({ title: "Channels", summary: ownClientsOnly() }),
  mainList({ ...CHANNEL_LIST, vhostIn: "query" }),
];

/** @param {string} title */
export function channelPage(title) {
  /** @type {Feed<Channel>} */
  const feed = sampledFeed(["channels", title]);
  const details = feed.show((it) =>
    facts(
      ["Connection", link(["connections", it.connection_details.name])],
      ["User", name(it.user)],
      ["Vhost", name(it.vhost)],
      ["Node", name(it.node)],
      ["Prefetch of each consumer", prefetch(it.prefetch_count)],
      ["Prefetch of the channel", prefetch(it.global_prefetch_count)],
    ),
  );
  const rates = { ...TRAFFIC, Confirmed: "message_stats.confirm" };
  return detailPage(
    { kind: "channel", title, feed, summary: state, actions: rangeChoice() },
    feed.show((it) =>
      figures(
        ["Unacked", count(it.messages_unacknowledged)],
        ["Unconfirmed", count(it.messages_unconfirmed)],
        ["Uncommitted messages", count(it.messages_uncommitted)],
        ["Uncommitted acks", count(it.acks_uncommitted)],
      ),
    ),
    grid(ratesCard("Message rates", feed, rates), card("Details", details)),
    consumersCard(feed, "Channel", title),
  );
}
