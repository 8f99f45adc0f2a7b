// A message's body as JSON, text or hex. Only its start is drawn, and the whole can be downloaded.

import { download, fromBase64, hexDump, toText } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { indent, isJson } from "../lib/json.js";
import { button, muted, row } from "./blocks.js";
import { attempt } from "./toast.js";

/** @import { Message } from "../api/types.js" */

/** A multiple of three, so that its base64 is the start of the whole body's. */
export const PREVIEW_BYTES = 48 * 1024;
const EXCERPT_BYTES = 240;
const JSON_START = /^\s*(\{\s*"|\[\s*([[{"]|-?[\d.]+\s*,))/;

/**
 * @param {Message} message
 * @param {number} limit
 */
function startOf({ payload, payload_bytes }, limit) {
  const start = fromBase64(payload, limit);
  const isCut = start.length < payload_bytes;
  return { start, isCut, text: toText(start, isCut) };
}

/** @param {Message} message */
export const excerpt = (message) =>
  startOf(message, EXCERPT_BYTES).text?.replace(/\s+/g, " ") ?? "(binary)";

/**
 * @param {Message} message
 * @param {string} fileName
 * @param {() => Promise<string>} [loadRest]
 */
export function bodyView(message, fileName, loadRest) {
  if (message.payload_bytes === 0) return muted("The body is empty.");
  const { start, isCut, text } = startOf(message, PREVIEW_BYTES);
  const looksLikeJson = text !== null && (isCut ? JSON_START.test(text) : isJson(text));
  const views = Object.entries({
    ...(looksLikeJson && { JSON: () => indent(text) }),
    Text: () => text ?? new TextDecoder().decode(start),
    Hex: () => hexDump(start),
    Base64: () => message.payload.slice(0, (PREVIEW_BYTES / 3) * 4),
  });
  const output = h("pre", { tabindex: 0, role: "group", "aria-label": "Body" });
  const tabs = views.map(([label], index) => button(label, () => choose(index), "small"));

  /** @param {number} chosen */
  function choose(chosen) {
    const [label, render] = views[chosen];
    tabs.forEach((tab, index) => (tab.ariaPressed = String(index === chosen)));
    output.className = label.toLowerCase();
    fill(output, render());
  }
  choose(text === null ? views.findIndex(([label]) => label === "Hex") : 0);

  const save = attempt(async () => {
    const whole = isCut && loadRest ? await loadRest() : message.payload;
    download(
      `${fileName}.${text === null ? "bin" : looksLikeJson ? "json" : "txt"}`,
      fromBase64(whole),
    );
  });
  const cut = isCut && muted(`The first ${bytes(start.length)} of ${bytes(message.payload_bytes)}`);
  return [row(tabs, button("Download", save, "small"), cut), output];
}
