import { get, put } from "../api/client.js";
import { go } from "../app/address.js";
import { quoted } from "../lib/format.js";
import { button, linkTo, pageHeader, row } from "../parts/blocks.js";
import { ask } from "../parts/dialog.js";
import { choice, flag, text, vhostChoice } from "../parts/fields.js";
import { mainList } from "../parts/list.js";
import { SUGGESTIONS } from "../parts/suggestions.js";
import { tableField } from "../parts/table-field.js";
import { VHOST_COLUMN, rateColumn, textColumn } from "../parts/table.js";
import { featureBadges } from "../parts/values.js";

/** @import { Exchange, Overview } from "../api/types.js" */

/** @type {import("../parts/table.js").Column<Exchange>[]} */
const COLUMNS = [
  { title: "Name", sort: "name", cell: ({ vhost, name }) => linkTo("exchange", vhost, name) },
  VHOST_COLUMN,
  textColumn("Type", "type"),
  { title: "Features", isMinor: true, cell: (exchange) => row(featureBadges(exchange)) },
  rateColumn("In", "publish_in"),
  rateColumn("Out", "publish_out"),
];

export const exchangeList = () => [
  pageHeader({ title: "Exchanges", actions: button("Add an exchange", addExchange, "primary") }),
  mainList({
    path: ["exchanges"],
    vhostIn: "path",
    noun: "exchanges",
    search: "name",
    layout: COLUMNS,
    nextStep: () => "Ask an administrator for permissions in a vhost.",
  }),
];

async function exchangeTypes() {
  /** @type {Overview} */
  const overview = await get(["overview"], { columns: "exchange_types" });
  return overview.exchange_types.map(({ name }) => name);
}

function addExchange() {
  ask({
    title: "Add an exchange",
    action: "Add",
    fields: {
      name: text("Name", { required: true }),
      vhost: vhostChoice(),
      type: choice("Type", exchangeTypes(), { initial: "direct" }),
      durable: flag("Durable", { checked: true, hint: "Outlives a restart." }),
      auto_delete: flag("Auto-delete", { hint: "Goes when its last binding does." }),
      internal: flag("Internal", { hint: "Takes messages only from other exchanges." }),
      arguments: tableField("Arguments", { suggestions: SUGGESTIONS.exchange }),
    },
    async run({ name, vhost, ...settings }) {
      const isNew = await put(["exchanges", vhost, name], settings);
      go(["exchanges", vhost, name]);
      return isNew ? `Added the exchange ${quoted(name)}.` : "That exchange was there already.";
    },
  });
}
