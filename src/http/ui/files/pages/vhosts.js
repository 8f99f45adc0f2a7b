import { create, put } from "../api/client.js";
import { go } from "../app/address.js";
import { quoted } from "../lib/format.js";
import { button, figures, grid, link, name, pageHeader, row } from "../parts/blocks.js";
import { deleteButton, detailPage } from "../parts/detail.js";
import { ask } from "../parts/dialog.js";
import { choice, text } from "../parts/fields.js";
import { queueCharts, queueFigures, rangeChoice, sampledFeed } from "../parts/history.js";
import { latencyChart } from "../parts/latency.js";
import { mainList } from "../parts/list.js";
import { numberColumn, rateColumn, textColumn } from "../parts/table.js";
import { tagBadges } from "../parts/values.js";
import { limitsCard } from "./limits.js";
import { permissionCards } from "./permissions.js";

/** @import { Vhost } from "../api/types.js" */
/** @import { Feed } from "../app/feed.js" */

/** @type {import("../parts/table.js").Column<Vhost>[]} */
const COLUMNS = [
  { title: "Name", sort: "name", cell: (it) => link(["vhosts", it.name]) },
  textColumn("Description", "description", { isMinor: true }),
  { title: "Tags", isMinor: true, cell: tagBadges },
  textColumn("Default queue type", "default_queue_type", { isMinor: true }),
  numberColumn("Ready", "messages_ready"),
  numberColumn("Unacked", "messages_unacknowledged"),
  rateColumn("In", "publish"),
  rateColumn("Out", "deliver_get"),
];

export const vhostList = () => [
  pageHeader({ title: "Vhosts", actions: button("Add a vhost", addVhost, "primary") }),
  mainList({
    path: ["vhosts"],
    noun: "vhosts",
    search: "name,description",
    layout: COLUMNS,
    nextStep: () => "Clients need one to connect to. Add a vhost above.",
  }),
];

/** @param {string} vhost */
export function vhostPage(vhost) {
  const path = ["vhosts", vhost];
  /** @type {Feed<Vhost>} */
  const feed = sampledFeed(path);
  const loss = "All its queues, messages, exchanges and policies will be lost for good.";
  const actions = [
    rangeChoice(),
    deleteButton("vhost", path, `${loss} Its connections close.`),
    button("Edit", () => editVhost(feed.value)),
  ];
  const lists = ["Queues", "Exchanges", "Connections", "Policies"];
  /** @param {Vhost} it */
  const summary = (it) =>
    row(
      it.description && name(it.description),
      it.tags.length > 0 && tagBadges(it),
      lists.map((label) => link([label.toLowerCase()], label, { vhost })),
    );
  return detailPage(
    { kind: "vhost", title: vhost, feed, summary, actions },
    feed.show((it) => figures(...queueFigures(it, it.message_stats))),
    grid(queueCharts(feed), latencyChart([vhost])),
    permissionCards({ vhost }),
    limitsCard("vhost", vhost),
  );
}

/** @param {Vhost} [vhost] */
const settingFields = (vhost) => ({
  description: text("Description", { value: vhost?.description }),
  tags: text("Tags", { value: vhost?.tags.join(", "), hint: "With commas between them." }),
  default_queue_type: choice("Default queue type", [["", "The broker's"], "classic", "quorum"], {
    initial: vhost?.metadata.default_queue_type,
  }),
});

function addVhost() {
  ask({
    title: "Add a vhost",
    explanation: "You get every permission in it.",
    action: "Add",
    fields: { name: text("Name", { required: true }), ...settingFields() },
    async run({ name, ...settings }) {
      await create(["vhosts", name], settings);
      go(["vhosts", name]);
      return `Added the vhost ${quoted(name)}.`;
    },
  });
}

/** @param {Vhost} vhost */
function editVhost(vhost) {
  ask({
    title: `Edit the vhost ${quoted(vhost.name)}`,
    action: "Save",
    fields: settingFields(vhost),
    run: (settings) => put(["vhosts", vhost.name], settings).then(() => "Saved the vhost."),
  });
}
