// Numbers and times as people read them.

export const NOTHING = "–";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @typedef {(value: number) => string} Format */

/** @type {Format} */
export const count = (value) =>
  JSON.isRawJSON(value) ? JSON.stringify(value) : WHOLE.format(value);

/** @type {Format} */
export const brief = (value) => BRIEF.format(value).replace("K", "k");

/** @type {Format} */
export const rate = (value) => `${brief(value)}/s`;

/** @type {Format} */
export const percent = (share) => `${Math.round(share * 100)}%`;

/**
 * @param {[size: number, name: string][]} units The smallest first.
 * @returns {Format}
 */
const scaled = (units) => (exact) => {
  const value = JSON.isRawJSON(exact) ? Number(JSON.stringify(exact)) : exact;
  const [size, name] = units.findLast(([size]) => value >= size) ?? units[0];
  const amount = value / size;
  return `${(amount < 100 ? ROUNDED : WHOLE).format(amount)} ${name}`;
};

export const bytes = scaled(
  ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, power) => [1024 ** power, name]),
);

/** @type {Format} */
export const byteRate = (value) => `${bytes(value)}/s`;

export const millis = scaled([
  [0.001, "µs"],
  [1, "ms"],
  [1000, "s"],
  [60_000, "min"],
  [3_600_000, "h"],
  [86_400_000, "days"],
]);

/**
 * @param {number | null | undefined} value
 * @param {Format} format
 */
export const ifKnown = (value, format) => (value == null ? NOTHING : format(value));

/** @param {number | string} time Milliseconds since 1970, or RFC 3339. */
export const dateTime = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en", { hourCycle: "h23" });

/**
 * @param {number} amount
 * @param {string} noun
 */
export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {string} name */
export const quoted = (name) => `“${name}”`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {boolean} flag */
export const yesNo = (flag) => (flag ? "Yes" : "No");
