// Times the UI on a large broker, for the table in docs/web-ui.md:
//
//     LEVERET=$PWD/target/release/leveret node tests/ui/measure.js

import { randomBytes } from "node:crypto";
import { Broker } from "./broker.js";
import { Tab, address, launchBrowser } from "./browser.js";

const RUNS = 7;
const many = (count, make) => Array.from({ length: count }, (_, number) => make(number));

/** Runs in the page. Gives the time by its clock at which the first match has been painted. */
function installTimer() {
  const find = ({ selector, text }) => document.querySelector(selector)?.textContent.includes(text);
  window.painted = (sign) =>
    new Promise(function look(resolve) {
      requestAnimationFrame(() =>
        find(sign) ? setTimeout(() => resolve(performance.now())) : look(resolve),
      );
    });
}

async function report(name, timeOnce) {
  const times = [];
  while (times.length < RUNS) times.push(Math.round(await timeOnce()));
  times.sort((a, b) => a - b);
  console.log(`| ${name} | ${times[RUNS >> 1]} | ${times.at(-1)} |`);
}

const [broker, browser] = await Promise.all([Broker.start(), launchBrowser()]);
try {
  const page = await browser.newPage();
  const tab = new Tab(page, broker.url);
  await page.addInitScript(installTimer);
  await tab.open("cluster");
  await tab.logIn("guest", "guest");

  /** From a change of the address, and then a click if there is a `button`. */
  const visit = (hash, selector, text, button) => async () => {
    await tab.open("cluster");
    await tab.sees("Nodes");
    return page.evaluate(
      async ({ hash, button, ...sign }) => {
        const start = performance.now();
        location.hash = hash;
        if (button) await window.painted({ selector: ".figures", text: "" });
        if (button) document.querySelector(button).click();
        return (await window.painted(sign)) - start;
      },
      { hash, button, selector, text },
    );
  };

  await broker.define({ queues: many(10_000, (number) => ({ name: `queue-${number}` })) });
  const firstQueue = { selector: "td", text: "queue-" };
  await report("10,000 queues", visit("#/queues", "td", "queue-"));
  await report("Sorted by a count", visit("#/queues?sort=messages_ready", "td", "queue-"));
  await report("Searched", visit("#/queues?search=99", "td", "queue-"));
  await tab.open("queues");
  await report("On loading the whole UI again", async () => {
    await page.reload({ waitUntil: "commit" });
    return page.evaluate((sign) => window.painted(sign), firstQueue);
  });
  await report("The overview", visit("#/", ".tiles", "Shard"));

  const source = "amq.topic";
  const bindings = many(100_000, (number) => {
    const destination = `queue-${number % 10_000}`;
    return { source, destination, destination_type: "queue", routing_key: `key.${number}` };
  });
  await broker.define({ bindings });
  await report("100,000 bindings", visit(address("exchanges", "/", source), ".map", "queue-"));

  const channel = await broker.channel();
  channel.sendToQueue("queue-0", randomBytes(16 << 20));
  await channel.waitForConfirms();
  const queue = address("queues", "/", "queue-0");
  await report("Browsing a body of 16 MiB", visit(queue, "pre", "000000", ".inline button"));

  for (let batch = 0; batch < 50; batch++) await Promise.all(many(100, () => broker.channel()));
  await report("5,000 connections", visit("#/connections", "td", "->"));
} finally {
  await Promise.all([browser.close(), broker.stop()]);
}
