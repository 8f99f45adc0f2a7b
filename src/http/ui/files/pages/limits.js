import { namesIn, put, remove } from "../api/client.js";
import { hasTag } from "../api/session.js";
import { capitalised, quoted } from "../lib/format.js";
import { button, card, pageHeader } from "../parts/blocks.js";
import { ask, confirm } from "../parts/dialog.js";
import { choice, fixed, group, text } from "../parts/fields.js";
import { list } from "../parts/list.js";
import { editColumn, numberColumn, textColumn } from "../parts/table.js";
import { asText } from "../parts/values.js";

/** @typedef {keyof typeof LIMITS} Kind */
/** @typedef {Record<Kind, string> & { value: Record<string, number> }} Limits */

const LIMITS = {
  vhost: ["max-connections", "max-queues"],
  user: ["max-connections", "max-channels"],
};

export const limitsPage = () => [
  pageHeader({ title: "Limits" }),
  limitsCard("vhost"),
  limitsCard("user"),
];

/**
 * @param {Kind} kind
 * @param {string} [owner] Without one, it has all of the kind.
 */
export function limitsCard(kind, owner) {
  const mayEdit = hasTag("administrator");
  const edit = editColumn(
    (/** @type {Limits} */ it) => set(kind, it[kind], it.value),
    (it) => lift(kind, it),
  );
  const { element } = list({
    path: [`${kind}-limits`, ...(owner ? [owner] : [])],
    noun: `${kind} limits`,
    search: kind,
    layout: [
      textColumn(capitalised(kind), kind),
      ...LIMITS[kind].map((limit) => numberColumn(limit, `value.${limit}`)),
      ...(mayEdit ? [edit] : []),
    ],
    nextStep: () =>
      `${mayEdit ? "Set" : "An administrator can set"} one to keep a ${kind} from taking everything.`,
  });
  const add = mayEdit && button(`Set a ${kind} limit`, () => set(kind, owner));
  return card(`${capitalised(kind)} limits`, element, add);
}

/**
 * @param {Kind} kind
 * @param {string} [known]
 * @param {Limits["value"]} [current] If the form shows these, emptying a field lifts its limit.
 */
function set(kind, known, current) {
  const fields = LIMITS[kind].map((limit) => {
    const value = asText(current?.[limit] ?? "");
    const placeholder = current ? "No limit" : "As it is";
    return [limit, text(limit, { value, placeholder, inputmode: "numeric" })];
  });
  ask({
    title: known ? `Set the limits of ${quoted(known)}` : `Set a ${kind} limit`,
    explanation: "Lowering a limit closes and deletes nothing.",
    action: "Set",
    fields: {
      owner: known ? fixed(known) : choice(capitalised(kind), namesIn([`${kind}s`])),
      limits: group(Object.fromEntries(fields)),
    },
    async run({ owner, limits }) {
      const entries = Object.entries(limits).map(([limit, value]) => [limit, String(value).trim()]);
      const mistake = entries.find(([, value]) => !/^\d*$/.test(value));
      if (mistake) throw new Error(`${mistake[0]} must be a whole number, 0 or more.`);
      for (const [limit, value] of entries) {
        const path = [`${kind}-limits`, owner, limit];
        if (value) await put(path, { value });
        else if (current) await remove(path);
      }
      return "Set the limits.";
    },
  });
}

/**
 * @param {Kind} kind
 * @param {Limits} limits
 */
function lift(kind, { [kind]: owner, value }) {
  confirm({
    action: "Delete",
    subject: `the limits of ${quoted(owner)}`,
    explanation: `That ${kind} will have none.`,
    async run() {
      for (const limit of Object.keys(value)) await remove([`${kind}-limits`, owner, limit]);
      return "Deleted the limits.";
    },
  });
}
