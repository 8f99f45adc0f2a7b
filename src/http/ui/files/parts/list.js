// A list that the broker searches, sorts and pages, so that its length costs the browser nothing.

import { Refusal, get, namesIn } from "../api/client.js";
import { currentAddress, keepInAddress } from "../app/address.js";
import { Feed, leaving } from "../app/feed.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { afterTyping } from "../lib/timing.js";
import { button, empty, row } from "./blocks.js";
import { flag, input, select } from "./fields.js";
import { table } from "./table.js";

/** @import { Path, Query } from "../api/client.js" */
/** @import { Page } from "../api/types.js" */
/** @import { Content } from "../lib/dom.js" */
/** @import { Column } from "./table.js" */
/**
 * @template Row
 * @typedef {object} List
 * @property {Path} path
 * @property {string} noun In the plural.
 * @property {string} search The API's fields that a search looks at.
 * @property {Column<Row>[] | ((rows: Row[]) => Content)} layout
 * @property {() => Content} nextStep What to do when there are none.
 * @property {"path" | "query"} [vhostIn] Where the API takes a vhost, for a list with that filter.
 * @property {URLSearchParams} [state] By default its own, and not kept in the address.
 * @property {number} [pageSize]
 * @property {Query} [query]
 * @property {(rows: Row[]) => Promise<void>} [prepare] Loads what else the rows need.
 */

/**
 * The one list of a page, which keeps its search, order and page in the address.
 * @template Row
 * @param {List<Row>} options
 */
export function mainList(options) {
  const { element } = list({ pageSize: 50, ...options, state: currentAddress().query });
  return h("section", { class: "card", "aria-label": `List of ${options.noun}` }, element);
}

/**
 * @template Row
 * @param {List<Row>} options
 */
export function list(options) {
  const { noun, layout, nextStep, state = new URLSearchParams() } = options;
  const [feed, left] = [new Feed(() => load(options, state)), leaving()];

  /** @param {Record<string, string>} changes */
  function change(changes) {
    if (left.aborted) return;
    for (const [key, value] of Object.entries({ page: "", ...changes })) {
      if (value) state.set(key, value);
      else state.delete(key);
    }
    if (options.state) keepInAddress(state);
    void feed.refresh();
  }

  /** @param {Page<Row>} page */
  function draw(page) {
    if (!page.items.length && state.has("search")) {
      return empty(`No ${noun} match`, "Shorten the search, or clear it.");
    }
    if (!page.items.length) {
      return empty(`No ${noun}${state.has("vhost") ? " in this vhost" : ""}`, nextStep());
    }
    /** @type {import("./table.js").Order} */
    const order = {
      field: state.get("sort") ?? "",
      isReversed: state.has("reverse"),
      change: (sort, isReversed) => change({ sort, reverse: isReversed ? "1" : "" }),
    };
    return [
      Array.isArray(layout) ? table(layout, page.items, order) : layout(page.items),
      pagerOf(page, (number) => change({ page: String(number) })),
    ];
  }

  const tools = toolbar(options, state, change);
  // A short list within a page is read faster than it is searched.
  tools.hidden = !options.state;
  feed.listen((page) => (tools.hidden &&= page.filtered_count <= 5));
  return { element: [tools, feed.problem, feed.show(draw)], feed };
}

/**
 * @template Row
 * @param {List<Row>} options
 * @param {URLSearchParams} state
 * @returns {Promise<Page<Row>>}
 */
async function load({ path, search, vhostIn, pageSize = 20, query, prepare }, state) {
  const { vhost, sort, reverse, regex, page, search: name } = Object.fromEntries(state);
  const read = (/** @type {number} */ number) =>
    get(vhost && vhostIn === "path" ? [...path, vhost] : path, {
      ...query,
      ...(name && { name, name_fields: search, use_regex: Boolean(regex) }),
      vhost: vhostIn === "query" && vhost,
      sort,
      sort_reverse: Boolean(reverse),
      page: number,
      page_size: pageSize,
    });
  const found = await read(Number(page) || 1).catch(async (error) => {
    if (!(error instanceof Refusal && error.answer.error === "page_out_of_range")) throw error;
    // The list has become shorter.
    return read((await read(1)).page_count || 1);
  });
  await prepare?.(found.items);
  return found;
}

/**
 * @param {List<any>} options
 * @param {URLSearchParams} state
 * @param {(changes: Record<string, string>) => void} change
 */
function toolbar({ noun, vhostIn }, state, change) {
  const label = `Search ${noun}`;
  const search = input({
    type: "search",
    "aria-label": label,
    placeholder: label,
    value: state.get("search") ?? "",
    oninput: afterTyping(() => change({ search: search.value })),
  });
  const regex = flag("Regex", {
    checked: state.has("regex"),
    onchange: () => change({ regex: regex.value() ? "1" : "" }),
  });
  const vhosts = vhostIn && vhostFilter(state.get("vhost") ?? "", (vhost) => change({ vhost }));
  return h("div", { class: "toolbar" }, search, regex.element, vhosts);
}

/**
 * @param {string} chosen
 * @param {(vhost: string) => void} onChange
 */
function vhostFilter(chosen, onChange) {
  /** @type {(names: string[]) => import("./fields.js").Option[]} */
  const options = (names) => [["", "All vhosts"], ...new Set([...names, chosen].filter(Boolean))];
  const control = select(options([]), chosen, onChange, namesIn(["vhosts"]).then(options));
  control.ariaLabel = "Filter by vhost";
  return control;
}

/**
 * @param {Page<unknown>} page
 * @param {(number: number) => void} turnTo
 */
function pagerOf({ items, page, page_count, page_size, filtered_count }, turnTo) {
  const span = { skipped: (page - 1) * page_size, shown: items.length, total: filtered_count };
  return page_count > 1 && pager(span, page_size, (skipped) => turnTo(skipped / page_size + 1));
}

/**
 * @param {{ skipped: number, shown: number, total: number }} span
 * @param {number} size Of a full page.
 * @param {(skipped: number) => void} turnTo
 */
export function pager({ skipped, shown, total }, size, turnTo) {
  const [isFirst, isLast] = [skipped === 0, skipped + shown >= total];
  /** @type {[label: string, target: number, isIdle: boolean][]} */
  const steps = [
    ["First", 0, isFirst],
    ["Previous", Math.max(0, skipped - size), isFirst],
    ["Next", skipped + shown, isLast],
    ["Last", Math.floor((total - 1) / size) * size, isLast],
  ];
  const buttons = steps.map(([label, target, isIdle]) => {
    const element = button(label, () => isIdle || turnTo(target), "small");
    element.ariaDisabled = String(isIdle);
    return element;
  });
  const position = `${count(skipped + 1)}–${count(skipped + shown)} of ${count(total)}`;
  return h("div", { class: "pager" }, h("span", {}, position), row(buttons));
}
