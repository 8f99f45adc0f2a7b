import { create, put, remove } from "../api/client.js";
import { hasTag } from "../api/session.js";
import { currentAddress } from "../app/address.js";
import { capitalised, quoted } from "../lib/format.js";
import { button, card, code, link, pageHeader } from "../parts/blocks.js";
import { ask, confirm } from "../parts/dialog.js";
import { choice, fixed, text, vhostChoice } from "../parts/fields.js";
import { list } from "../parts/list.js";
import { SUGGESTIONS } from "../parts/suggestions.js";
import { tableField } from "../parts/table-field.js";
import { VHOST_COLUMN, editColumn, numberColumn, textColumn } from "../parts/table.js";
import { asText, entries } from "../parts/values.js";

/** @import { Policy } from "../api/types.js" */
/** @typedef {(typeof KINDS)[number]} Kind */

const QUEUE_TARGETS = ["queues", "classic_queues", "quorum_queues"];
const KINDS = /** @type {const} */ ([
  {
    path: "policies",
    noun: "policy",
    addition: "Add a policy",
    tag: "policymaker",
    targets: ["all", ...QUEUE_TARGETS, "exchanges"],
    purpose:
      "A policy sets a TTL, a length limit or a dead-letter exchange on all that it matches.",
  },
  {
    path: "operator-policies",
    noun: "operator policy",
    addition: "Add an operator policy",
    tag: "administrator",
    targets: QUEUE_TARGETS,
    purpose: "An operator policy sets limits that neither arguments nor policies can raise.",
  },
]);

/** @type {import("../parts/table.js").Column<Policy>[]} */
const COLUMNS = [
  textColumn("Name", "name"),
  VHOST_COLUMN,
  { title: "Pattern", sort: "pattern", cell: ({ pattern }) => code(pattern) },
  textColumn("Applies to", "apply-to", { isMinor: true }),
  { title: "Definition", cell: ({ definition }) => entries(definition) },
  numberColumn("Priority", "priority", { isMinor: true }),
];

export function policiesPage() {
  const vhost = currentAddress().query.get("vhost");
  const summary = vhost && [`Only those of ${quoted(vhost)}. `, link(["policies"], "Show all")];
  const cards = KINDS.map((kind) => policyCard(kind, vhost));
  return [pageHeader({ title: "Policies", summary }), cards];
}

/**
 * @param {Kind} kind
 * @param {string | null} vhost
 */
function policyCard(kind, vhost) {
  const [mayEdit, noun] = [hasTag(kind.tag), kind.path.replace("-", " ")];
  const edit = editColumn(
    (/** @type {Policy} */ policy) => set(kind, policy),
    (policy) => deletePolicy(kind, policy),
  );
  const { element } = list({
    path: vhost ? [kind.path, vhost] : [kind.path],
    noun,
    search: "name,vhost,pattern",
    layout: mayEdit ? [...COLUMNS, edit] : COLUMNS,
    nextStep: () =>
      `${kind.purpose} ${mayEdit ? "Add one." : `Adding one needs the tag ${kind.tag}.`}`,
  });
  return card(capitalised(noun), element, mayEdit && button(kind.addition, () => set(kind)));
}

/**
 * @param {Kind} kind
 * @param {Policy} [old]
 */
function set({ path, noun, addition, targets }, old) {
  const target = old?.["apply-to"] ?? targets[0];
  ask({
    title: old ? `Edit the ${noun} ${quoted(old.name)}` : addition,
    explanation: "It acts at once: a TTL or a length limit also drops messages that are there now.",
    action: old ? "Save" : "Add",
    fields: {
      name: old ? fixed(old.name) : text("Name", { required: true }),
      vhost: old ? fixed(old.vhost) : vhostChoice(),
      pattern: text("Pattern", {
        value: old?.pattern,
        required: true,
        hint: "A regular expression for names, such as ^orders\\.",
      }),
      "apply-to": choice("Applies to", [...new Set([...targets, target])], { initial: target }),
      priority: text("Priority", {
        value: asText(old?.priority ?? 0),
        hint: "Of those that match, only the highest counts.",
      }),
      definition: tableField("Definition", {
        initial: old?.definition,
        suggestions: SUGGESTIONS[noun],
      }),
    },
    async run({ name, vhost, ...policy }) {
      await (old ? put : create)([path, vhost, name], policy);
      return `Saved the ${noun} ${quoted(name)}.`;
    },
  });
}

/**
 * @param {Kind} kind
 * @param {Policy} policy
 */
function deletePolicy({ path, noun }, { vhost, name }) {
  confirm({
    action: "Delete",
    subject: `the ${noun} ${quoted(name)}`,
    explanation: "What it governs will follow the next one that matches, or none.",
    run: () => remove([path, vhost, name]).then(() => `Deleted the ${noun} ${quoted(name)}.`),
  });
}
