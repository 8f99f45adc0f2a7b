// An exchange's bindings as a drawing, in which the queues that a message would reach light up.

import { get, post, reasonOf } from "../api/client.js";
import { pathOf } from "../app/address.js";
import { Feed } from "../app/feed.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { afterTyping } from "../lib/timing.js";
import { bind, unbindButton } from "./bindings.js";
import { badge, button, card, code, link, linkTo, muted, name, orDefault, row } from "./blocks.js";
import { group, text } from "./fields.js";
import { list } from "./list.js";
import { tableField } from "./table-field.js";
import { entries } from "./values.js";

/** @import { Binding, Exchange, Page } from "../api/types.js" */
/** @import { Content } from "../lib/dom.js" */

/** Of the exchanges that it leads to, so many are drawn with so many of their own bindings. */
const ONWARD_EXCHANGES = 5;
const ONWARD_BINDINGS = 8;
const NAMED_QUEUES = 30;

/**
 * @param {string} vhost
 * @param {string} source
 * @param {Feed<Exchange>} exchangeFeed
 */
export function routingMap(vhost, source, exchangeFeed) {
  const bindingsOf = (/** @type {string} */ it) =>
    pathOf("exchange", vhost, it).concat("bindings", "source");
  /** @type {WeakMap<Binding, Page<Binding>>} */
  const onward = new WeakMap();
  /** @type {Set<string>} */
  let reached = new Set();

  /** @param {Binding[]} bindings */
  async function loadOnward(bindings) {
    const firsts = byDestination(bindings).map(([first]) => first);
    const exchanges = firsts.filter((it) => it.destination_type === "exchange");
    const query = { page: 1, page_size: ONWARD_BINDINGS };
    const loads = exchanges.slice(0, ONWARD_EXCHANGES).map(async (binding) => {
      onward.set(binding, await get(bindingsOf(binding.destination), query));
    });
    // One that has just been deleted is drawn without its bindings.
    await Promise.allSettled(loads);
  }

  /**
   * @param {Binding[]} bindings
   * @param {number} [omitted]
   * @returns {Content}
   */
  function branches(bindings, omitted = 0) {
    const all = byDestination(bindings).map((ways) => {
      const [{ destination, destination_type: kind }] = ways;
      const next = onward.get(ways[0]);
      const isReached = kind === "queue" && reached.has(destination);
      return h(
        "li",
        {},
        h("div", { class: "ways" }, ways.map(way)),
        node(kind, linkTo(kind, vhost, destination), isReached),
        next?.items[0] && branches(next.items, next.filtered_count - next.items.length),
      );
    });
    const rest = link(
      pathOf("exchange", vhost, bindings[0].source),
      counted(omitted, "more binding"),
    );
    return h(
      "ul",
      { class: "branches" },
      all,
      omitted > 0 && h("li", {}, h("div", { class: "ways" }, rest)),
    );
  }

  const bindings = list({
    path: bindingsOf(source),
    noun: "bindings",
    search: "destination,routing_key",
    prepare: loadOnward,
    layout: (rows) => {
      const root = node("exchange", name(orDefault(source)), false);
      return h("div", { class: "scroller" }, h("div", { class: "map" }, root, branches(rows)));
    },
    nextStep: () =>
      source ? "Bind a queue to give its messages somewhere to go." : "Add a queue.",
  });
  const trial = routeTrial(vhost, source, (queues) => {
    reached = new Set(queues);
    bindings.feed.redraw();
  });
  const add = source && button("Bind a destination", () => bind(vhost, { source }));
  const alternate = exchangeFeed.show(alternateNote);
  return card("Bindings", [trial, bindings.element, alternate], add);
}

/** @param {Binding[]} bindings */
const byDestination = (bindings) => [
  ...Map.groupBy(bindings, (it) => `${it.destination_type} ${it.destination}`).values(),
];

/**
 * @param {string} kind
 * @param {Content} label
 * @param {boolean} isReached
 */
const node = (kind, label, isReached) =>
  h(
    "div",
    { class: `node ${kind} ${isReached ? "reached" : ""}` },
    h("small", {}, kind, isReached && " · reached"),
    label,
  );

/** @param {Binding} binding */
function way(binding) {
  const hasArguments = Object.keys(binding.arguments).length > 0;
  const key = (binding.routing_key !== "" || !hasArguments) && code(binding.routing_key);
  const terms = h("div", {}, key, hasArguments && entries(binding.arguments));
  return h("div", {}, terms, unbindButton(binding));
}

/** @param {Exchange} exchange */
function alternateNote({ vhost, arguments: given, effective_policy_definition: byPolicy }) {
  const alternate = given["alternate-exchange"] ?? byPolicy["alternate-exchange"];
  if (typeof alternate !== "string") return null;
  return h("p", {}, "What matches no binding goes to ", linkTo("exchange", vhost, alternate), ".");
}

/**
 * The broker does the routing, so the answer holds for every type of exchange and any depth.
 * @param {string} vhost
 * @param {string} source
 * @param {(queues: string[]) => void} onAnswer
 */
function routeTrial(vhost, source, onAnswer) {
  const question = group({
    routing_key: text("Try a routing key"),
    headers: tableField("Headers"),
  });
  let isAsked = false;
  /** @type {Feed<string[] | null>} */
  const feed = new Feed(async () => {
    if (!isAsked) return null;
    return (await post([...pathOf("exchange", vhost, source), "route"], question.value())).queues;
  });
  feed.listen((queues) => onAnswer(queues ?? []));
  feed.explain = (error) => {
    onAnswer([]);
    return reasonOf(error);
  };

  const askSoon = afterTyping(() => feed.refresh());
  /** @param {Event} event */
  function ask(event) {
    event.preventDefault();
    isAsked = true;
    askSoon();
  }

  const answer = feed.show((queues) => {
    if (!queues) return muted("Type to light up the queues that it would reach. Nothing is sent.");
    if (!queues.length) return badge("Reaches no queue", "warn");
    const named = queues.slice(0, NAMED_QUEUES).map((queue) => linkTo("queue", vhost, queue));
    const total = badge(`Reaches ${counted(queues.length, "queue")}`, "good");
    return row(total, named, queues.length > named.length && "…");
  });
  const outcome = h("div", { class: "outcome", role: "status" }, feed.problem, answer);
  const submit = h("button", { hidden: true }, "Try");
  return h(
    "form",
    { class: "trial", oninput: ask, onsubmit: ask },
    question.element,
    outcome,
    submit,
  );
}
