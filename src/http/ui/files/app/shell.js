// What surrounds the pages, and decides which one is shown to whom.

import { contact, hasSession, token } from "../api/client.js";
import * as session from "../api/session.js";
import { fill, h } from "../lib/dom.js";
import { closeDialogs } from "../parts/dialog.js";
import { toasts } from "../parts/toast.js";
import { currentAddress } from "./address.js";
import { banners, checkAlarms } from "./banners.js";
import { dropFeeds, leaving, loadNewPage, refresh } from "./feed.js";
import { askForLogin, closeLogin } from "./login.js";
import { pageAt } from "./routes.js";
import { drawMenu, sidebar } from "./sidebar.js";

const HEARTBEAT_MILLIS = 3000;

const main = h("main", { tabindex: -1 });
/** The user and tags for which the page was drawn. */
let shownTo = "";

export function startShell() {
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content");
  const content = h("div", { class: "content" }, banners, main);
  const frame = h("div", { class: "frame" }, sidebar(leave), content);
  document.body.append(skip, frame, toasts);

  addEventListener("hashchange", () => {
    if (!shownTo) return;
    showPage();
    scrollTo(0, 0);
    main.querySelector("h1")?.focus({ preventScroll: true });
  });
  addEventListener("keydown", focusSearch);
  // Another tab has logged in or out.
  addEventListener(
    "storage",
    ({ key }) => key === token.key && (token.get() ? checkIn() : leave()),
  );
  document.addEventListener("visibilitychange", refresh);
  // The page stays beneath the login, so that its user finds their forms as they left them.
  contact.addEventListener("session-ended", () => askForLogin(checkIn, "Your session has ended."));
  contact.addEventListener("found", refresh);

  if (!token.get()) leave();
  void beat();
}

function showPage() {
  closeDialogs();
  dropFeeds();
  fill(main, pageAt(currentAddress().path));
  document.title = `${main.querySelector("h1")?.textContent} · Leveret`;
  drawMenu();
  main.ariaBusy = "true";
  const left = leaving();
  void loadNewPage().then(() => left.aborted || (main.ariaBusy = null));
}

function leave() {
  closeDialogs();
  dropFeeds();
  fill(main);
  shownTo = "";
  document.title = "Leveret";
  askForLogin(checkIn);
}

/** Asks who is logged in, and draws the page again if that or their tags have changed. */
async function checkIn() {
  // A failure is told through `contact`.
  const [whoami] = await Promise.allSettled([session.loadUser()]);
  if (whoami.status === "rejected" || !hasSession()) return;
  const [wasCovered, identity] = [closeLogin(), JSON.stringify(session.user)];
  if (identity !== shownTo) {
    shownTo = identity;
    showPage();
  } else if (wasCovered) {
    void refresh();
  }
  void checkAlarms();
}

/** Notices a lost broker, an alarm or an ended session, even while refreshing is paused. */
async function beat() {
  try {
    if (hasSession() && !(document.hidden && shownTo)) await checkIn();
  } finally {
    setTimeout(beat, HEARTBEAT_MILLIS);
  }
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = main.querySelector("input[type=search]");
  const isTyping = document.activeElement?.closest("input, textarea, select, dialog");
  if (event.key !== "/" || isTyping || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}
