// What is wrong with the broker as a whole, above every page.

import { Refusal, contact, get } from "../api/client.js";
import { h, patch } from "../lib/dom.js";
import { clock } from "../lib/format.js";

/** @import { Content } from "../lib/dom.js" */

const REMEDIES = new Map([
  ["memory", "Drain the longest queues, or raise the memory limit."],
  ["disk", "Free some space on the data folder's disk."],
]);

const lost = h("div", { role: "alert" });
const alarms = h("div", { role: "alert" });
export const banners = h("div", { class: "banners" }, lost, alarms);

let answeredAt = 0;

/**
 * @param {string} headline
 * @param {Content} detail
 */
const banner = (headline, detail) =>
  h("p", { class: "banner" }, h("strong", {}, headline), " ", detail);

contact.addEventListener("lost", () => {
  const age = answeredAt ? `It last answered at ${clock(answeredAt)}. ` : "";
  patch(lost, banner("The broker is lost.", `${age}Trying again…`));
  document.body.classList.add("lost");
});

contact.addEventListener("answered", () => {
  answeredAt = Date.now();
  if (!lost.hasChildNodes()) return;
  patch(lost);
  document.body.classList.remove("lost");
  contact.dispatchEvent(new Event("found"));
});

export async function checkAlarms() {
  try {
    await get(["health", "checks", "alarms"]);
    patch(alarms);
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 503)) return;
    const raised = /** @type {{ node: string, resource: string }[]} */ (error.answer.alarms ?? []);
    const stopped = banner(`${error.message}.`, "Clients can connect after leveretctl start_app.");
    const each = raised.map(({ node, resource }) =>
      banner(`Publishers are blocked by a ${resource} alarm on ${node}.`, REMEDIES.get(resource)),
    );
    patch(alarms, each.length ? each : stopped);
  }
}
