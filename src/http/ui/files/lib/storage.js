// What the browser remembers between visits. If it refuses to, the page does.

/** @type {Map<string, string>} */
const unsaved = new Map();

/** @param {string} name */
export function stored(name) {
  // Several brokers may share an origin, each under its own prefix.
  const key = `leveret:${location.pathname}:${name}`;
  return {
    key,
    get() {
      try {
        return unsaved.get(key) ?? localStorage.getItem(key) ?? "";
      } catch {
        return "";
      }
    },
    /** @param {string} value */
    set(value) {
      try {
        if (value) localStorage.setItem(key, value);
        else localStorage.removeItem(key);
      } catch {
        unsaved.set(key, value);
      }
    },
  };
}
