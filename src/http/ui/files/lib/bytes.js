// Bytes to and from text and files.

import { h } from "./dom.js";

const HEX_ROW = 16;

/**
 * A character for each byte of the text's UTF-8, which is what headers and `btoa` take.
 * @param {string} text
 */
export const toByteString = (text) =>
  Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");

/**
 * @param {string} base64
 * @param {number} [limit] How many bytes are wanted at most.
 */
export function fromBase64(base64, limit = Infinity) {
  const text = atob(base64.slice(0, Math.ceil(limit / 3) * 4));
  const bytes = new Uint8Array(Math.min(text.length, limit));
  for (let at = 0; at < bytes.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/**
 * @param {Blob} file
 * @returns {Promise<string>}
 */
export function toBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",").at(-1) ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/**
 * Null unless it is UTF-8 without control characters.
 * @param {Uint8Array} bytes
 * @param {boolean} isCut Whether it may end within a character.
 */
export function toText(bytes, isCut) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: isCut });
    return /[^\P{Cc}\t\n\r]/u.test(text) ? null : text;
  } catch {
    return null;
  }
}

/** @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += HEX_ROW) {
    const row = [...bytes.subarray(offset, offset + HEX_ROW)];
    const digits = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = String.fromCharCode(...row).replace(/[^ -~]/g, ".");
    lines.push(`${offset.toString(16).padStart(6, "0")}  ${digits.padEnd(HEX_ROW * 3)} ${letters}`);
  }
  return lines.join("\n");
}

/**
 * @param {string} name
 * @param {BlobPart} contents
 */
export function download(name, contents) {
  // As anything else, a browser might show it as a page of this origin.
  const href = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
