import { remove } from "../api/client.js";
import { hasTag, user } from "../api/session.js";
import { go } from "../app/address.js";
import { toByteString } from "../lib/bytes.js";
import { byteRate, bytes, count, dateTime, quoted } from "../lib/format.js";
import { badge, button, card, facts, grid, link } from "../parts/blocks.js";
import { muted, name, pageHeader, row, stateBadge } from "../parts/blocks.js";
import { detailPage } from "../parts/detail.js";
import { ask } from "../parts/dialog.js";
import { text } from "../parts/fields.js";
import { byteRatesCard, rangeChoice, sampledFeed } from "../parts/history.js";
import { list, mainList } from "../parts/list.js";
import { VHOST_COLUMN, numberColumn, textColumn } from "../parts/table.js";
import { asText, entries } from "../parts/values.js";
import { CHANNEL_LIST, ownClientsOnly } from "./channels.js";

/** @import { Connection } from "../api/types.js" */
/** @import { Feed } from "../app/feed.js" */

/** @param {Connection} connection */
const givenName = ({ user_provided_name: given }) => given != null && name(asText(given));

/** @param {Connection} connection */
const state = ({ state, ssl }) => row(stateBadge(state), ssl && badge("TLS"));

/** @type {import("../parts/table.js").Column<Connection>[]} */
const COLUMNS = [
  { title: "Address", sort: "name", cell: (it) => link(["connections", it.name]) },
  { title: "Name", sort: "user_provided_name", isMinor: true, cell: givenName },
  VHOST_COLUMN,
  textColumn("User", "user", { isMinor: true }),
  { title: "State", sort: "state", cell: state },
  numberColumn("Channels", "channels", { isMinor: true }),
  numberColumn("From client", "recv_oct_details.rate", { show: byteRate, isMinor: true }),
  numberColumn("To client", "send_oct_details.rate", { show: byteRate, isMinor: true }),
];

export const connectionList = () => [
  pageHeader({ title: "Connections", summary: ownClientsOnly() }),
  mainList({
    path: ["connections"],
    vhostIn: "query",
    noun: "connections",
    search: "name,user_provided_name,user",
    layout: COLUMNS,
    nextStep: () => "Connect any AMQP 0-9-1 client, and it appears here.",
  }),
];

/** @param {string} title */
export function connectionPage(title) {
  const path = ["connections", title];
  /** @type {Feed<Connection>} */
  const feed = sampledFeed(path);
  const closer = feed.show(
    (it) =>
      (hasTag("administrator") || it.user === user?.name) &&
      button("Close", () => close(title), "danger"),
  );
  const channels = list({ ...CHANNEL_LIST, path: [...path, "channels"] });
  /** @param {Connection} it */
  const summary = (it) => row(state(it), givenName(it));
  return detailPage(
    { kind: "connection", title, feed, summary, actions: [rangeChoice(), closer] },
    byteRatesCard("Data rates", feed, { "From client": "recv_oct", "To client": "send_oct" }),
    card("Channels", channels.element),
    grid(
      card("Details", feed.show(details)),
      card(
        "Client properties",
        feed.show((it) => entries(it.client_properties)),
      ),
    ),
  );
}

/** @param {Connection} it */
const details = (it) =>
  facts(
    ["User", [name(it.user), muted(` by ${it.auth_mechanism}`)]],
    ["Vhost", name(it.vhost)],
    ["Node", name(it.node)],
    ["Protocol", it.protocol],
    ["Connected", dateTime(it.connected_at)],
    ["From client", bytes(it.recv_oct)],
    ["To client", bytes(it.send_oct)],
    ["Heartbeat", it.timeout ? `${it.timeout} s` : "None"],
    ["Largest frame", bytes(it.frame_max)],
    ["Most channels", count(it.channel_max)],
    it.ssl && ["TLS", `${it.ssl_protocol}, ${it.ssl_cipher}`],
    !!it.peer_cert_subject && ["Certificate of", name(it.peer_cert_subject)],
    !!it.peer_cert_issuer && ["Issued by", name(it.peer_cert_issuer)],
  );

/** @param {string} connection */
function close(connection) {
  ask({
    title: `Close ${quoted(connection)}?`,
    explanation:
      "Its unacked messages go back to their queues, and its exclusive queues are deleted.",
    action: "Close the connection",
    isDestructive: true,
    fields: {
      reason: text("Reason", { value: "Closed in the web UI", hint: "The client is told." }),
    },
    async run({ reason }) {
      await remove(["connections", connection], { headers: { "x-reason": toByteString(reason) } });
      go(["connections"]);
      return "Closed the connection.";
    },
  });
}
