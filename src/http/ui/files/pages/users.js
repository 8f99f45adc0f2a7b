import { create, get, put } from "../api/client.js";
import * as session from "../api/session.js";
import { go } from "../app/address.js";
import { Feed } from "../app/feed.js";
import { h } from "../lib/dom.js";
import { quoted, yesNo } from "../lib/format.js";
import { button, card, link, pageHeader } from "../parts/blocks.js";
import { deleteButton, detailPage } from "../parts/detail.js";
import { ask, confirm } from "../parts/dialog.js";
import { flag, group, text } from "../parts/fields.js";
import { mainList } from "../parts/list.js";
import { tagBadges } from "../parts/values.js";
import { limitsCard } from "./limits.js";
import { permissionCards } from "./permissions.js";

/** @import { User } from "../api/types.js" */
/** @import { Field } from "../parts/fields.js" */

const TAGS = new Map([
  ["management", "Uses this UI, in the vhosts where they have permissions."],
  ["policymaker", "That, and sets policies there."],
  ["monitoring", "That of management, and sees nodes and all connections."],
  ["administrator", "Manages everything."],
  ["impersonator", "May publish with another user's user_id."],
]);

/** @type {import("../parts/table.js").Column<User>[]} */
const COLUMNS = [
  { title: "Name", sort: "name", cell: ({ name }) => link(["users", name]) },
  { title: "Tags", cell: tagBadges },
  { title: "Has a password", isMinor: true, cell: (it) => yesNo(it.password_hash !== "") },
];

export const userList = () => [
  pageHeader({ title: "Users", actions: button("Add a user", addUser, "primary") }),
  mainList({
    path: ["users"],
    noun: "users",
    search: "name",
    layout: COLUMNS,
    nextStep: () => "Add a user above.",
  }),
];

/** @param {string} name */
export function userPage(name) {
  const path = ["users", name];
  /** @type {Feed<User>} */
  const feed = new Feed(() => get(path));
  const ownRisk = name === session.user?.name ? " This is you: you will be logged out." : "";
  const actions = [
    deleteButton("user", path, `Their permissions go too, and their connections close.${ownRisk}`),
    button("Change the password", () => changePassword(name, ownRisk)),
    button("Change the tags", () => changeTags(feed.value)),
  ];
  const noPassword = feed.show(
    (it) => !it.password_hash && card("No password", "Only a certificate logs this user in."),
  );
  return detailPage(
    { kind: "user", title: name, feed, summary: tagBadges, actions },
    noPassword,
    permissionCards({ user: name }),
    limitsCard("user", name),
  );
}

/** @returns {Field<string>} */
function passwordField() {
  const secret = { type: "password", autocomplete: "new-password" };
  const { element, value } = group({
    first: text("Password", { ...secret, hint: "Without one, only a certificate logs them in." }),
    second: text("Password again", secret),
  });
  return {
    element,
    value() {
      const { first, second } = value();
      if (first !== second) throw new Error("The two passwords differ.");
      return first;
    },
  };
}

/**
 * @param {string[]} tags
 * @returns {Field<string[]>}
 */
function tagsField(tags) {
  const boxes = [...TAGS].map(([tag, hint]) => ({
    tag,
    ...flag(tag, { hint, checked: tags.includes(tag) }),
  }));
  const others = text("Other tags", {
    value: tags.filter((tag) => !TAGS.has(tag)).join(", "),
    hint: "With commas between them.",
  });
  const elements = boxes.map(({ element }) => element);
  return {
    element: [h("fieldset", {}, h("legend", {}, "Tags"), elements), others.element],
    // The broker splits them at the commas.
    value: () => [...boxes.filter((box) => box.value()).map(({ tag }) => tag), others.value()],
  };
}

function addUser() {
  ask({
    title: "Add a user",
    action: "Add",
    fields: {
      name: text("Name", { required: true }),
      password: passwordField(),
      tags: tagsField([]),
    },
    async run({ name, ...user }) {
      await create(["users", name], user);
      go(["users", name]);
      return `Added the user ${quoted(name)}. Now give them a permission.`;
    },
  });
}

/**
 * @param {string} name
 * @param {string} ownRisk
 */
function changePassword(name, ownRisk) {
  ask({
    title: `Change the password of ${quoted(name)}`,
    explanation: `Their sessions here end, and their AMQP connections stay.${ownRisk}`,
    action: "Change",
    fields: { password: passwordField() },
    async run(change) {
      const run = () => put(["users", name], change).then(() => "Changed the password.");
      if (change.password) return run();
      const explanation = "Only a certificate will log them in.";
      confirm({ action: "Remove", subject: `the password of ${quoted(name)}`, explanation, run });
    },
  });
}

/** @param {User} user */
function changeTags({ name, tags }) {
  const isOwn = name === session.user?.name;
  ask({
    title: `Change the tags of ${quoted(name)}`,
    explanation: isOwn && "This is you. Without administrator, you cannot change them back.",
    action: "Change",
    fields: { tags: tagsField(tags) },
    run: (change) => put(["users", name], change).then(() => "Changed the tags."),
  });
}
