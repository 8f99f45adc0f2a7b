// Data that a page keeps up to date. A refresh redraws only what was drawn from a feed, so forms
// and everything else stay as they are.

import { Lost, hasSession, reasonOf } from "../api/client.js";
import { h, patch } from "../lib/dom.js";
import { stored } from "../lib/storage.js";

/** @import { Content } from "../lib/dom.js" */

export const refreshSeconds = stored("refresh");
export const DEFAULT_REFRESH_SECONDS = "5";

/** @type {Feed<any>[]} */
let feeds = [];
let visit = new AbortController();
let round = 0;
let timer = 0;

/** @template Value */
export class Feed {
  /** @type {((value: Value) => void)[]} */
  #listeners = [];
  #load;
  #attempt = 0;
  /** @type {{ value: Value } | undefined} */
  #latest;
  /** Says why the last load failed, if it did. */
  problem = h("p", { class: "notice bad", role: "alert" });
  /** @type {(error: unknown) => Content} */
  explain = reasonOf;

  /**
   * Belongs to the page that is being built.
   * @param {() => Promise<Value>} load
   */
  constructor(load) {
    this.#load = load;
    feeds.push(this);
  }

  async refresh() {
    const [attempt, { signal }] = [++this.#attempt, visit];
    const [outcome] = await Promise.allSettled([this.#load()]);
    if (attempt !== this.#attempt || signal.aborted) return;
    if (outcome.status === "fulfilled") {
      patch(this.problem);
      this.#latest = outcome;
      this.redraw();
    } else if (!(outcome.reason instanceof Lost) && hasSession()) {
      // The shell tells of a lost broker and of an ended session.
      patch(this.problem, this.explain(outcome.reason));
    }
  }

  /** For what can be used only once the feed has loaded. */
  get value() {
    if (!this.#latest) throw new Error("Nothing has been loaded yet.");
    return this.#latest.value;
  }

  redraw() {
    const latest = this.#latest;
    if (latest) this.#listeners.forEach((listener) => listener(latest.value));
  }

  /** @param {(value: Value) => void} listener */
  listen(listener) {
    this.#listeners.push(listener);
  }

  /** @param {(value: Value) => Content} draw */
  show(draw) {
    const region = h("div", { class: "live" });
    this.listen((value) => patch(region, draw(value)));
    return region;
  }
}

/** Aborted when the user leaves the page that is being built. */
export const leaving = () => visit.signal;

export function dropFeeds() {
  visit.abort();
  [feeds, visit] = [[], new AbortController()];
}

export const refresh = () => loadAll(Infinity);

/** The broker starts to measure clients when it is first asked, so a second look follows soon. */
export const loadNewPage = () => loadAll(2);

/**
 * The next round is timed from the end of this one, so that none pile up.
 * @param {number} longestPause In seconds.
 */
async function loadAll(longestPause) {
  const ownRound = ++round;
  clearTimeout(timer);
  if (document.hidden || !hasSession()) return;
  try {
    await Promise.all(feeds.map((feed) => feed.refresh()));
  } finally {
    const seconds = Math.min(Number(refreshSeconds.get() || DEFAULT_REFRESH_SECONDS), longestPause);
    if (ownRound === round && seconds > 0) timer = setTimeout(refresh, seconds * 1000);
  }
}
