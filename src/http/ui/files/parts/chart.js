// A chart of lines over time. Its legend has the latest values, or those under the pointer.

import { leaving } from "../app/feed.js";
import { h, patch } from "../lib/dom.js";
import { clock, ifKnown } from "../lib/format.js";

/** @import { Format } from "../lib/format.js" */
/**
 * @typedef {object} Readings
 * @property {number[]} times In milliseconds, the oldest first.
 * @property {(number | null)[][]} lines
 */

const HEIGHT = 170;
const TIME_STEPS = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1000);

/**
 * @param {string[]} labels
 * @param {Format} format
 * @param {Partial<uPlot.Axis>} [valueAxis]
 */
export function chart(labels, format, valueAxis) {
  /** @type {uPlot.AlignedData} */
  let data = [[], ...labels.map(() => [])];
  /** @type {uPlot | undefined} */
  let plot;
  const area = h("div", { class: "plot", "aria-hidden": "true" });
  const keys = labels.map((label, index) => legendKey(label, index, () => plot));

  function drawLegend() {
    const at = plot?.cursor.idx ?? data[0].length - 1;
    keys.forEach(({ value }, index) => patch(value, ifKnown(data[index + 1][at], format)));
  }

  const resizes = new ResizeObserver(([{ contentRect }]) => {
    const size = { width: Math.floor(contentRect.width), height: HEIGHT };
    if (plot) plot.setSize(size);
    else if (size.width > 0) {
      const options = plotOptions(area, keys, format, valueAxis);
      plot = new uPlot({ ...size, ...options, hooks: { setCursor: [drawLegend] } }, data, area);
    }
  });
  resizes.observe(area);
  const [signal, redraw] = [leaving(), () => plot?.redraw()];
  addEventListener("theme-changed", redraw, { signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw, { signal });
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    plot?.destroy();
  });

  const legend = h(
    "div",
    { class: "legend" },
    keys.map((key) => key.element),
  );
  return {
    element: h("div", { class: "chart" }, area, legend),
    /** @param {Readings} readings */
    update({ times, lines }) {
      data = [times, ...lines];
      area.classList.toggle(
        "blank",
        lines.flat().every((value) => value === null),
      );
      plot?.setData(data);
      drawLegend();
    },
  };
}

/**
 * @param {string} label
 * @param {number} index
 * @param {() => uPlot | undefined} plot
 */
function legendKey(label, index, plot) {
  const [swatch, value] = [h("i", { class: `line-${index}` }), h("b")];
  function onclick() {
    const show = element.ariaPressed !== "true";
    element.ariaPressed = String(show);
    plot()?.setSeries(index + 1, { show });
  }
  const element = h("button", { "aria-pressed": "true", onclick }, swatch, label, value);
  return { element, swatch, value };
}

/**
 * A canvas knows no style sheet, so each colour is read from an element when it is drawn.
 * @param {HTMLElement} area
 * @param {{ swatch: HTMLElement }[]} keys
 * @param {Format} format
 * @param {Partial<uPlot.Axis>} [valueAxis]
 * @returns {Omit<uPlot.Options, "width" | "height">}
 */
function plotOptions(area, keys, format, valueAxis) {
  const font = `11px ${getComputedStyle(area).fontFamily}`;
  const axis = { font, stroke: () => getComputedStyle(area).color, ticks: { show: false } };
  const grid = { width: 1, stroke: () => getComputedStyle(area).borderTopColor };
  const lines = keys.map(({ swatch }, index) => {
    const stroke = () => getComputedStyle(swatch).backgroundColor;
    const fill = () => (index === 0 ? stroke().replace(")", ", 0.09)") : "transparent");
    // A reading between two gaps makes no line, so it gets a dot.
    const points = { show: false, size: 4, fill: stroke, filter: isolatedReadings };
    // Acks often lie right on the deliveries, which the dashes let through.
    return { stroke, fill, width: 1.75, points, dash: index === 2 ? [5, 4] : [] };
  });
  return {
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    padding: [8, 22, 0, 0],
    scales: { x: { time: false }, y: { range: (_, __, max) => [0, max ? max * 1.1 : 1] } },
    series: [{}, ...lines],
    axes: [
      {
        ...axis,
        grid: { show: false },
        size: 26,
        space: 56,
        incrs: TIME_STEPS,
        values: timeLabels,
      },
      { ...axis, grid, size: 50, space: 34, values: (_, ticks) => ticks.map(format), ...valueAxis },
    ],
  };
}

/** @type {uPlot.Axis.DynamicValues} */
const timeLabels = (_, ticks, __, ___, step) =>
  ticks.map((time) => clock(time).slice(0, step < 60_000 ? 8 : 5));

/**
 * @param {uPlot} plot
 * @param {number} index
 */
function isolatedReadings(plot, index) {
  const line = plot.data[index];
  return [...line.keys()].filter(
    (at) => line[at] != null && (line[at - 1] ?? line[at + 1]) == null,
  );
}
