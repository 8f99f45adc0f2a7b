// A page's address is the fragment of the URL, where a browser leaves names such as `..` alone.

/** @import { Path } from "../api/client.js" */

/**
 * @param {Path} path
 * @param {Record<string, string> | URLSearchParams} [query]
 */
export function href(path, query) {
  const search = new URLSearchParams(query).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

export function currentAddress() {
  const [, path, search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path ? path.split("/").map(decode) : [], query: new URLSearchParams(search) };
}

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    // Someone has typed a name with a percent sign.
    return segment;
  }
}

/** @param {Path} path */
export function go(path) {
  location.hash = href(path);
}

/**
 * Notes the state of the page that is shown, without drawing it again.
 * @param {URLSearchParams} query
 */
export function keepInAddress(query) {
  history.replaceState(null, "", href(currentAddress().path, query));
  dispatchEvent(new Event("address-kept"));
}

/** @param {string} name */
const exchangeSegment = (name) => name || "amq.default";

/**
 * Pages have the same paths as their objects in the API.
 * @param {"queue" | "exchange"} kind
 * @param {string} vhost
 * @param {string} name
 */
export const pathOf = (kind, vhost, name) =>
  kind === "queue" ? ["queues", vhost, name] : ["exchanges", vhost, exchangeSegment(name)];
