// Charts of the readings that the broker keeps.

import { get } from "../api/client.js";
import { Feed, refresh } from "../app/feed.js";
import * as format from "../lib/format.js";
import { stored } from "../lib/storage.js";
import { card } from "./blocks.js";
import { chart } from "./chart.js";
import { select } from "./fields.js";
import { valueAt } from "./table.js";

/** @import { Details } from "../api/types.js" */
/** @typedef {Record<string, string>} Lines For each label, the API's field. */

const BROKER_STEP_SECONDS = 5;
const MAX_POINTS = 120;
/** A shorter last step would show chance rather than a rate. */
const LEAST_STEP_MILLIS = 2000;
const WHOLE_STEPS = Array.from({ length: 39 }, (_, at) => [1, 2, 5][at % 3] * 10 ** ((at / 3) | 0));
const BINARY_STEPS = Array.from({ length: 45 }, (_, power) => 2 ** power);

const range = stored("range");

export const rangeSeconds = () => Number(range.get()) || 300;

export function rangeChoice() {
  /** @type {[string, string][]} */
  const options = [
    ["60", "Last minute"],
    ["300", "Last 5 minutes"],
    ["3600", "Last hour"],
  ];
  const control = select(options, String(rangeSeconds()), (seconds) => {
    range.set(seconds);
    void refresh();
  });
  control.ariaLabel = "Time range of the charts";
  return control;
}

/**
 * One object, with the samples for its charts.
 * @param {string[]} path
 * @returns {Feed<any>}
 */
export function sampledFeed(path) {
  return new Feed(() => {
    const age = rangeSeconds();
    const step = Math.max(BROKER_STEP_SECONDS, age / MAX_POINTS);
    const spans = ["lengths", "msg_rates", "data_rates"].flatMap((prefix) => [
      [`${prefix}_age`, age],
      [`${prefix}_incr`, step],
    ]);
    return get(path, Object.fromEntries(spans));
  });
}

/** @typedef {NonNullable<Details["samples"]>} Samples */

/**
 * @param {Samples} samples Of a counter, the oldest first.
 * @returns {Samples}
 */
function perSecond(samples) {
  return samples.slice(1).flatMap(({ sample, timestamp }, index) => {
    const [gain, millis] = [sample - samples[index].sample, timestamp - samples[index].timestamp];
    if (millis < LEAST_STEP_MILLIS) return [];
    return { timestamp, sample: (Math.max(0, gain) * 1000) / millis };
  });
}

/**
 * @param {(samples: Samples) => Samples} convert
 * @param {format.Format} show
 * @param {Partial<uPlot.Axis>} [axis]
 * @returns {(title: string, feed: Feed<any>, lines: Lines) => HTMLElement}
 */
const chartCard = (convert, show, axis) => (title, feed, lines) => {
  const { element, update } = chart(Object.keys(lines), show, axis);
  feed.listen((object) => {
    const all = Object.values(lines).map((field) =>
      convert(valueAt(object, `${field}_details.samples`)?.toReversed() ?? []),
    );
    const times = all[0].map(({ timestamp }) => timestamp);
    update({ times, lines: all.map((line) => times.map((_, at) => line[at]?.sample ?? null)) });
  });
  return card(title, element);
};

export const ratesCard = chartCard(perSecond, format.rate);
export const byteRatesCard = chartCard(perSecond, format.byteRate, {
  incrs: BINARY_STEPS,
  size: 72,
});
const levelsCard = chartCard((samples) => samples, format.brief, { incrs: WHOLE_STEPS });

export const TRAFFIC = {
  Published: "message_stats.publish",
  Delivered: "message_stats.deliver_get",
  Acked: "message_stats.ack",
};

/**
 * The two charts of a queue, or of many together.
 * @param {Feed<any>} feed
 * @param {string} [lengthsIn] The path to the object that has the lengths.
 * @param {Lines} [moreRates]
 */
export const queueCharts = (feed, lengthsIn = "", moreRates = {}) => [
  ratesCard("Message rates", feed, {
    ...TRAFFIC,
    Redelivered: "message_stats.redeliver",
    ...moreRates,
  }),
  levelsCard("Queued messages", feed, {
    Ready: `${lengthsIn}messages_ready`,
    Unacked: `${lengthsIn}messages_unacknowledged`,
  }),
];

/**
 * @param {import("../api/types.js").Lengths} lengths
 * @param {import("../api/types.js").Traffic} traffic
 * @returns {import("./blocks.js").Fact[]}
 */
export const queueFigures = (lengths, traffic) => [
  ["Published", format.rate(traffic.publish_details.rate)],
  ["Delivered", format.rate(traffic.deliver_get_details.rate)],
  ["Ready", format.count(lengths.messages_ready)],
  ["Unacked", format.count(lengths.messages_unacknowledged)],
];
