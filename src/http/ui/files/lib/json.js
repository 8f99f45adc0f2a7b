// JSON that loses no digits. A number that JavaScript would change is kept as its text, in an
// object that `JSON.stringify` writes back unchanged.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
/** Deeper levels are not indented further, or a body of brackets would grow by its square. */
const MAX_INDENT = 24;

/**
 * @param {string} text
 * @param {(value: number, source: string) => boolean} isChanged
 */
function parseKeeping(text, isChanged) {
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && isChanged(value, source) ? JSON.rawJSON(source) : value,
  );
}

/**
 * Keeps integers beyond 2⁵³. All other numbers can be calculated with.
 * @param {string} text
 */
export function parseAnswer(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return parseKeeping(text, (value, source) => !Number.isSafeInteger(value) && !/\./.test(source));
}

/**
 * Keeps every number as it was typed, so that 1.0 stays a float.
 * @param {string} text
 * @returns {unknown}
 */
export const parseTyped = (text) => parseKeeping(text, () => true);

/** @param {unknown} value */
export const isNumber = (value) => typeof value === "number" || JSON.isRawJSON(value);

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Works on the tokens, so it keeps order, digits and repeated keys, and takes a text that is cut off.
 * @param {string} text
 */
export function indent(text) {
  let depth = 0;
  const lineAt = (/** @type {number} */ level) =>
    `\n${"  ".repeat(Math.max(0, Math.min(level, MAX_INDENT)))}`;
  const tokens = Array.from(text.match(TOKEN) ?? [], (token) => {
    if (token === "{" || token === "[") return token + lineAt(++depth);
    if (token === "}" || token === "]") return lineAt(--depth) + token;
    if (token === ",") return token + lineAt(depth);
    if (token === ":") return ": ";
    const hasEscapedLetters = token.startsWith('"') && token.includes("\\u") && isJson(token);
    return hasEscapedLetters ? JSON.stringify(JSON.parse(token)) : token;
  });
  return tokens.join("");
}
