// How long messages take: over time, and by percentile.

import { get } from "../api/client.js";
import { Feed } from "../app/feed.js";
import { h } from "../lib/dom.js";
import { ifKnown, millis, percent } from "../lib/format.js";
import { card, empty, facts, meter, muted } from "./blocks.js";
import { chart } from "./chart.js";
import { select } from "./fields.js";
import { rangeSeconds } from "./history.js";
import { table } from "./table.js";

/** @import { Interval, Latency, Percentile, Stage } from "../api/types.js" */
/** @import { Column } from "./table.js" */

/** @type {[Stage, string][]} */
const STAGES = [
  ["wait", "Wait in queue"],
  ["ack", "Delivery to ack"],
  ["confirm", "Publish to confirm"],
];
/** @type {[Percentile, string][]} */
const PERCENTILES = [
  ["p50", "p50"],
  ["p90", "p90"],
  ["p99", "p99"],
  ["p999", "p99.9"],
  ["max", "Max"],
];
const CHARTED = PERCENTILES.slice(0, 3);
const BROKER_KEEPS_SECONDS = 60;
const PAGE_KEEPS_MILLIS = 3_600_000;
const TIME_STEPS = [
  ...[0.001, 0.01, 0.1, 1, 10, 100, 1000].flatMap((power) => [power, 2 * power, 5 * power]),
  ...[10, 30, 60, 120, 300, 600, 1800].map((seconds) => seconds * 1000),
  ...[1, 2, 6, 12, 24, 120, 720, 8760].map((hours) => hours * 3_600_000),
];
/** Twice the broker's interval. */
const GAP_MILLIS = 10_000;

/**
 * The broker keeps a minute, and the page adds to that for as long as it is open.
 * @param {string[]} scope No name, a vhost, or a vhost and a queue.
 */
export function latencyChart(scope) {
  /** @type {Interval[]} */
  let intervals = [];
  let loadedAt = -Infinity;
  const feed = new Feed(async () => {
    const now = Date.now();
    const seconds = Math.min(Math.ceil((now - loadedAt) / 1000) + 1, BROKER_KEEPS_SECONDS);
    /** @type {Interval[]} */
    const recent = await get(["latency-timeline", ...scope], { seconds });
    loadedAt = now;
    const known = intervals.at(-1)?.timestamp ?? 0;
    const added = recent.filter(({ timestamp }) => timestamp > known);
    intervals = lastOf([...intervals, ...added], PAGE_KEEPS_MILLIS);
  });
  const labels = CHARTED.map(([, label]) => label);
  const { element, update } = chart(labels, millis, {
    incrs: TIME_STEPS,
  });
  const stage = select(STAGES, "wait", draw);
  stage.ariaLabel = "Stage";

  function draw() {
    const points = lastOf(intervals, rangeSeconds() * 1000).flatMap((interval, index, all) => {
      const point = {
        time: interval.timestamp,
        spread: interval[/** @type {Stage} */ (stage.value)],
      };
      const follows = index === 0 || point.time - all[index - 1].timestamp < GAP_MILLIS;
      return follows ? [point] : [{ time: point.time - 1, spread: null }, point];
    });
    const lines = CHARTED.map(([key]) => points.map(({ spread }) => spread?.[key] ?? null));
    update({ times: points.map(({ time }) => time), lines });
  }
  feed.listen(draw);
  return card("Latency", [feed.problem, element], stage);
}

/**
 * @param {Interval[]} intervals
 * @param {number} span In milliseconds.
 */
function lastOf(intervals, span) {
  const start = (intervals.at(-1)?.timestamp ?? 0) - span;
  return intervals.filter(({ timestamp }) => timestamp >= start);
}

/** @param {Latency} latency */
export function percentiles(latency) {
  const stages = STAGES.filter(([stage]) => latency[stage].count > 0);
  const longest = Math.max(...stages.map(([stage]) => latency[stage].max ?? 0));
  // Times span many powers of ten, so the bars count those, from a microsecond.
  const decades = (/** @type {number} */ time) => Math.log10(1 + time * 1000);
  /** @type {Column<[Stage, string]>[]} */
  const columns = [
    { title: "Stage", cell: ([, label]) => h("span", { class: "unbroken" }, label) },
    ...PERCENTILES.map(([key, title]) => ({
      title,
      kind: /** @type {const} */ ("number"),
      isMinor: key === "p90" || key === "p999",
      cell: (/** @type {[Stage, string]} */ [stage]) => [
        h("div", {}, ifKnown(latency[stage][key], millis)),
        meter(decades(latency[stage][key] ?? 0) / decades(longest)),
      ],
    })),
  ];
  const span = `the last ${Math.round(latency.seconds)} s`;
  const waited = (/** @type {number} */ share) => [percent(share), muted(` of ${span}`)];
  return [
    stages.length
      ? table(columns, stages)
      : empty(`Nothing was timed in ${span}`, "Times appear when a client consumes or confirms."),
    facts(
      ["Oldest message", ifKnown(latency.oldest_message_ms, millis)],
      ["Waited for prefetch", waited(latency.prefetch_wait_share)],
      ["Waited for a socket", waited(latency.socket_wait_share)],
      ["Waited for the disk", waited(latency.disk_wait_share)],
    ),
  ];
}
