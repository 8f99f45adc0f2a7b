// The frame of a page about one object, which may be deleted while it is shown.

import { isNotFound, reasonOf, remove } from "../api/client.js";
import { go } from "../app/address.js";
import { h } from "../lib/dom.js";
import { capitalised, quoted } from "../lib/format.js";
import { button, link, name, pageHeader } from "./blocks.js";
import { confirm } from "./dialog.js";

/** @import { Feed } from "../app/feed.js" */
/** @import { Content } from "../lib/dom.js" */

/**
 * @template Value
 * @param {object} page
 * @param {string} page.kind
 * @param {string} page.title
 * @param {string} [page.vhost]
 * @param {[section: string, title: string]} [page.parent] By default the list of its kind.
 * @param {Feed<Value>} page.feed
 * @param {(value: Value) => Content} [page.summary]
 * @param {Content} [page.actions]
 * @param {Content[]} body
 */
export function detailPage({ kind, title, vhost, parent, feed, summary, actions }, ...body) {
  const [section, label] = parent ?? [`${kind}s`, `${capitalised(kind)}s`];
  const trail = [
    link([section], label),
    vhost && link([section], ["vhost ", name(vhost)], { vhost }),
  ];
  const header = { trail, title: name(title), summary: summary && feed.show(summary), actions };
  const page = h("div", { class: "detail absent" }, pageHeader(header), feed.problem, body);
  feed.listen(() => page.classList.remove("absent"));
  feed.explain = (error) => {
    page.classList.add("absent");
    const back = link([section], `Back to ${label.toLowerCase()}`);
    return [isNotFound(error) ? `There is no such ${kind} now. ` : `${reasonOf(error)}. `, back];
  };
  return page;
}

/**
 * @param {string} kind
 * @param {string[]} path From its list to its name.
 * @param {string} explanation
 */
export function deleteButton(kind, path, explanation) {
  const subject = `the ${kind} ${quoted(path[path.length - 1])}`;
  async function run() {
    await remove(path);
    go([path[0]]);
    return `Deleted ${subject}.`;
  }
  return button("Delete", () => confirm({ action: "Delete", subject, explanation, run }), "danger");
}
