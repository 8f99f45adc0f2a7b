// The menu, the viewer's settings and the way out.

import * as session from "../api/session.js";
import { h, patch } from "../lib/dom.js";
import { stored } from "../lib/storage.js";
import { button, name } from "../parts/blocks.js";
import { select } from "../parts/fields.js";
import { attempt } from "../parts/toast.js";
import { currentAddress, href } from "./address.js";
import { DEFAULT_REFRESH_SECONDS, refresh, refreshSeconds } from "./feed.js";
import { SECTIONS, isAllowed } from "./routes.js";

/** The vhost filter follows the user from one of these lists to the next. */
const FILTERED_GROUPS = ["Messages", "Clients"];

const theme = stored("theme");
const menu = h("nav", { "aria-label": "Main" });
const userName = h("span");
const toggle = h("button", { class: "menu-toggle", onclick: () => setOpen(!isOpen()) }, "Menu");
let vhost = "";

const isOpen = () => toggle.ariaExpanded === "true";

/** @param {boolean} open */
const setOpen = (open) => (toggle.ariaExpanded = String(open));

export const brand = () => [h("img", { src: "ui/icon.svg", alt: "" }), "Leveret"];

/** @param {() => void} onLogout */
export function sidebar(onLogout) {
  applyTheme();
  addEventListener("address-kept", drawMenu);
  const logOut = attempt(async () => {
    await session.logOut();
    vhost = "";
    onLogout();
  });
  const settings = h(
    "div",
    { class: "settings" },
    setting("Refresh", refreshSeconds, DEFAULT_REFRESH_SECONDS, refresh, [
      ["1", "Every second"],
      ["5", "Every 5 s"],
      ["30", "Every 30 s"],
      ["0", "Paused"],
    ]),
    setting("Theme", theme, "", applyTheme, [
      ["", "System"],
      ["light", "Light"],
      ["dark", "Dark"],
    ]),
    h("div", { class: "account" }, userName, button("Log out", logOut)),
  );
  const home = h("a", { class: "brand", href: href([]) }, brand());
  return h("header", { class: "sidebar" }, home, toggle, menu, settings);
}

export function drawMenu() {
  const { path, query } = currentAddress();
  const sections = SECTIONS.filter((section) => section.title && isAllowed(section));
  const current = sections.find((section) => section.name === (path[0] ?? ""));
  if (path.length === 1 && FILTERED_GROUPS.includes(current?.group ?? "")) {
    vhost = query.get("vhost") ?? "";
  }
  const entries = sections.map((section, index) => {
    const { title, group = "" } = section;
    const target = href([section.name], vhost && FILTERED_GROUPS.includes(group) ? { vhost } : {});
    return [
      section.group !== sections[index - 1]?.group && h("p", {}, group),
      h("a", { href: target, "aria-current": section === current && "page" }, title),
    ];
  });
  patch(menu, entries);
  patch(userName, name(session.user?.name ?? ""));
  setOpen(false);
}

/**
 * @param {string} label
 * @param {ReturnType<typeof stored>} store
 * @param {string} usual
 * @param {() => unknown} apply
 * @param {[value: string, label: string][]} options
 */
function setting(label, store, usual, apply, options) {
  const control = select(options, store.get() || usual, (value) => {
    store.set(value);
    apply();
  });
  control.ariaLabel = label;
  return h("label", {}, label, control);
}

function applyTheme() {
  document.documentElement.dataset.theme = theme.get();
  dispatchEvent(new Event("theme-changed"));
}
