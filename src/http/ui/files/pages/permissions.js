import { namesIn, put, remove } from "../api/client.js";
import { capitalised, quoted } from "../lib/format.js";
import { button, card, code, link, pageHeader } from "../parts/blocks.js";
import { ask, confirm } from "../parts/dialog.js";
import { choice, fixed, group, text, vhostChoice } from "../parts/fields.js";
import { list } from "../parts/list.js";
import { editColumn, textColumn } from "../parts/table.js";

/** @import { Column } from "../parts/table.js" */
/** @typedef {Record<string, string>} Permission Its user, vhost, patterns and any exchange. */
/** @typedef {{ user?: string, vhost?: string }} Scope */
/** @typedef {(typeof KINDS)[number]} Kind */

const KINDS = [
  {
    path: "permissions",
    noun: "permission",
    title: "Permissions",
    isByExchange: false,
    patterns: {
      configure: "The queues and exchanges that they may declare and delete.",
      write: "The exchanges that they may publish to, and the destinations that they may bind.",
      read: "The queues that they may consume and purge, and the sources that they may bind.",
    },
    nextStep: "A user enters a vhost only with a permission there. Set one.",
    removal: "They will be able to do nothing in that vhost.",
  },
  {
    path: "topic-permissions",
    noun: "topic permission",
    title: "Topic permissions",
    isByExchange: true,
    patterns: {
      write: "The routing keys that they may publish with.",
      read: "The keys that they may bind with.",
    },
    nextStep: "Set one to restrict the routing keys that a user may use with a topic exchange.",
    removal: "They will be free to use any key with that exchange.",
  },
];

export const permissionsPage = () => [pageHeader({ title: "Permissions" }), permissionCards({})];

/** @param {Scope} scope */
export const permissionCards = (scope) => KINDS.map((kind) => permissionCard(kind, scope));

/**
 * @param {Kind} kind
 * @param {Scope} scope
 */
function permissionCard(kind, scope) {
  const { user, vhost } = scope;
  const owner = user ? ["users", user] : vhost ? ["vhosts", vhost] : [];
  /** @type {(Column<Permission> | false)[]} */
  const columns = [
    !user && { title: "User", sort: "user", cell: (it) => link(["users", it.user]) },
    !vhost && { title: "Vhost", sort: "vhost", cell: (it) => link(["vhosts", it.vhost]) },
    kind.isByExchange && textColumn("Exchange", "exchange"),
    ...Object.keys(kind.patterns).map((key) => ({
      title: capitalised(key),
      cell: (/** @type {Permission} */ it) => code(it[key]),
    })),
    editColumn(
      (it) => set(kind, it),
      (it) => revoke(kind, it),
    ),
  ];
  const { element } = list({
    path: [...owner, kind.path],
    noun: `${kind.noun}s`,
    search: "user,vhost,exchange",
    layout: columns.filter((column) => column !== false),
    nextStep: () => kind.nextStep,
  });
  const add = button(`Set a ${kind.noun}`, () => set(kind, scope));
  return card(kind.title, element, add);
}

/**
 * @param {Kind} kind
 * @param {Partial<Permission>} known
 */
function set({ path, noun, patterns, isByExchange }, known) {
  const patternFields = Object.entries(patterns).map(([key, hint]) => [
    key,
    text(capitalised(key), { value: known[key] ?? ".*", hint }),
  ]);
  const asksExchange = isByExchange && known.exchange === undefined;
  const of = known.user ? ` of ${quoted(known.user)}` : "";
  ask({
    title: `Set a ${noun}${of}${known.vhost ? ` in ${quoted(known.vhost)}` : ""}`,
    explanation: "Each is a regular expression: .* allows everything, and an empty one nothing.",
    action: "Set",
    fields: {
      user: known.user ? fixed(known.user) : choice("User", namesIn(["users"])),
      vhost: known.vhost ? fixed(known.vhost) : vhostChoice(),
      exchange: asksExchange ? text("Exchange", { required: true }) : fixed(known.exchange),
      patterns: group(Object.fromEntries(patternFields)),
    },
    async run({ user, vhost, exchange, patterns }) {
      await put([path, vhost, user], { exchange, ...patterns });
      return `Set the ${noun}.`;
    },
  });
}

/**
 * @param {Kind} kind
 * @param {Permission} permission
 */
function revoke({ path, noun, removal, isByExchange }, { user, vhost, exchange }) {
  confirm({
    action: "Delete",
    subject: `the ${noun} of ${quoted(user)} in ${quoted(vhost)}`,
    explanation: removal,
    async run() {
      await remove([path, vhost, user, ...(isByExchange ? [exchange] : [])]);
      return `Deleted the ${noun}.`;
    },
  });
}
