// Every page, with the tag that it needs.

import { hasTag } from "../api/session.js";
import { channelList, channelPage } from "../pages/channels.js";
import { clusterPage } from "../pages/cluster.js";
import { connectionList, connectionPage } from "../pages/connections.js";
import { consumerList, consumerPage } from "../pages/consumers.js";
import { definitionsPage } from "../pages/definitions.js";
import { exchangePage } from "../pages/exchange.js";
import { exchangeList } from "../pages/exchanges.js";
import { limitsPage } from "../pages/limits.js";
import { nodePage } from "../pages/nodes.js";
import { overviewPage } from "../pages/overview.js";
import { permissionsPage } from "../pages/permissions.js";
import { policiesPage } from "../pages/policies.js";
import { queuePage } from "../pages/queue.js";
import { queueList } from "../pages/queues.js";
import { userList, userPage } from "../pages/users.js";
import { vhostList, vhostPage } from "../pages/vhosts.js";
import { empty, link, pageHeader } from "../parts/blocks.js";

/** @import { Content } from "../lib/dom.js" */
/**
 * @typedef {object} Section
 * @property {string} name The first segment of its addresses.
 * @property {string} [title] For the menu.
 * @property {string} [group]
 * @property {import("../api/session.js").Tag} [tag]
 * @property {((...names: string[]) => Content)[]} pages Each takes a different number of names.
 */

/**
 * @param {string} group
 * @param {Section[]} sections
 */
const grouped = (group, ...sections) => sections.map((section) => ({ ...section, group }));

const tag = "administrator";

/** @type {Section[]} */
export const SECTIONS = [
  { name: "", title: "Overview", pages: [overviewPage] },
  { name: "nodes", tag: "monitoring", pages: [nodePage] },
  ...grouped(
    "Messages",
    { name: "queues", title: "Queues", pages: [queueList, queuePage] },
    { name: "exchanges", title: "Exchanges", pages: [exchangeList, exchangePage] },
  ),
  ...grouped(
    "Clients",
    { name: "connections", title: "Connections", pages: [connectionList, connectionPage] },
    { name: "channels", title: "Channels", pages: [channelList, channelPage] },
    { name: "consumers", title: "Consumers", pages: [consumerList, consumerPage] },
  ),
  ...grouped(
    "Admin",
    { name: "users", title: "Users", tag, pages: [userList, userPage] },
    { name: "permissions", title: "Permissions", tag, pages: [permissionsPage] },
    { name: "vhosts", title: "Vhosts", tag, pages: [vhostList, vhostPage] },
    { name: "policies", title: "Policies", pages: [policiesPage] },
    { name: "limits", title: "Limits", pages: [limitsPage] },
    { name: "definitions", title: "Definitions", tag, pages: [definitionsPage] },
    { name: "cluster", title: "Cluster", tag, pages: [clusterPage] },
  ),
];

/** @param {Section} section */
export const isAllowed = (section) => hasTag(section.tag ?? "management");

/** @param {string[]} path */
export function pageAt([first = "", ...names]) {
  const section = SECTIONS.find(({ name }) => name === first);
  const page = section?.pages.find(({ length }) => length === names.length);
  if (!section || !page) return deadEnd("No such page", "Check the address.");
  if (!isAllowed(section)) return deadEnd("Not allowed", `This page needs the tag ${section.tag}.`);
  return page(...names);
}

/**
 * @param {string} title
 * @param {string} reason
 */
const deadEnd = (title, reason) => [
  pageHeader({ title }),
  empty(reason, link([], "Go to the overview")),
];
