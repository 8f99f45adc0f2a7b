// Binding and unbinding, and the list of what leads to a queue or an exchange.

import { post, remove } from "../api/client.js";
import { pathOf } from "../app/address.js";
import { quoted } from "../lib/format.js";
import { button, card, code, linkTo } from "./blocks.js";
import { ask, confirm } from "./dialog.js";
import { choice, fixed, nameFrom, text } from "./fields.js";
import { list } from "./list.js";
import { SUGGESTIONS } from "./suggestions.js";
import { tableField } from "./table-field.js";
import { buttonsColumn } from "./table.js";
import { entries } from "./values.js";

/** @import { Binding } from "../api/types.js" */
/** @typedef {Binding["destination_type"]} Kind */

/** @param {{ vhost: string, source: string, destination_type: string, destination: string }} ends */
function pathBetween({ vhost, source, destination_type, destination }) {
  return ["bindings", vhost, "e", source, destination_type[0], destination];
}

/**
 * Asks for the end that is not given.
 * @param {string} vhost
 * @param {{ source: string } | { kind: Kind, destination: string }} given
 */
export function bind(vhost, given) {
  const hasSource = "source" in given;
  const kind = hasSource ? choice("Kind", ["queue", "exchange"]) : fixed(given.kind);
  ask({
    title: hasSource ? `Bind from ${quoted(given.source)}` : `Bind ${quoted(given.destination)}`,
    action: "Bind",
    fields: {
      source: hasSource
        ? fixed(given.source)
        : nameFrom("From exchange", () => ["exchanges", vhost]),
      destination_type: kind,
      destination: hasSource
        ? nameFrom("Destination", () => [`${kind.value()}s`, vhost])
        : fixed(given.destination),
      routing_key: text("Routing key", { hint: "In a topic, * is one word and # is any number." }),
      arguments: tableField("Arguments", { suggestions: SUGGESTIONS.binding }),
    },
    async run({ routing_key, arguments: table, ...ends }) {
      await post(pathBetween({ vhost, ...ends }), { routing_key, arguments: table });
      return `Bound ${quoted(ends.destination)} to ${quoted(ends.source)}.`;
    },
  });
}

/**
 * The default exchange's bindings cannot be removed.
 * @param {Binding} binding
 */
export function unbindButton(binding) {
  const { source, destination, routing_key, properties_key } = binding;
  const unbind = () =>
    confirm({
      action: "Unbind",
      subject: `${quoted(destination)} from ${quoted(source)}`,
      explanation: ["Messages will no longer follow the binding with the key ", code(routing_key)],
      async run() {
        await remove([...pathBetween(binding), properties_key]);
        return `Unbound ${quoted(destination)}.`;
      },
    });
  return source !== "" && button("Unbind", unbind, "small");
}

/**
 * @param {Kind} kind
 * @param {string} vhost
 * @param {string} destination
 */
export function sourcesCard(kind, vhost, destination) {
  const suffix = kind === "queue" ? ["bindings"] : ["bindings", "destination"];
  /** @type {import("./table.js").Column<Binding>[]} */
  const layout = [
    { title: "From", sort: "source", cell: ({ source }) => linkTo("exchange", vhost, source) },
    { title: "Routing key", sort: "routing_key", cell: ({ routing_key }) => code(routing_key) },
    { title: "Arguments", cell: (binding) => entries(binding.arguments) },
    buttonsColumn(unbindButton),
  ];
  const { element } = list({
    path: [...pathOf(kind, vhost, destination), ...suffix],
    noun: "incoming bindings",
    search: "source,routing_key",
    layout,
    nextStep: () => "Bind it to another exchange to take that one's messages too.",
  });
  const add = button("Bind to an exchange", () => bind(vhost, { kind, destination }));
  return card("Incoming bindings", element, add);
}
