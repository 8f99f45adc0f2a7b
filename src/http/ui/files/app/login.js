// The login form, which covers everything else.

import { Refusal } from "../api/client.js";
import { logIn } from "../api/session.js";
import { fill, h } from "../lib/dom.js";
import { text } from "../parts/fields.js";
import { form } from "../parts/form.js";
import { brand } from "./sidebar.js";

const HINT = "Check the name and the password. guest can log in only on the broker's own host.";

const cover = h("dialog", {
  class: "login",
  "aria-label": "Log in",
  closedby: "none",
  // Not every browser knows `closedby`.
  onclose: () => cover.isConnected && !cover.open && cover.showModal(),
});

/**
 * @param {() => Promise<void>} onLogin
 * @param {string} [reason]
 */
export function askForLogin(onLogin, reason) {
  const login = form({
    action: "Log in",
    fields: {
      name: text("Username", { required: true, autocomplete: "username" }),
      password: text("Password", { type: "password", autocomplete: "current-password" }),
    },
    async run({ name, password }) {
      await logIn(name, password).catch((error) => {
        const isVague = error instanceof Refusal && error.message === "Login failed";
        throw isVague ? new Error(`${error.message}. ${HINT}`) : error;
      });
      await onLogin();
    },
  });
  const notice = h("p", { class: "notice" }, reason);
  fill(cover, h("div", { class: "card" }, h("h1", {}, brand()), notice, login));
  document.body.append(cover);
  cover.close();
  cover.showModal();
}

/** Tells whether it was open. */
export function closeLogin() {
  if (!cover.isConnected) return false;
  cover.close();
  cover.remove();
  fill(cover);
  return true;
}
