// Who is logged in. The password goes to the broker once, and is kept nowhere.

import { toByteString } from "../lib/bytes.js";
import { Refusal, get, remove, send, token } from "./client.js";

/** @typedef {"management" | "policymaker" | "monitoring" | "administrator"} Tag */

/** How long the broker may be silent before it counts as lost. */
const PATIENCE_MILLIS = 5000;

/** @type {{ name: string, tags: string[] } | null} */
export let user = null;

/**
 * Only decides what is shown: the broker checks every request.
 * @param {Tag} tag
 */
export const hasTag = (tag) =>
  tag === "management" || [tag, "administrator"].some((it) => user?.tags.includes(it));

export async function loadUser() {
  user = await get(["whoami"], {}, PATIENCE_MILLIS);
}

/**
 * @param {string} name
 * @param {string} password
 */
export async function logIn(name, password) {
  const authorization = `Basic ${btoa(toByteString(`${name}:${password}`))}`;
  const headers = { authorization, "x-session-token": "" };
  token.set(JSON.parse((await send("POST", ["session"], { headers })).text).token);
}

/** Fails if the broker cannot be told, since the session would live on. */
export async function logOut() {
  await remove(["session"], { timeoutMillis: PATIENCE_MILLIS }).catch((error) => {
    if (!(error instanceof Refusal && error.status === 401)) throw error;
  });
  token.set("");
}
