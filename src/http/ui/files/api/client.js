// Requests to the HTTP API. A path is a list of segments, which are escaped here.

import { parseAnswer } from "../lib/json.js";
import { stored } from "../lib/storage.js";

/** @typedef {string[]} Path */
/** @typedef {Record<string, string | number | boolean | undefined>} Query */
/**
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {unknown} [body] A `Blob` goes as it is, and anything else as JSON.
 * @property {Record<string, string>} [headers]
 * @property {number} [timeoutMillis]
 */

const READ_TIMEOUT_MILLIS = 30_000;
/** Names that a browser would resolve, or the broker take for a route of its own. */
const AWKWARD_NAME = /^(\.{0,2}|detailed|username|without-permissions|bulk-delete)$/;
const NAME_PREFIX = "_";

/** Counts only together with the session's cookie, which scripts cannot read. */
export const token = stored("token");
/** Other tabs find out for themselves. To them, a token that is gone means a logout. */
let endedToken = "";

export const hasSession = () => !["", endedToken].includes(token.get());

/** Tells of `answered`, `lost`, `found` again, and `session-ended`. */
export const contact = new EventTarget();

/** The broker has answered no. The message is its reason. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{ error?: string, reason: string, [detail: string]: unknown }} answer
   */
  constructor(status, answer) {
    super(answer.reason);
    this.status = status;
    this.answer = answer;
  }
}

export class Lost extends Error {}

/** @param {unknown} error */
export const isNotFound = (error) => error instanceof Refusal && error.status === 404;

/** @param {unknown} error */
export const reasonOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {Path} path
 * @param {Query} query
 */
function urlOf(path, query) {
  const isAwkward = path.some((segment) => AWKWARD_NAME.test(segment));
  const segments = path.map((segment) => {
    const needsPrefix = AWKWARD_NAME.test(segment) || segment.startsWith(NAME_PREFIX);
    return encodeURIComponent(isAwkward && needsPrefix ? NAME_PREFIX + segment : segment);
  });
  const url = new URL(`api/${segments.join("/")}`, location.href);
  if (isAwkward) url.searchParams.set("name_prefix", NAME_PREFIX);
  for (const [name, value] of Object.entries(query)) {
    if (value || value === 0) url.searchParams.set(name, String(value));
  }
  return url;
}

/**
 * @param {string} method
 * @param {Path} path
 * @param {Options} [options]
 * @returns {Promise<{ status: number, text: string }>}
 */
export async function send(method, path, { query = {}, body, headers, timeoutMillis } = {}) {
  const sentToken = token.get();
  const request = new Request(urlOf(path, query), {
    method,
    headers: { "content-type": "application/json", "x-session-token": sentToken, ...headers },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: timeoutMillis ? AbortSignal.timeout(timeoutMillis) : null,
  });
  const answer = await exchange(request).catch(() => null);
  // A proxy's error is not JSON.
  if (!answer || (answer.status >= 502 && !answer.isJson)) {
    contact.dispatchEvent(new Event("lost"));
    const doubt = method === "GET" ? "" : " It may have carried this out all the same.";
    throw new Lost(`The broker did not answer.${doubt}`);
  }
  contact.dispatchEvent(new Event("answered"));
  const { status, text, isJson } = answer;
  if (status < 400) return answer;
  const refusal = new Refusal(status, isJson ? parseAnswer(text) : { reason: `HTTP ${status}` });
  if (refusal.answer.error === "session_ended" && hasSession() && token.get() === sentToken) {
    endedToken = sentToken;
    contact.dispatchEvent(new Event("session-ended"));
  }
  throw refusal;
}

/** @param {Request} request */
async function exchange(request) {
  const response = await fetch(request);
  const isJson = response.headers.get("content-type") === "application/json";
  return { status: response.status, text: await response.text(), isJson };
}

/**
 * @param {Path} path
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
export async function get(path, query, timeoutMillis = READ_TIMEOUT_MILLIS) {
  return parseAnswer((await send("GET", path, { query, timeoutMillis })).text);
}

/**
 * @param {Path} path
 * @param {unknown} body
 * @returns {Promise<any>}
 */
export async function post(path, body) {
  return parseAnswer((await send("POST", path, { body })).text || "null");
}

/**
 * Tells whether the thing is new.
 * @param {Path} path
 * @param {unknown} body
 */
export const put = async (path, body) => (await send("PUT", path, { body })).status === 201;

/**
 * For what a `put` would silently overwrite.
 * @param {Path} path
 * @param {unknown} body
 */
export async function create(path, body) {
  try {
    await get(path, { columns: "name" });
  } catch (error) {
    if (isNotFound(error)) return put(path, body);
    throw error;
  }
  throw new Error("That name is taken.");
}

/**
 * @param {Path} path
 * @param {Options} [options]
 */
export const remove = (path, options) => send("DELETE", path, options);

/**
 * @param {Path} path Of a list.
 * @param {Query} [query]
 * @returns {Promise<string[]>}
 */
export async function namesIn(path, query) {
  const list = await get(path, { ...query, columns: "name" });
  return (list.items ?? list).map((/** @type {{ name: string }} */ { name }) => name);
}
