import { put } from "../api/client.js";
import { currentAddress, go } from "../app/address.js";
import { quoted } from "../lib/format.js";
import { badge, button, link, linkTo, pageHeader, row, stateBadge } from "../parts/blocks.js";
import { ask } from "../parts/dialog.js";
import { choice, flag, text, vhostChoice } from "../parts/fields.js";
import { mainList } from "../parts/list.js";
import { SUGGESTIONS } from "../parts/suggestions.js";
import { tableField } from "../parts/table-field.js";
import { VHOST_COLUMN, numberColumn, rateColumn, textColumn } from "../parts/table.js";
import { featureBadges } from "../parts/values.js";

/** @import { Queue } from "../api/types.js" */

/** @param {Queue} queue */
export function queueBadges(queue) {
  const { state, type, members = [], online = members } = queue;
  return [
    state !== "running" && stateBadge(state),
    online.length < members.length && badge(`${online.length} of ${members.length} online`, "warn"),
    badge(type),
    featureBadges(queue),
  ];
}

/** @type {import("../parts/table.js").Column<Queue>[]} */
const COLUMNS = [
  { title: "Name", sort: "name", cell: ({ vhost, name }) => linkTo("queue", vhost, name) },
  VHOST_COLUMN,
  { title: "Features", sort: "type", isMinor: true, cell: (queue) => row(queueBadges(queue)) },
  textColumn("Node", "node", { isMinor: true }),
  numberColumn("Ready", "messages_ready"),
  numberColumn("Unacked", "messages_unacknowledged", { isMinor: true }),
  numberColumn("Consumers", "consumers", { isMinor: true }),
  rateColumn("In", "publish"),
  rateColumn("Out", "deliver_get"),
  rateColumn("Acked", "ack"),
];

export function queueList() {
  const shard = currentAddress().query.get("shard") ?? undefined;
  const summary = shard && [`Only those on shard ${shard}. `, link(["queues"], "Show all")];
  return [
    pageHeader({ title: "Queues", summary, actions: button("Add a queue", addQueue, "primary") }),
    mainList({
      path: ["queues"],
      query: { shard },
      vhostIn: "path",
      noun: "queues",
      search: "name",
      layout: COLUMNS,
      nextStep: () => "Add a queue above, or let a client declare one.",
    }),
  ];
}

function addQueue() {
  ask({
    title: "Add a queue",
    action: "Add",
    fields: {
      name: text("Name", { required: true }),
      vhost: vhostChoice(),
      type: choice("Type", [["", "The vhost's default"], "classic", "quorum"]),
      durable: flag("Durable", { checked: true, hint: "Outlives a restart." }),
      auto_delete: flag("Auto-delete", { hint: "Goes when its last consumer does." }),
      table: tableField("Arguments", { suggestions: SUGGESTIONS.queue }),
    },
    async run({ name, vhost, type, table, ...flags }) {
      const path = ["queues", vhost, name];
      const typed = type ? { "x-queue-type": type } : {};
      const isNew = await put(path, { ...flags, arguments: { ...typed, ...table } });
      go(path);
      return isNew ? `Added the queue ${quoted(name)}.` : "That queue was there already.";
    },
  });
}
